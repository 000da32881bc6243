"""Everything that the service keeps, behind one database URL."""

from tokcast.app.store.additions import Entries, Prices
from tokcast.app.store.database import Database
from tokcast.app.store.keys import Keys
from tokcast.app.store.predictors import Predictors
from tokcast.app.store.submissions import Submissions


class Store:
    """Connects and migrates on first use. Each method is one transaction, and safe from any thread."""

    def __init__(self, database_url: str) -> None:
        self.database = Database(database_url)
        self.submissions = Submissions(self.database)
        self.keys = Keys(self.database)
        self.entries = Entries(self.database)
        self.prices = Prices(self.database)
        self.predictors = Predictors(self.database)

    def close(self) -> None:
        self.database.close()

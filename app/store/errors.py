"""The database's errors. Importing them does not import SQLAlchemy."""


class StoreUnavailable(Exception):
    """The database cannot be used now. The message says why, and never holds a password."""

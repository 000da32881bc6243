"""The database's errors. Importing them does not import SQLAlchemy."""

from tokcast.models.errors import InputError


class StoreUnavailable(Exception):
    """The database cannot be used now. The message says why, and never holds a password."""


class NotFoundError(InputError):
    """Nothing is stored under that id."""


class ConflictError(InputError):
    """What is stored under that id is not in a state that allows this."""

"""Alembic migrations for the tokcast database."""

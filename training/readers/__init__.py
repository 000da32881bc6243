"""Readers for benchmark files, one module a format."""

"""Sizing servers for a request rate: which machine, how many of it, and what a million tokens cost."""

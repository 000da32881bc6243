"""A server under random arrivals: its step times, its queue and the wait for a first token."""

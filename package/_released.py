"""Where the names of release 0.1.0 are now."""

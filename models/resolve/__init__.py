"""The first stage: a `Request` becomes a `Setup`."""

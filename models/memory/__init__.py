"""The second stage: a `Setup` becomes a `Placement`."""

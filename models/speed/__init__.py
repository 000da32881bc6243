"""From a `Placement` to times, their intervals and their physical limits."""

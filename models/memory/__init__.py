"""The second stage: a `Setup` becomes a `Placement`."""

from tokcast._released import serve_old_names

serve_old_names(__name__)

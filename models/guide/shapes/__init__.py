"""What the buying guide's questions take and return, a module for each."""

# ruff: noqa: F403
from tokcast.models.guide.shapes.capacity import *
from tokcast.models.guide.shapes.common import *
from tokcast.models.guide.shapes.cost import *
from tokcast.models.guide.shapes.recommend import *
from tokcast.models.guide.shapes.runnable import *
from tokcast.models.guide.shapes.sweep import *
from tokcast.models.guide.shapes.tiers import *
from tokcast.models.guide.shapes.upgrades import *

"""Names as people type them, resolved against the catalogue. docs/catalogue.md gives the rules."""

from tokcast.models.names.matches import DeviceMatch, ModelMatch, QuantMatch, Ram, Unit
from tokcast.models.names.ram import parse_ram
from tokcast.models.names.resolver import Names

__all__ = ["DeviceMatch", "ModelMatch", "Names", "QuantMatch", "Ram", "Unit", "parse_ram"]

"""What the catalogue has for the chips of one description, and the refusals where it has nothing."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tokcast.models.catalogue import Device
from tokcast.models.errors import UnknownNameError
from tokcast.models.names.apple import TIERS, chip_in
from tokcast.models.names.chips import ChipNames
from tokcast.models.names.device_words import size_sold
from tokcast.models.names.machine.description import Description, Part
from tokcast.models.names.machine.pieces import product_in
from tokcast.models.names.machine.sizes import Sold, read_sizes
from tokcast.models.names.matches import Candidates
from tokcast.models.names.products import Build
from tokcast.models.names.text import quoted, worded
from tokcast.models.work import checkpoint

Suggest = Callable[[str, str], list[str]]  # from a name and its field to like names

_HOW_TO_DESCRIBE = {
    "device": "To describe a device that it lacks, give `bandwidth_gbs` and `device_memory_gb`.",
    "cpu": "Leave `cpu` out, and describe the host with `ram` or `ram_bandwidth_gbs`.",
}
_MOST_SUGGESTIONS = 16


def chip_name(device: Device) -> str:
    """`M4 Pro`, for any of its variants."""
    return (chip_in(device.id) or "").title() or device.name.partition(" (")[0]


class Lookup:
    """Also collects the reading's `notes`, which report every guess."""

    def __init__(self, found: Description, chips: ChipNames, suggest: Suggest, field: str) -> None:
        self.found, self.devices, self.field = found, chips.devices, field
        self._chips, self._suggest = chips, suggest
        self.notes: list[str] = []
        self.product_at = next(iter(found.places_of("product")), -1)
        self.product = product_in(found.pieces[self.product_at]) if self.product_at >= 0 else None
        says_base = any(piece.text == "base" for piece in found.pieces)
        self.is_base_model = says_base and self.product is not None and self.product.is_apple

    def candidates(
        self, part: Part, size_gb: float | None = None, is_sized: bool = False
    ) -> Candidates | None:
        """Those that the product is built with come before any other."""
        checkpoint()
        if part.kind == "product" and self.product:
            found: Candidates | None = Candidates([self.devices[each.device] for each in self.product.builds])
        else:
            found = self._chips.candidates(part.kind, self._name(part), size_gb, is_sized)
        if found and (built := [device for device in found.devices if self.build(device)]):
            sized = [device for device in built if size_gb in self.sizes_gb(device)]
            return replace(found, devices=(sized or built)[:: -1 if self.is_base_model else 1])
        return found

    def _name(self, part: Part) -> str:
        """A tier that stands apart joins its chip, as in `M4 MacBook Pro Max`."""
        tiers = [word for word in part.extras if word in TIERS] if part.kind == "apple" else []
        if not tiers:
            return part.name
        base, *own = (chip_in(part.name) or "").split()
        if len({*own, *tiers}) > 1:
            chips = [f"{base} {tier}".title() for tier in TIERS if tier in own + tiers]
            raise self.refusal(f"{quoted(self.found.text)} names more than one chip.", chips)
        return " ".join([base, tiers[0], *part.extras])

    def build(self, device: Device) -> Build | None:
        builds = self.product.builds if self.product else ()
        return next((build for build in builds if build.device == device.id), None)

    def sizes_gb(self, device: Device) -> tuple[float, ...]:
        """The memory that a device is sold with, in this product."""
        build = self.build(device)
        return (build.memory_gb if build else ()) or device.memory_gb

    def how_sold(self, part: Part, size_gb: float) -> Sold:
        sized = self.candidates(part, size_gb, True)
        if not (sized and size_sold(sized.devices[0], size_gb)):
            return ""
        plain = self.candidates(part, size_gb)
        if "modified" in sized.devices[0].name:
            return "modified"
        return "stock" if plain and plain.devices[0] is sized.devices[0] else "other"

    def refusal(self, message: str, suggestions: Iterable[str] = ()) -> UnknownNameError:
        return UnknownNameError(self.field, message, list(dict.fromkeys(suggestions))[:_MOST_SUGGESTIONS])

    def renamings(self, part: Part, like: str) -> list[str]:
        """The whole text, with this chip's name replaced by each one that resembles `like`."""
        names = self._suggest(like, "cpu" if part.kind == "cpu" else self.field)
        return [self.found.replaced(part.first, part.last, name) for name in names]

    def not_listed(self, part: Part | None) -> UnknownNameError:
        typed = self.found.typed(part.first, part.last) if part else self.found.text
        if part and part.kind == "apple" and self.product:
            return self.which_chip(f"{quoted(typed)} is not a chip in the catalogue.", part)
        kind = "processor" if self.field == "cpu" else "device"
        message = f"{quoted(typed)} is not a {kind} in the catalogue. {_HOW_TO_DESCRIBE[self.field]}"
        return self.refusal(
            message, self.renamings(part, typed) if part else self._suggest(typed, self.field)
        )

    def which_chip(self, problem: str, part: Part | None = None) -> UnknownNameError:
        """Lists the chips that the product came with, in the year and the size that the text gives."""
        assert self.product
        found, builds = self.found, self.product.builds
        years = {int(piece.text) for piece in found.of_kind("year")}
        if years and max(years) < min((year for build in builds for year in build.years), default=0):
            return self.refusal(f"{problem} That year's had an Intel processor: name it, or the GPU.")
        builds = tuple(build for build in builds if years & set(build.years)) or builds
        devices = [self.devices[build.device] for build in reversed(builds)]
        sizes_gb = {size.gb for size in read_sizes(found, lambda _: None)}
        devices = [device for device in devices if sizes_gb & set(self.sizes_gb(device))] or devices
        names = list(dict.fromkeys(map(chip_name, devices)))
        if part:
            names.sort(key=lambda name: name[:2].lower() != part.name[:2])
            suggestions = [found.replaced(part.first, part.last, name) for name in names]
        else:
            at = self.product_at
            suggestions = [found.replaced(at, at, f"{found.typed(at, at)} {name}") for name in names]
        return self.refusal(f"{problem} It came with the {worded(sorted(names))}.", suggestions)

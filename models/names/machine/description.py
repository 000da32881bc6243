"""A machine's description, once it is cut into pieces and those are grouped into chips."""

from dataclasses import dataclass, field

from tokcast.models.catalogue import Device
from tokcast.models.names.machine.pieces import Piece

CHIPS = ("entry", "card", "chip", "apple", "cpu")
SEPARATORS = ("comma", "join", "either")
_HOST_KINDS = ("cpu", "storage", "product", "laptop", "desktop", "screen", "ddr", "ram_detail", "ram")


@dataclass(eq=False)
class Part:
    """One chip's name. `first` and `last` index the description's pieces."""

    kind: str
    first: int
    last: int
    words: list[str]
    known: frozenset[Device] = frozenset()  # those that its model number fits
    count: int | None = None
    extras: list[str] = field(default_factory=list)  # core counts, and qualifiers that stand apart

    @property
    def name(self) -> str:
        return " ".join([*self.words, *self.extras])


@dataclass
class Description:
    text: str
    pieces: list[Piece]
    parts: list[Part] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)  # the pieces that nothing explains

    def of_kind(self, *kinds: str) -> list[Piece]:
        return [piece for piece in self.pieces if piece.kind in kinds]

    def typed(self, first: int, last: int) -> str:
        return self.text[self.pieces[first].start : self.pieces[last].end]

    def replaced(self, first: int, last: int, new: str) -> str:
        before, after = self.text[: self.pieces[first].start], self.text[self.pieces[last].end :]
        return f"{before}{' ' * before[-1:].isalnum()}{new}{' ' * after[:1].isalnum()}{after}"

    @property
    def describes_a_host(self) -> bool:
        return any(piece.kind in _HOST_KINDS or piece.text == "laptop" for piece in self.pieces)

    def has_between(self, first: int, last: int, *kinds: str) -> bool:
        return any(piece.kind in kinds for piece in self.pieces[first + 1 : last])

    def clause(self, at: int) -> range:
        """The pieces between the separators on either side of this one."""
        start, end = at, at + 1
        while start and self.pieces[start - 1].kind not in SEPARATORS:
            start -= 1
        while end < len(self.pieces) and self.pieces[end].kind not in SEPARATORS:
            end += 1
        return range(start, end)

    def places_of(self, *kinds: str) -> list[int]:
        return [at for at, piece in enumerate(self.pieces) if piece.kind in kinds]

    def is_filler(self, at: int) -> bool:
        piece = self.pieces[at]
        return piece.kind in ("noise", "several", "watts", "cores", "share", "own_gpu") or (
            piece.kind == "word" and all(not part.first <= at <= part.last for part in self.parts)
        )

    def part_beside(self, at: int, step: int, across: tuple[str, ...] = ()) -> Part | None:
        """The chip next to a piece, in one direction, with only filler and these kinds in between."""
        while 0 <= (at := at + step) < len(self.pieces):
            if part := next((part for part in self.parts if part.first <= at <= part.last), None):
                return part
            if not (self.is_filler(at) or self.pieces[at].kind in across):
                break
        return None

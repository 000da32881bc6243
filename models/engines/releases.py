"""Dating an engine's build, because the same hardware gets faster with newer software."""

import datetime
import re
from bisect import bisect_left
from typing import NamedTuple

_MINOR_VERSION = r"(?<![\d.])(\d\.\d\d?)\b"
PATCH_VERSION = r"(?<![\d.])(\d\.\d\d?(?:\.\d\d?)?)(?!\d)"


def _position(number: str) -> int:
    """A build's number, or a version with two digits for each part."""
    if "." not in number:
        return int(number)
    major, minor, patch, *_ = *map(int, number.split(".")), 0
    return (major * 100 + minor) * 100 + patch


class Releases(NamedTuple):
    """Dates between those listed are interpolated."""

    dates: str  # `build=date` or `version=date`, oldest first
    number: str = _MINOR_VERSION  # finds the build or version in a text
    commits: tuple[tuple[str, str], ...] = ()  # well-known builds that are named by their commit
    later_scheme: str = ""  # matches versions that came after the numbering in `dates`

    def _table(self) -> dict[int, str]:
        return {_position(number): date for number, date in (pair.split("=") for pair in self.dates.split())}

    def _find(self, version: str) -> int | None:
        found = re.search(self.number, version)
        return _position(found[1]) if found and ".dev" not in version[:8] else None  # 0.1.dev1 is untagged

    def is_current(self, version: str) -> bool:
        """Whether it is newer than every release listed."""
        if (number := self._find(version)) is not None:
            return number > max(self._table())
        return bool(self.later_scheme and re.match(self.later_scheme, version))

    def date_of(self, version: str) -> datetime.date | None:
        for commit, date in self.commits:
            if version.startswith(commit):
                return datetime.date.fromisoformat(date)
        dates, number = self._table(), self._find(version)
        numbers = list(dates)
        if number is None or number > numbers[-1]:
            return None
        number = max(number, numbers[0])
        index = max(bisect_left(numbers, number), 1)
        before, after = numbers[index - 1 : index + 1]
        start, end = (datetime.date.fromisoformat(dates[known]).toordinal() for known in (before, after))
        return datetime.date.fromordinal(round(start + (end - start) / (after - before) * (number - before)))

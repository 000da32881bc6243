"""Dating an engine's build, because the same hardware gets faster with newer software."""

import datetime
import re
from bisect import bisect_left
from typing import NamedTuple


class Releases(NamedTuple):
    """The dates are approximate: most are those of a build's first run in the corpus."""

    dates: str  # `build=date` or `minor version=date`, oldest first
    number: str = r"(?<![\d.])0\.(\d\d?)\b"  # finds the number in a version
    commits: tuple[tuple[str, str], ...] = ()  # well-known builds that are named by their commit

    def date_of(self, version: str) -> datetime.date | None:
        for commit, date in self.commits:
            if version.startswith(commit):
                return datetime.date.fromisoformat(date)
        dates = {int(number): date for number, date in (pair.split("=") for pair in self.dates.split())}
        found, numbers = re.search(self.number, version), list(dates)
        # 0.1.dev1 is an untagged checkout.
        if not found or ".dev" in version[:8] or int(found[1]) > numbers[-1]:
            return None
        number = max(int(found[1]), numbers[0])
        index = max(bisect_left(numbers, number), 1)
        before, after = numbers[index - 1 : index + 1]
        start, end = (datetime.date.fromisoformat(dates[known]).toordinal() for known in (before, after))
        return datetime.date.fromordinal(round(start + (end - start) / (after - before) * (number - before)))

"""Machines that are sold whole: Macs, mini PCs and cloud instances. Their tables are in `data/`."""

import csv
import re
from functools import cache
from typing import NamedTuple

from tokcast.models.catalogue import DATA_DIR

_LEAST_BEGUN_CHARS = 5
_WORD = re.compile(r"[a-z\d]+")


class Build(NamedTuple):
    """One chip that a product is sold with."""

    device: str
    memory_gb: tuple[float, ...]  # empty: every size that the chip has
    years: tuple[int, ...]


class Product(NamedTuple):
    name: str
    pattern: str  # a space in it stands for a space, a hyphen or nothing
    builds: tuple[Build, ...]  # the usual one first
    usual_gb: float | None = None  # where nearly every one sold has this size

    @property
    def is_apple(self) -> bool:
        return self.name.startswith(("Mac", "iMac", "iPad"))

    @property
    def is_laptop(self) -> bool:
        """Of those that were also sold with a laptop's graphics card."""
        return "Flow" in self.name


class Instance(NamedTuple):
    name: str
    provider: str
    device: str
    devices: int
    ram_gb: float


# Anything of this form is an instance, listed or not: AWS, Google Cloud, Azure, Oracle, and NVIDIA's servers.
INSTANCE = (
    r"(?:ml\.)?(?:p6-b\d00|[a-z]{1,3}\d[a-z]{0,3})[. -](?:\d{0,2}x?large|metal)"
    r"|[a-z]\d[a-z]?[ -](?:standard|[a-z]+gpu)[ -]\d+g?"
    r"|(?:standard )?n[cdv]\d+[a-z]*(?: [a-z]+\d+x?)? v\d"
    r"|[bv]m\.gpu[a-z\d.-]+\d|dgx[ -]?[abh]\d00"
    # A family without its size.
    r"|g4dn|g4ad|g[67]e|p3dn|p4de?|p5en?|(?<=aws |ec2 )[gp][356]|n[cdv](?:ads)? [a-z]+\d+x? v\d"
)


def _rows(file_name: str) -> list[dict[str, str]]:
    with (DATA_DIR / file_name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def products() -> tuple[Product, ...]:
    """In the order to try them. A product's first row has its pattern."""
    found: dict[str, Product] = {}
    for row in _rows("products.csv"):
        name, usual_gb = row["product"], float(row["usual_gb"]) if row["usual_gb"] else None
        sizes, years = (filter(None, row[column].split("|")) for column in ("memory_gb", "years"))
        build = Build(row["device"], tuple(map(float, sizes)), tuple(map(int, years)))
        known = found.get(name, Product(name, row["pattern"], (), usual_gb))
        found[name] = known._replace(builds=(*known.builds, build))
    for name, pattern in (("MacBook", "mac book"), ("Mac", "mac")):
        builds = {b.device: b for key, each in found.items() if name in key for b in each.builds}
        found[name] = Product(name, pattern, tuple(b._replace(memory_gb=()) for b in builds.values()))
    return tuple(found.values())


def finished(text: str) -> str:
    """The product whose name the text begins, as `mac stud` does. Otherwise the text."""
    typed = text.strip().lower()
    begun = [each.name for each in products() if each.name.lower().startswith(typed)]
    return begun[0] if len(begun) == 1 and len(typed) >= _LEAST_BEGUN_CHARS else text


def usual_gb(name: str) -> float | None:
    return next(product.usual_gb for product in products() if product.name == name)


def instance_key(name: str) -> str:
    return re.sub(r"^ml\.|^standard|[^a-z\d]", "", name.lower())


@cache
def instances() -> dict[str, Instance]:
    return {
        instance_key(row["name"]): Instance(
            row["name"], row["provider"], row["device"], int(row["count"]), float(row["ram_gb"])
        )
        for row in _rows("instances.csv")
    }


def instances_like(name: str) -> list[str]:
    """The listed instances, those that share the most words with this name first."""
    typed = set(_WORD.findall(name.lower()))
    shared = {each.name: len(typed & set(_WORD.findall(each.name.lower()))) for each in instances().values()}
    family = [each for each in shared if instance_key(each)[:2] == instance_key(name)[:2]]
    return sorted(family, key=lambda each: -shared[each])

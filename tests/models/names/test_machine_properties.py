"""Machines composed from parts, in any order, with storage, separators and one-letter slips.

Each is read rightly, or is refused with a suggestion that is. None is answered as another machine.
"""

import random
import string
from typing import NamedTuple

import pytest

from tokcast.models.errors import InputError

MACHINES_PER_SEED = 250
SEPARATORS = (", ", " / ", " + ", " | ", "; ", " - ", " ", " with ", "\n")
CARDS = {
    "RTX 4090": ("rtx-4090", 24),
    "GeForce RTX 3090 Ti": ("rtx-3090-ti", 24),
    "NVIDIA RTX 4070 Super": ("rtx-4070-super", 12),
    "RTX 4070 Ti Super": ("rtx-4070-ti-super", 16),
    "RTX 5070 Ti": ("rtx-5070-ti", 16),
    "4080 Super": ("rtx-4080-super", 16),
    "RTX 5090": ("rtx-5090", 32),
    "3090": ("rtx-3090", 24),
    "GTX 1080 Ti": ("gtx-1080-ti", 11),
    "Radeon RX 7900 XTX": ("rx-7900-xtx", 24),
    "RX 7900 XT": ("rx-7900-xt", 20),
    "RX 7900 GRE": ("rx-7900-gre", 16),
    "RX 9070 XT": ("rx-9070-xt", 16),
    "Intel Arc B580": ("arc-b580", 12),
    "Tesla P40": ("p40", 24),
    "RTX 6000 Ada": ("rtx-6000-ada", 48),
}
CPUS = {
    "Ryzen 9 7950X": "cpu-ryzen-9-7950x",
    "AMD Ryzen 7 5800X3D": "cpu-ryzen-7-5800x3d",
    "Ryzen 5 7600": "cpu-ryzen-5-7600",
    "9800X3D": "cpu-ryzen-7-9800x3d",
    "Intel Core i9-13900K": "cpu-core-i9-13900k",
    "i5-12400": "cpu-core-i5-12400",
    "Core Ultra 9 285K": "cpu-core-ultra-9-285k",
    "EPYC 9654": "cpu-epyc-9654",
}
LAPTOPS = ("ROG Zephyrus G16", "Razer Blade 16", "Lenovo Legion Pro 7i", "HP Omen 16", "MSI Raider", "laptop")
LAPTOP_CARDS = {
    "RTX 4090": "rtx-4090-laptop",
    "RTX 4060": "rtx-4060-laptop",
    "RTX 5070 Ti": "rtx-5070-ti-laptop",
}
MACS = (
    ("MacBook Air", "M2", "m2-10c", (8, 16, 24)),
    ("Mac mini", "M4", "m4-10c", (16, 24, 32)),
    ("Mac mini", "M4 Pro", "m4-pro-20c", (24, 48, 64)),
    ("MacBook Pro", "M3 Pro", "m3-pro-18c", (18, 36)),
    ("MacBook Pro", "Apple M4 Max", "m4-max-40c", (48, 64, 128)),
    ("MacBook Pro", "M4 Max", "m4-max-32c", (36,)),
    ("Mac Studio", "M2 Ultra", "m2-ultra-76c", (64, 128, 192)),
    ("Mac Studio", "M3 Ultra", "m3-ultra-80c", (96, 256, 512)),
)
COUNTS = {
    1: ("{}", "{}", "1x {}"),
    2: ("2x {}", "dual {}", "{} x2", "x2 {}", "two {}"),
    4: ("4x {}", "4 x {}"),
}
RAM_FORMS = ("{}GB RAM", "{} GB DDR5", "{}GB DDR4-3200", "{}gb ram", "RAM: {}GB", "{} GB of RAM")
DRIVES = ("1TB SSD", "2TB NVMe", "512GB SSD", "4 TB storage", "1TB")
# The words that change the product, and those that say what a part is.
TELLING = (
    "ti super xt xtx gre ada pro max ultra dual laptop zephyrus legion omen raider macbook studio rtx ryzen"
)


class Machine(NamedTuple):
    devices: tuple[str, ...]
    cpu: str | None
    ram_gb: float | None


def desktop(rng):
    name, count = rng.choice(list(CARDS)), rng.choice((1, 1, 2, 4))
    device, size_gb = CARDS[name]
    cpu, ram_gb = rng.choice([*CPUS, None]), rng.choice((None, 16, 32, 64, 96, 128, 192))
    card = rng.choice(COUNTS[count]).format(name + rng.choice(("", f" {size_gb}GB", f" ({size_gb} GB VRAM)")))
    ram = ram_gb and rng.choice(RAM_FORMS).format(ram_gb)
    return [card, cpu, ram, rng.choice([*DRIVES, None])], Machine((device,) * count, CPUS.get(cpu), ram_gb)


def laptop(rng):
    name, ram_gb = rng.choice(list(LAPTOP_CARDS)), rng.choice((32, 64))
    parts = [rng.choice(LAPTOPS), name, rng.choice(RAM_FORMS).format(ram_gb), rng.choice([*DRIVES, None])]
    return parts, Machine((LAPTOP_CARDS[name],), None, ram_gb)


def mac(rng):
    product, chip, device, sizes_gb = rng.choice(MACS)
    size_gb = rng.choice(sizes_gb)
    memory = rng.choice(("{}GB", "{} GB", "{}GB RAM", "{}GB unified memory")).format(size_gb)
    drives = DRIVES if size_gb > 128 else (*DRIVES, "256GB", "512GB")
    return [rng.choice((product, None)), chip, memory, rng.choice([*drives, None])], Machine(
        (device,), None, size_gb
    )


def slipped(rng, text):
    """One letter of a telling word is dropped, added, changed or swapped, and the result is no real word."""
    words, telling = text.split(" "), TELLING.split()
    places = [at for at, word in enumerate(words) if word.lower() in telling]
    if not places:
        return text
    at = rng.choice(places)
    word, letter = words[at], rng.choice(string.ascii_lowercase)
    i = rng.randrange(len(word))
    wrong = rng.choice(
        (
            word[:i] + word[i + 1 :],
            word[:i] + letter + word[i:],
            word[:i] + letter + word[i + 1 :],
            word[:i] + word[i + 1 : i + 2] + word[i] + word[i + 2 :],
        )
    )
    is_a_word = wrong.lower() in (*telling, "mac", "rx", "gtx", "gt", "nx", "ai")
    return text if is_a_word else " ".join([*words[:at], wrong, *words[at + 1 :]])


def composed(rng):
    parts, machine = rng.choice((desktop, desktop, laptop, mac))(rng)
    parts = [part for part in parts if part]
    rng.shuffle(parts)
    text = rng.choice(SEPARATORS).join(parts)
    text = text.replace("EPYC 9654 x2", "EPYC 9654, x2")  # or else it says two processors
    return rng.choice((text, text, text.lower(), text.upper())), machine


def machine_of(names, text):
    match = names.devices(text)
    lead = match.units[0]
    ram_gb = lead.memory_gb if lead.device.kind == "unified" else match.ram and match.ram.size_gb
    return Machine(
        tuple(unit.device.id for unit in match.units), next((cpu.id for cpu in match.cpus), None), ram_gb
    )


def readings(names, text):
    """The answer, or what each suggestion of the refusal means."""
    try:
        return [machine_of(names, text)]
    except InputError as error:
        found = []
        for suggestion in error.problems[0].suggestions:
            try:
                found.append(machine_of(names, suggestion))
            except InputError:
                continue
        return found


@pytest.mark.parametrize("seed", range(4))
def test_a_composed_machine_is_read_as_it_was_composed(names, seed):
    rng = random.Random(seed)
    for _ in range(MACHINES_PER_SEED):
        text, machine = composed(rng)
        assert machine_of(names, text) == machine, text


@pytest.mark.parametrize("seed", range(4))
def test_a_slip_is_corrected_or_questioned(names, seed):
    rng = random.Random(seed)
    for _ in range(MACHINES_PER_SEED):
        text, machine = composed(rng)
        text = slipped(rng, text)
        assert machine in readings(names, text), text

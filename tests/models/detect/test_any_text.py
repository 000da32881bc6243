"""What holds for any paste."""

import html
import random
import re
from contextlib import suppress

import pytest
from hardware_outputs import (
    LSPCI,
    MAC,
    POWERSHELL,
    RTX_3090,
    SECRETS,
    UDEV,
    UUID,
    WORKSTATION,
    smi_csv,
    smi_table,
)

from tokcast.app.json_body import json_body
from tokcast.models.errors import InputError

OUTPUTS = [WORKSTATION, MAC, POWERSHELL, UDEV + LSPCI, smi_table(RTX_3090, windows=True)]
OUTPUTS += [f"GPU 0: NVIDIA GeForce RTX 7090 (UUID: {UUID})", smi_csv(RTX_3090, ("Tesla P40", 23040, 250))]
DAMAGE = {
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "wmic's line ends": lambda text: text.replace("\n", "\r\r\n").encode("utf-16-le"),
    "quoted": lambda text: "Mine is:\n" + re.sub(r"(?m)^", "> > ", text) + "\nIs that enough?",
    "fenced": lambda text: f"```console\n{text}\n```",
    "in a forum's tags": lambda text: f"[code]{text}[/code]",
    "indented": lambda text: re.sub(r"(?m)^", "    ", text),
    "spaces run together": lambda text: re.sub(r"[ \t]+", " ", text),
    "from a web page": lambda text: html.escape(text).replace(" ", "&nbsp;"),
    "without empty lines": lambda text: re.sub(r"\n\s*\n", "\n", text),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "coloured": lambda text: re.sub(r"(?m)^(.+)$", "\x1b[1;32m\\1\x1b[0m", text),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_way_that_it_travelled_changes_nothing(read, damage):
    for text in OUTPUTS:
        assert read(DAMAGE[damage](text)) == read(text)


def test_the_order_of_the_tools_changes_nothing(read):
    parts = WORKSTATION.split("\n\n")
    for seed in range(10):
        assert (
            read("\n\n".join(random.Random(seed).sample(parts, len(parts)))).request
            == read(WORKSTATION).request
        )


@pytest.mark.parametrize("seed", range(4))
def test_any_mixture_is_refused_or_gives_a_request_that_works_and_tells_no_secret(read, predictor, seed):
    rng, answered = random.Random(seed), 0
    for _ in range(40):
        lines = "\n".join(rng.sample(OUTPUTS, rng.randint(1, 3))).split("\n")
        text = "\n".join(line[: rng.randint(0, 400)] for line in lines if rng.random() < 0.8)
        figures = ("0", "1", "7", "99999", "9" * 30)
        text = re.sub(
            r"\d+", lambda n, figures=figures: rng.choice(figures) if rng.random() < 0.03 else n[0], text
        )
        found = None
        with suppress(InputError):
            found = read(text)
        if found:
            assert not [secret for secret in SECRETS if secret.encode() in json_body(found)]
            if "device" in found.request:
                answered += bool(predictor.predict({"model": "qwen3-0.6b"} | found.request))
    assert answered > 20


def test_every_listed_gpu_is_found_by_its_own_name(read, predictor):
    cards = [each for each in predictor.names.catalogue.devices.values() if each.kind == "discrete"]
    for card in random.Random(0).sample(cards, 60):
        name = re.sub(r" \(.*", "", card.name)
        found = read(f"Vulkan0: {name} ({card.memory_gb[0] * 1020:.0f} MiB, 1 MiB free)")
        assert predictor.names.devices(found.request["device"]).units[0].device is card

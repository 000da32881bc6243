"""Names that share no model number with their catalogue entry: code names, machines and compiler targets.

The first id of each is the usual one, and a stated memory size picks among the rest.
"""

import re
from functools import cached_property

from tokcast.models.names.text import word_set


class Aliases:
    """Patterns, each with its ids. The first pattern that matches wins."""

    def __init__(self, *rules: tuple[str, str]) -> None:
        self.rules = rules

    @property
    def pattern(self) -> str:
        return "|".join(pattern for pattern, _ in self.rules)

    @cached_property
    def _any(self) -> re.Pattern[str]:
        return re.compile(rf"\b(?:{self.pattern})\b")

    def find(self, name: str) -> list[str]:
        if not self._any.search(name):
            return []
        return next(ids.split() for pattern, ids in self.rules if re.search(rf"\b(?:{pattern})\b", name))


RTX_SPARK = r"rtx[ -]spark(?:[ -]n1x)?(?:[ -](?:5120|6144)(?:[ -]cores?)?)?"

# Tried first: these settle the device, whatever else the name holds.
PLATFORMS = Aliases(
    (r"(?:rtx[ -]spark|n1x)[ -]5120", "rtx-spark-n1x-5120"),
    (r"(?:rtx[ -]spark|n1x)[ -]6144", "rtx-spark-n1x-6144"),
    (r"rtx[ -]spark|n1x", "rtx-spark-n1x-6144 rtx-spark-n1x-5120"),
    (r"max(?: plus)?\W{0,3}(?:pro )?495|8065s|gorgon[ -]?halo", "ryzen-ai-max-495"),
    (r"max\W{0,3}(?:pro )?380|8040s", "ryzen-ai-max-380"),
    (r"max\W{0,3}(?:pro )?3(?:85|90)|8050s", "ryzen-ai-max-385"),
    (r"(?:max|ai|al)(?: plus)?\W{0,3}(?:pro )?395|395(?=\+|$)|8060s|strix[ _-]?halo", "ryzen-ai-max-395"),
    (r"gfx1151", "ryzen-ai-max-395"),
    (r"ryzen ai max(?!\W{0,3}(?:pro )?\d{3}(?! ?g))", "ryzen-ai-max-395 ryzen-ai-max-385"),
    (r"gb10", "gb10"),
    (r"(?:steam[ -]?)?deck[ -]oled|custom (?:apu|gpu) 0932", "steam-deck-oled"),
    (r"steam[ -]?deck[ -]lcd|custom (?:apu|gpu) 0405", "steam-deck"),
    (r"steam[ -]?deck|van ?gogh", "steam-deck steam-deck-oled"),
    (r"z1[ -]extreme", "ryzen-z1-extreme"),
)

# Tried last, when the name holds no model number.
FAMILIES = Aliases(
    (r"gfx1201|navi ?48", "rx-9070-xt rx-9070 radeon-ai-pro-r9700 rx-9070-gre"),
    (r"gfx1200|navi ?44", "rx-9060-xt-16gb rx-9060-xt-8gb rx-9060"),
    (r"gfx1100|navi ?31", "rx-7900-xtx rx-7900-xt rx-7900-gre radeon-pro-w7900 radeon-pro-w7800-32gb"),
    (r"gfx1101|navi ?32", "rx-7800-xt rx-7700-xt radeon-pro-w7700"),
    (r"gfx1102|navi ?33", "rx-7600 rx-7600-xt rx-7700s"),
    (r"gfx1103|phoenix\d?|hawk ?point|ryzen 8000 series", "radeon-780m radeon-760m radeon-740m"),
    (r"gfx1150|strix ?point", "radeon-890m radeon-880m"),
    (r"gfx1152|krackan", "radeon-860m radeon-840m"),
    (r"gfx1030|navi ?21", "rx-6800-xt rx-6800 rx-6900-xt rx-6950-xt radeon-pro-w6800 radeon-pro-v620"),
    (r"gfx1031|navi ?22", "rx-6700-xt rx-6750-xt rx-6700"),
    (r"gfx1032|navi ?23", "rx-6600 rx-6600-xt rx-6650-xt"),
    (r"gfx1034|navi ?24", "rx-6500-xt rx-6400"),
    (r"gfx1035|rembrandt|ryzen 6000 series", "radeon-680m radeon-660m"),
    (r"gfx1036|raphael|granite ridge", "radeon-raphael-igpu"),
    (r"gfx1010|navi ?10", "rx-5700-xt rx-5700 rx-5600-xt"),
    (r"gfx1013|cyan skillfish", "bc-250"),
    (r"gfx90c|renoir|cezanne", "radeon-vega-8 radeon-vega-7 radeon-vega-6"),
    (r"gfx900|vega ?10", "rx-vega-64 rx-vega-56 mi25"),
    (r"gfx906|vega ?20", "mi50-32gb mi50-16gb mi60 radeon-vii radeon-pro-vii"),
    (r"gfx908", "mi100"),
    (r"gfx90a", "mi210 mi250x mi250"),
    (r"gfx942", "mi300x mi325x mi300a"),
    (r"gfx950", "mi355x mi350x"),
    (r"gfx803|polaris ?[12]0|ellesmere", "rx-580-8gb rx-570-8gb rx-480-8gb rx-580-4gb"),
    (r"vega frontier", "radeon-vega-fe"),
    (r"iris\W*xe(?! max)", "iris-xe-96eu iris-xe-80eu"),
    (r"meteor ?lake|mtl|core ultra 100 series", "arc-mtl-8xe arc-mtl-7xe"),
    (r"lunar ?lake|lnl", "arc-140v arc-130v"),
    (r"bmg\W*g21", "arc-b580 arc-b570 arc-pro-b60 arc-pro-b50"),
    (r"pvc|ponte vecchio", "max-1550 max-1100"),
    (r"thor|jetson t5000", "jetson-agx-thor"),
    (
        r"orin(?! nx| nano)",
        "jetson-orin-nano-super jetson-agx-orin-64gb jetson-agx-orin-32gb jetson-orin-nx-16gb",
    ),
)

PROCESSORS = Aliases(
    (r"rk3588s?|orange ?pi 5|rock 5[abc]?", "cpu-rk3588"),
    (r"(?:raspberry[ -]?|r)?pi[ -]?(?:500|5|cm5|compute module 5)|bcm2712", "cpu-raspberry-pi-5"),
    (r"(?:raspberry[ -]?|r)?pi[ -]?(?:400|4b?|cm4|compute module 4)|bcm2711", "cpu-raspberry-pi-4"),
    (r"x[ -]elite|x1e\w*", "cpu-snapdragon-x-elite"),
    (r"snapdragon x[ -]plus|x1p\w*", "cpu-snapdragon-x-plus"),
    (r"cix|orion o6|ms-r1", "cpu-cix-p1"),
    (r"ampere ?one(?: a\d{2,3}-\d\d[mx])?", "cpu-ampereone-a192-32x"),
    (r"altra[ -]max", "cpu-altra-max"),
    (r"(?:^|ampere |cpu-)altra", "cpu-altra"),
    (r"graviton[ -]?2|neoverse.n1\W+aws", "cpu-graviton2"),
    (r"graviton[ -]?3e?|neoverse.v1", "cpu-graviton3"),
    (r"axion|neoverse.v2\W+(?:gcp|google)", "cpu-axion"),
    (r"graviton[ -]?4|neoverse.v2\W+aws", "cpu-graviton4"),
    (r"graviton[ -]?5|neoverse.v3\W+aws", "cpu-graviton5"),
    (r"yitian|neoverse.n2\W+ali\w+", "cpu-yitian-710"),
    (r"cobalt[ -]100|neoverse.n2\W+azure", "cpu-cobalt-100"),
    (r"neoverse.n1", "cpu-altra cpu-altra-max cpu-graviton2"),
    (r"neoverse.n2", "cpu-cobalt-100 cpu-yitian-710"),
    (r"neoverse.v2", "cpu-graviton4 cpu-axion"),
    (r"n100", "cpu-n100"),
    (r"(?<!tenstorrent )n150", "cpu-n150"),
    (r"(?:intel|processor|i3)[ -]n(?:9[57]|[23]00|[23]5[05]|305)", "cpu-n100 cpu-n150"),
)

# Among variants of one name, the largest memory is the usual one, but for these.
USUAL = word_set(
    "rtx-2060-6gb rtx-3080-10gb gtx-1050-2gb h100-sxm h200-sxm h800-sxm a100-sxm-80gb a100-sxm-40gb "
    "a800-sxm-80gb v100-pcie-32gb v100-pcie-16gb p100-pcie-16gb gh200-96gb h20-96gb rtx-pro-5000-48gb "
    "rtx-4000-sff-ada rtx-6000-ada rtx-5000-ada rtx-4000-ada "
    "rtx-5070-laptop rtx-3080-laptop-8gb rtx-3050-laptop-4gb rtx-a1000-laptop-4gb "
    "rtx-a2000-laptop-4gb rtx-a3000-laptop-6gb radeon-pro-w7800-32gb rx-580-2048sp-8gb cmp-170hx-8gb"
)

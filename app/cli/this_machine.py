"""At a terminal, a question that names no device is about this machine."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.field_values import OWN_RUNS
from tokcast.models.names import Names, parse_ram
from tokcast.models.names.text import worded
from tokcast.models.request import Request
from tokcast.models.resolve.machine import asks_for_cpu

if TYPE_CHECKING:
    from tokcast.models.detect import Detection

_PARTS = ("device_count", "device_memory_gb", "bandwidth_gbs", "cpu", "ram", "ram_gb")


class Answer(Protocol):
    assumptions: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Question:
    """A command's fields. `detection` is None where they named their own device."""

    fields: dict[str, Any]
    assumptions: tuple[str, ...] = ()  # the first says which machine this is
    detection: "Detection | None" = None

    def tell(self, answer: Answer, as_json: bool) -> None:
        """Adds the assumptions to an answer. For a person, the first is printed now, above the report."""
        lines = self.assumptions
        if lines and not as_json:
            from tokcast.app.cli.flags import with_flags
            from tokcast.app.cli.guide_text import page, paragraph

            with page() as out:
                paragraph(out, with_flags(lines[0]))
                out.print()
            lines = lines[1:]
        warnings = [line for line in lines if isinstance(line, Caveat)]
        answer.assumptions = list(dict.fromkeys([*lines, *answer.assumptions]))
        answer.warnings = list(dict.fromkeys([*warnings, *answer.warnings]))


def for_this_machine(fields: Mapping[str, Any], names: Names) -> Question:
    """The stated fields, completed for this machine if they name no device. What is stated wins."""
    if fields.get("device"):
        return Question(dict(fields))
    telling = (*_PARTS, "backend", "gpu_layers")
    stated = Request.parse({name: fields[name] for name in telling if name in fields})
    if (stated.bandwidth_gbs and stated.device_memory_gb) or (stated.cpu and asks_for_cpu(stated)):
        return Question(dict(fields))

    from tokcast.app.probes import detect_this_machine
    from tokcast.app.saved_runs import runs_folder

    detection = detect_this_machine(names)
    if "device" not in detection.request:
        why = " ".join(detection.warnings)
        raise InputError("device", f"This machine could not be identified, so name its device. {why}")
    detected = _without_rivals(detection.request, stated)
    overridden = [f"`{name}`" for name in fields if name in detection.request or name in _PARTS]
    but = f", but with your {worded(overridden, 'and')}" if overridden else ""
    statement = f"No device was given, so this is for this machine: {detection.machine}{but}."
    # A note that asks for a field has had its answer.
    notes = [note for note in detection.assumptions if not any(name in note for name in overridden)]
    completed = detected | dict(fields)
    if OWN_RUNS not in fields and os.path.lexists(runs_folder()):
        from tokcast.app.cli.saved_runs import saved_for

        saved, said, warnings = saved_for(completed)
        completed, statement, notes = completed | saved, f"{statement} {said}".strip(), notes + warnings
    return Question(completed, (statement, *notes), detection)


def _without_rivals(detected: Mapping[str, Any], stated: Request) -> dict[str, Any]:
    """Leaves out what a stated field says in another way."""
    kept = dict(detected)
    is_processor = kept["device"] == kept.get("cpu") or kept.get("backend") == "cpu"
    if stated.device_count:
        kept["device"] = re.sub(r"^\d+x (?!.* \+ )", "", kept["device"])
    if stated.cpu:
        kept.pop("threads", None)
        if is_processor:
            kept = {name: kept[name] for name in ("ram", "os") if name in kept} | {"device": stated.cpu}
    ram_gb = stated.ram_gb or (parse_ram(stated.ram).size_gb if stated.ram else None)
    if ram_gb or stated.device_memory_gb:
        kept.pop("usable_memory_gb", None)
    if ram_gb and is_processor and "device_memory_gb" in kept:
        kept["device_memory_gb"] = ram_gb
    return kept

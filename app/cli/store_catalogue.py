"""`tokcast catalogue` and `tokcast prices`."""

from typing import Annotated, Any

import typer

from tokcast.app.cli.options import JsonFlag, with_fields
from tokcast.app.cli.output import figure, note, print_json
from tokcast.app.cli.store_common import counted, opened_store, print_outcome, print_table, read_input
from tokcast.app.store.additions import AddedEntries, OwnEntries, OwnPrices
from tokcast.app.store.entries import DeviceRequest, ModelRequest
from tokcast.models.guide.prices import money

catalogue = typer.Typer(no_args_is_help=True, help="Add your own devices and models.")
prices = typer.Typer(no_args_is_help=True, help="Use your own prices.")

EntryId = Annotated[str, typer.Argument(metavar="ID", help="Lower-case letters, digits, `.`, `_` and `-`.")]
CsvFile = Annotated[str, typer.Argument(metavar="FILE", help="A CSV file, or `-` for standard input.")]
_MOST_NAMED = 10


def _report(verb: str, entries: OwnEntries, as_json: bool) -> None:
    lines = []
    for noun, ids in (("device", [d.id for d in entries.devices]), ("model", [m.id for m in entries.models])):
        if ids:
            named = f": {', '.join(ids)}" if len(ids) <= _MOST_NAMED else ""
            lines.append(f"{verb} {counted(len(ids), noun)}{named}.")
    if entries.damaged:
        lines.append(f"{verb} what was damaged.")
    notes = entries.notes if isinstance(entries, AddedEntries) else entries.damaged
    print_outcome(entries, as_json, "\n".join(lines), notes)


@catalogue.command("add-device")
@with_fields(DeviceRequest, skip=["id"])
def add_device(entry_id: EntryId, fields: dict[str, Any], as_json: JsonFlag = False) -> None:
    """Add a device, or replace the one with this id.

    \b
    tokcast catalogue add-device my-gpu --bandwidth-gbs 900 --memory-gb 32 --fp16-tflops 120
    """
    device = DeviceRequest.parse({"id": entry_id, **fields})
    with opened_store() as store:
        _report("Added", store.entries.add(device), as_json)


@catalogue.command("add-model")
@with_fields(ModelRequest, skip=["id"])
def add_model(entry_id: EntryId, fields: dict[str, Any], as_json: JsonFlag = False) -> None:
    """Add a model, or replace the one with this id.

    \b
    tokcast catalogue add-model my-model --hf-config config.json
    """
    model = ModelRequest.parse({"id": entry_id, **fields})
    with opened_store() as store:
        _report("Added", store.entries.add(model), as_json)


@catalogue.command("import")
def import_entries(file: CsvFile, as_json: JsonFlag = False) -> None:
    """Add a CSV of devices or of models, in the shipped catalogue's columns. One bad line adds none."""
    data = read_input(file)
    with opened_store() as store:
        _report("Added", store.entries.add_file(data), as_json)


@catalogue.command("list")
def list_entries(as_json: JsonFlag = False) -> None:
    """List the devices and models that you added."""
    with opened_store() as store:
        own = store.entries.all()
    if as_json:
        print_json(own)
        return
    for line in own.damaged:
        note(line)
    rows = []
    for device in own.devices:
        sizes = " or ".join(f"{size:g} GB" for size in device.memory_gb)
        facts = (device.name, f"{device.bandwidth_gbs:g} GB/s", sizes)
        rows.append((device.id, "device", ", ".join(filter(None, facts))))
    for model in own.models:
        sizes = f"{figure(model.params_b)}B parameters, {figure(model.active_params_b)}B active"
        rows.append((model.id, "model", f"{sizes}, {model.layers} layers"))
    print_table(("id", "kind", "description"), rows, "Nothing has been added to the catalogue.")


@catalogue.command()
def remove(entry_id: EntryId, as_json: JsonFlag = False) -> None:
    """Remove a device or model that you added. A shipped one that it replaced comes back."""
    with opened_store() as store:
        _report("Removed", store.entries.remove(entry_id), as_json)


def _report_prices(verb: str, own: OwnPrices, as_json: bool) -> None:
    print_outcome(own, as_json, f"{verb} {counted(len(own.prices), 'price')}.", own.notes)


@prices.command("import")
def import_prices(
    file: CsvFile,
    replace_all: Annotated[bool, typer.Option("--replace-all", help="Drop all your earlier prices.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add a CSV of prices. Each replaces your earlier price of that device, size, currency and condition."""
    data = read_input(file)
    with opened_store() as store:
        _report_prices("Stored", store.prices.add_file(data, replace_all), as_json)


@prices.command("list")
def list_prices(as_json: JsonFlag = False) -> None:
    """List your own prices."""
    with opened_store() as store:
        own = store.prices.listing()
    if as_json:
        print_json(own)
        return
    for line in own.notes:
        note(line)
    rows = (
        (p.device, p.memory_gb, money(p.amount, p.currency), p.condition, p.date, p.url) for p in own.prices
    )
    print_table(
        ("device", "GB", "price", "condition", "date", "shop"), rows, "You have no prices of your own."
    )


@prices.command()
def clear(as_json: JsonFlag = False) -> None:
    """Remove your own prices, and go back to the shipped ones."""
    with opened_store() as store:
        _report_prices("Removed", store.prices.clear(), as_json)

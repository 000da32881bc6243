"""Prints the models.csv line for a model: `python -m tokcast.models.model_row ID CONFIG_OR_GGUF`."""

import argparse
import csv
import sys
from dataclasses import asdict

from tokcast.models.catalogue import DATA_DIR, ModelShape, shipped_catalogue
from tokcast.models.catalogue.gguf_metadata import describe_header
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.catalogue.model_files import describe_model
from tokcast.models.errors import InputError
from tokcast.models.names import Names


def csv_cells(shape: ModelShape) -> list[str]:
    with (DATA_DIR / "models.csv").open(encoding="utf-8", newline="") as file:
        columns = next(csv.reader(file))
    values = asdict(shape) | {"same_shape_as": shape.id}
    return [_cell(values.get(column)) for column in columns]


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Print the models.csv line for a model.")
    parser.add_argument("id", help="the new catalogue id, such as zorb-2-13b")
    parser.add_argument("file", help="a config.json, its folder, or a GGUF file")
    given = parser.parse_args(arguments)
    try:
        fields = describe_model(given.file, Names(shipped_catalogue()))
        if "gguf_metadata" in fields:
            shape = describe_header(fields["gguf_metadata"], given.id).shape
        elif "hf_config" in fields:
            shape = shape_from_hf_config(fields["hf_config"], given.id)
        else:
            parser.error(f"{given.file!r} is not a config.json, a folder with one, or a GGUF file.")
    except InputError as error:
        parser.error(str(error))
    csv.writer(sys.stdout, lineterminator="\n").writerow(csv_cells(shape))


if __name__ == "__main__":
    main()

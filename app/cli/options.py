"""Flags made from a `Strict` model, so that commands take the same names as JSON and query strings.

@commands.command()
@with_fields(Request, skip=["model"])
def predict(model: ModelArgument, fields: dict[str, Any], as_json: JsonFlag = False) -> None:
    request = Request.parse(with_model(model, fields))
"""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from tokcast.app.inputs import field_kinds, list_items, load_json
from tokcast.app.local_models import with_model as with_model
from tokcast.models.errors import InputError
from tokcast.models.field_values import OWN_RUNS

Command = Callable[..., Any]

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the HTTP reply's JSON.")]
ModelArgument = Annotated[
    str | None,
    typer.Argument(metavar="MODEL", help="A name, Hugging Face id, Ollama tag, GGUF file or config.json."),
]

_MOST_JSON_BYTES = 16 * 2**20
_NO_OWN_RUNS = inspect.Parameter(
    "no_own_runs",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--no-own-runs", help="Leave out this machine's saved runs.")],
)


def _parameter(name: str, field: FieldInfo, schema: type[BaseModel]) -> inspect.Parameter:
    """Values stay text, so that the model's validation words every error as it does over HTTP."""
    kinds, flag = field_kinds(schema), name.replace("_", "-")
    help_text = field.description or ""
    kind: Any
    if name in kinds.booleans:
        kind, option = bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help_text)
    else:
        types = str(field.annotation)
        scalar = "N" if ("int" in types or "float" in types) and "str" not in types else "TEXT"
        metavar = "FILE" if name in kinds.objects else "A,B" if name in kinds.lists else scalar
        flags = ["--device", "--gpu"] if name == "device" else [f"--{flag}"]
        kind = list[str] | None
        option = typer.Option(*flags, help=help_text, metavar=metavar)
    annotation = Annotated[kind, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _json_file(field: str, text: str) -> Any:
    """A file's JSON, or the text's own."""
    if text.lstrip().startswith(("{", "[") if field == OWN_RUNS else "{"):
        return load_json(text.encode(errors="surrogateescape"), field)
    if field == OWN_RUNS and text == "saved" and not Path(text).is_file():
        from tokcast.app.cli.saved_runs import saved_own_runs

        return saved_own_runs()
    try:
        with Path(text).expanduser().open("rb") as file:
            data = file.read(_MOST_JSON_BYTES + 1)
    except (OSError, RuntimeError) as error:
        raise InputError(field, f"Cannot read {text!r}: {getattr(error, 'strerror', error)}.") from None
    if field == OWN_RUNS:
        from tokcast.app.cli.own_runs import runs_in

        return runs_in(data, text)
    if data.startswith(b"GGUF"):
        raise InputError(field, f"{text!r} is a GGUF file, and this takes JSON. Give the file as the model.")
    if len(data) > _MOST_JSON_BYTES:
        raise InputError(field, f"{text!r} is too large to be a config.json or a GGUF header.")
    return load_json(data, field)


def _value(schema: type[BaseModel], name: str, given: bool | list[str]) -> Any:
    kinds = field_kinds(schema)
    if isinstance(given, bool):
        return given
    if name in kinds.lists:
        return [part for text in given for part in list_items(schema, text)]
    if len(set(given)) > 1:
        raise InputError(name, "Given more than once.")
    return _json_file(name, given[0]) if name in kinds.objects else given[0]


def with_fields(
    schema: type[BaseModel], skip: Collection[str] = (), into: str = "fields"
) -> Callable[[Command], Command]:
    """Give a command a flag for each field, and pass those stated, not yet validated, as `into`.

    A field in `skip`, or named like one of the command's own parameters, gets no flag.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        names = [name for name in schema.model_fields if name not in (*skip, *signature.parameters)]
        own = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for parameter in signature.parameters.values()
            if parameter.name != into
        ]
        parameters = [*own, *(_parameter(name, schema.model_fields[name], schema) for name in names)]
        if OWN_RUNS in names:
            parameters.append(_NO_OWN_RUNS)

        @functools.wraps(command)
        def with_stated_fields(**values: Any) -> Any:
            given = {name: values.pop(name, None) for name in names}
            fields = {name: _value(schema, name, v) for name, v in given.items() if v not in (None, [], ())}
            if OWN_RUNS in names and values.pop(_NO_OWN_RUNS.name, False) and fields.setdefault(OWN_RUNS, []):
                raise InputError("", "Give either --own-runs or --no-own-runs.")
            return command(**values, **{into: fields})

        with_stated_fields.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        with_stated_fields.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_stated_fields

    return decorate

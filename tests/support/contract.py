"""The interfaces that callers rely on, and the changes to them that would break a caller.

`python tests/support/contract.py` keeps today's interfaces in tests/fixtures/contract.
"""

import json
from pathlib import Path

import typer

KEPT = Path(__file__).resolve().parent.parent / "fixtures" / "contract"

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def openapi_document():
    from tokcast.app.main import create_app

    return create_app().openapi()


def loaded_command(name):
    from tokcast.app.cli import application

    return typer.main.get_command(application(name)).commands[name]


def command_lines():
    """Each command's arguments, as `<1>`, `<2>`, and its flags. `=` takes a value, and `!` is required."""
    from tokcast.app.cli import COMMANDS

    def walk(path, command):
        words, position = [], 0
        for parameter in command.params:
            required = "!" * parameter.required
            if parameter.param_type_name == "argument":
                words.append(f"<{(position := position + 1)}>{required}")
            else:
                value = "=" * (not parameter.is_flag)
                words += [f"{flag}{value}{required}" for flag in (*parameter.opts, *parameter.secondary_opts)]
        yield path, " ".join(sorted(words))
        for name, child in getattr(command, "commands", {}).items():
            yield from walk(f"{path} {name}", child)

    return dict(line for name in COMMANDS for line in walk(name, loaded_command(name)))


def command_breaks(kept, now):
    for command, line in kept.items():
        if command not in now:
            yield f"tokcast {command}: removed"
            continue
        before, after = set(line.split()), set(now[command].split())
        for word in sorted(before):
            if not {word, word.rstrip("!"), f"{word}!"} & after:
                yield f"tokcast {command} {word}: removed"
        yield from (f"tokcast {command} {w}: newly required" for w in sorted(after - before) if "!" in w)


class _Comparison:
    """An input has to take all that it took. An output has to keep its fields, and be of no new type."""

    def __init__(self, kept, now):
        self.kept, self.now, self.open = kept, now, set()

    def choices(self, schema, document):
        if "$ref" in schema:
            return self.choices(
                document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document
            )
        if members := schema.get("anyOf") or schema.get("oneOf"):
            return [choice for member in members for choice in self.choices(member, document)]
        return [schema]

    def schema(self, where, before, after, is_input):
        pair = (id(before), id(after))
        if pair in self.open:  # a schema that refers to itself
            return []
        self.open.add(pair)
        olds, news, found = self.choices(before, self.kept), self.choices(after, self.now), []
        for one in olds if is_input else news:
            pairs = [(one, new) for new in news] if is_input else [(old, one) for old in olds]
            found += min((list(self.plain(where, *pair, is_input)) for pair in pairs), key=len)
        self.open.remove(pair)
        return found

    def plain(self, where, before, after, is_input):
        narrow, wide = (before, after) if is_input else (after, before)
        if wide.get("type") not in (None, narrow.get("type"), narrow.get("type") == "integer" and "number"):
            yield f"{where}: type changed from {before.get('type')} to {after.get('type')}"
            return
        old_values, new_values = (
            s.get("enum") or ([s["const"]] if "const" in s else []) for s in (before, after)
        )
        if new_values:
            yield from (
                f"{where}: value {value!r} removed" for value in old_values if value not in new_values
            )
        if is_input:
            yield from self.narrowing(where, before, after, bool(new_values and not old_values))
        was_required, is_required = set(before.get("required", ())), set(after.get("required", ()))
        for name in sorted(is_required - was_required if is_input else was_required - is_required):
            yield f"{where}.{name}: {'newly required' if is_input else 'no longer always present'}"
        for name, field in before.get("properties", {}).items():
            if name in after.get("properties", {}):
                yield from self.schema(f"{where}.{name}", field, after["properties"][name], is_input)
            else:
                yield f"{where}.{name}: removed"
        for key in ("items", "additionalProperties"):
            if isinstance(before.get(key), dict) and isinstance(after.get(key), dict):
                yield from self.schema(f"{where}[]", before[key], after[key], is_input)

    def narrowing(self, where, before, after, newly_listed):
        tighter = [key for key in _LOWER_BOUNDS if key in after and after[key] > before.get(key, -1e308)]
        tighter += [key for key in _UPPER_BOUNDS if key in after and after[key] < before.get(key, 1e308)]
        tighter += [key for key in ("pattern", "format") if after.get(key) not in (None, before.get(key))]
        if after.get("additionalProperties") is False and before.get("additionalProperties") is not False:
            tighter.append("additionalProperties")
        return [f"{where}: narrowed by {key}" for key in tighter + ["enum"] * newly_listed]

    def content(self, where, before, after, is_input):
        for media_type, old in before.get("content", {}).items():
            if (new := after.get("content", {}).get(media_type)) is None:
                yield f"{where} {media_type}: removed"
            else:
                yield from self.schema(where, old.get("schema", {}), new.get("schema", {}), is_input)

    def operation(self, where, before, after):
        def as_object(operation):
            named = {f"{p['in']}:{p['name']}": p for p in operation.get("parameters", ())}
            return {
                "properties": {name: parameter["schema"] for name, parameter in named.items()},
                "required": [name for name, parameter in named.items() if parameter.get("required")],
            }

        yield from self.plain(f"{where} parameters", as_object(before), as_object(after), True)
        old_body, new_body = before.get("requestBody", {}), after.get("requestBody", {})
        if new_body.get("required") and not old_body.get("required"):
            yield f"{where} body: newly required"
        yield from self.content(f"{where} body", old_body, new_body, True)
        if after.get("security") and any(s not in after["security"] for s in before.get("security") or [{}]):
            yield f"{where}: needs another kind of key"
        for status, reply in before["responses"].items():
            if status in after["responses"]:
                yield from self.content(f"{where} {status}", reply, after["responses"][status], False)
            elif status.startswith("2"):
                yield f"{where} {status}: removed"


def openapi_breaks(kept, now):
    comparison = _Comparison(kept, now)
    for path, operations in kept["paths"].items():
        for method, operation in operations.items():
            where = f"{method.upper()} {path}"
            if current := now["paths"].get(path, {}).get(method):
                yield from comparison.operation(where, operation, current)
            else:
                yield f"{where}: removed"


def kept(name):
    return json.loads((KEPT / f"{name}.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    KEPT.mkdir(parents=True, exist_ok=True)
    for name, content in (("openapi", openapi_document()), ("commands", command_lines())):
        (KEPT / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")

"""A result as JSON: the same from a route, from a command and from Python."""

import orjson


def json_body(content: object, options: int = 0) -> bytes:
    """Dataclasses, dicts and lists as they are; a pydantic model as the fields that have a value."""
    return orjson.dumps(content, lambda fields: fields.stated(), orjson.OPT_SERIALIZE_NUMPY | options)

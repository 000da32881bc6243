"""The OpenAPI description of routes that read their own requests."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter

from tokcast.app.inputs import MAX_BATCH_ITEMS, field_kinds
from tokcast.app.problems import MEDIA_TYPE, ProblemDocument
from tokcast.app.publish.export import MEDIA_TYPES, Export

Json = dict[str, Any]

_REF = "#/components/schemas/{model}"
_GPU = {"type": "string", "description": "Another name for `device`."}


def _schema(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema(ref_template=_REF)
    if "gpu" in schema["properties"].get("device", {}).get("description", ""):
        schema["properties"]["gpu"] = dict(_GPU)
    return schema


def _reference(model: type[BaseModel]) -> Json:
    """`finish` moves the `$defs` to the document's components."""
    schema = _schema(model)
    definitions = {**schema.pop("$defs", {}), model.__name__: schema}
    return {"$ref": _REF.format(model=model.__name__), "$defs": definitions}


def _parameters(model: type[BaseModel], example: Mapping[str, Any]) -> Iterator[Json]:
    whole, kinds = _schema(model), field_kinds(model)
    for name, schema in whole["properties"].items():
        stated = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
        if stated:
            del schema["anyOf"]
            schema |= stated[0] if len(stated) == 1 else {"anyOf": stated}
        if schema.get("default") is None:
            schema.pop("default", None)
        description = schema.pop("description", "")
        if name in kinds.objects:
            schema = {"type": "string", "contentMediaType": "application/json"}
            description += " As JSON text."
        if "$defs" in whole:
            schema["$defs"] = whole["$defs"]
        parameter = {"name": name, "in": "query", "required": name in whole.get("required", ())}
        parameter |= {"description": description, "schema": schema}
        if name in kinds.lists:
            parameter["explode"] = False
        if name in example:
            parameter["example"] = example[name]
        yield parameter


def _exports() -> Json:
    """`format` is text and no enumeration: a generated client reads the reply as JSON, and should not be
    offered the others as a choice."""
    parameters = list(_parameters(Export, {}))
    for schema in (parameter["schema"] for parameter in parameters):
        if choices := schema.pop("enum", None):
            schema["pattern"] = f"^({'|'.join(choices)})$"
    content = {media_type: {"schema": {"type": "string"}} for media_type in MEDIA_TYPES.values()}
    return {"parameters": parameters, "responses": {"200": {"content": content}}}


def describe(
    *,
    query: type[BaseModel] | None = None,
    body: type[BaseModel] | None = None,
    batch: type[BaseModel] | None = None,
    reply: Any = None,
    example: Mapping[str, Any] | None = None,
    extra: Mapping[str, Any] | None = None,
    exports: bool = False,
) -> dict[str, Any]:
    """Keywords for a route's decorator.

    `batch` is the item of a `{"requests": [...]}` body. `example` is the whole body, or else the query, and
    has to work. `extra` is merged into the OpenAPI operation. Problem documents are added to every route.
    `exports` adds the parameters and media types of tables and charts.
    """
    operation: Json = dict(extra or {})
    schema = _reference(body) if body else None
    if batch:
        items = {"type": "array", "items": _reference(batch), "maxItems": MAX_BATCH_ITEMS}
        schema = {
            "type": "object",
            "properties": {"requests": items},
            "required": ["requests"],
            "additionalProperties": False,
        }
    if schema:
        content = {"schema": schema} | ({"example": dict(example)} if example else {})
        operation["requestBody"] = {"required": True, "content": {"application/json": content}}
    if query:
        stated = {} if schema else example or {}
        operation["parameters"] = [*operation.get("parameters", ()), *_parameters(query, stated)]
    if exports:
        more = _exports()
        operation |= more | {"parameters": [*operation.get("parameters", ()), *more["parameters"]]}
    return {"response_model": reply, "openapi_extra": operation}


def operation_id(route: APIRoute) -> str:
    """From the method and path, which are the contract, and not from the function's name."""
    words = re.findall(r"[a-z0-9]+", route.path_format)
    return "_".join([min(route.methods or ["get"]).lower(), *words])


def _hoist(node: object, schemas: Json) -> None:
    if isinstance(node, dict):
        for name, schema in node.pop("$defs", {}).items():
            schemas.setdefault(name, schema)
    for child in list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else ():
        _hoist(child, schemas)


def finish(generated: Json) -> Json:
    """FastAPI's document, with shared schemas in its components and this service's errors."""
    document = copy.deepcopy(generated)
    schemas = document.setdefault("components", {}).setdefault("schemas", {})
    _hoist(document["paths"], schemas)
    problem = TypeAdapter(ProblemDocument).json_schema(ref_template=_REF, mode="serialization")
    schemas |= problem.pop("$defs") | {"ProblemDocument": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    content = {MEDIA_TYPE: {"schema": {"$ref": _REF.format(model="ProblemDocument")}}}
    for operations in document["paths"].values():
        for method, operation in operations.items():
            replies = operation["responses"]
            is_cached = "security" not in operation and "operations" not in operation.get("tags", ())
            if method == "get" and is_cached:
                replies["304"] = {"description": "The reply whose ETag is in `If-None-Match` is still right."}
            if "HTTPValidationError" in str(replies.get("422")):
                del replies["422"]
            replies.setdefault("4XX", {"description": "Refused. `errors` names each field at fault."})
            for status, reply in replies.items():
                if status[0] in "45":
                    reply.setdefault("content", copy.deepcopy(content))
    document["components"]["schemas"] = dict(sorted(schemas.items()))
    return document

"""A file sent as a multipart field or as the whole body."""

from urllib.parse import urlencode

from starlette.requests import Request

from tokcast.app.context import context_of
from tokcast.app.inputs import Fields, parse_fields, query_fields
from tokcast.models.errors import InputError


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def uploaded(request: Request, schema: type[Fields]) -> tuple[bytes, Fields]:
    """The multipart field `file` or else the body, with the fields of the query and of the form."""
    query = request.scope["query_string"]
    if is_multipart(request):
        try:
            async with request.form(max_part_size=context_of(request).settings.max_upload_bytes) as form:
                files = form.getlist("file")
                data = [file.encode() if isinstance(file, str) else await file.read() for file in files]
                others = [(name, value) for name, value in form.multi_items() if name != "file"]
        except ValueError:
            raise InputError("body", "The multipart body is malformed.") from None
        if len(data) != 1 or not all(isinstance(value, str) for _, value in others):
            raise InputError("file", "Send one file, in a part named `file`.")
        query = b"&".join(filter(None, (query, urlencode(others).encode())))
    else:
        data = [await request.body()]
    return data[0], parse_fields(schema, query_fields(schema, query))

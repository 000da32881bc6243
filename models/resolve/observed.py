"""A set-up that somebody ran, as opposed to one that somebody asks about."""

from tokcast.models.request import Request


class Observed(Request):
    """The run shows that some build of its engine starts there, with whatever drafted its tokens.

    So it gets speeds even where `Setup.refusal` is set, and a draft's memory never counts against it.
    """


def observed(request: Request) -> Request:
    return request if isinstance(request, Observed) else Observed.model_construct(**vars(request))


def as_asked(request: Request) -> Request:
    """The same set-up as a plain question."""
    return Request.model_construct(**{name: getattr(request, name) for name in Request.model_fields})

import random

import pytest

from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.resolve.workload import resolve_workload


def lengths(paged=False, trained_context=None, **fields):
    """Context, depth, prompt and output."""
    return tuple(resolve_workload(Request.parse(fields), paged, trained_context)[:4])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, (4096, 0, 512, 128)),
        ({"paged": True}, (640, 0, 512, 128)),
        ({"trained_context": 2048}, (2048, 0, 512, 128)),
        ({"trained_context": 2048, "depth": 3000}, (3640, 3000, 512, 128)),
        ({"depth": 10_000}, (10_640, 10_000, 512, 128)),
        ({"context": 32_768}, (32_768, 32_128, 512, 128)),
        ({"context": 32_768, "output_tokens": 256}, (32_768, 32_000, 512, 256)),
        ({"context": 32_768, "depth": 0}, (32_768, 0, 512, 128)),
        ({"context": 32_768, "prompt_tokens": 100}, (32_768, 0, 100, 128)),
        ({"context": 500}, (500, 0, 400, 100)),
        ({"context": 1}, (1, 0, 1, 0)),
        ({"context": 1000, "prompt_tokens": 990}, (1000, 0, 990, 10)),
        ({"context": 1000, "depth": 1000}, (1000, 1000, 0, 0)),
        ({"paged": True, "prompt_tokens": 0, "output_tokens": 0}, (1, 0, 0, 0)),
    ],
)
def test_defaults(fields, expected):
    assert lengths(**fields) == expected


def test_decode_starts_after_the_prompt_unless_timed_apart():
    assert resolve_workload(Request(depth=100), False).decode_depth == 612
    apart = resolve_workload(Request(depth=100, decode_depth=100), True)
    assert (apart.decode_depth, apart.context) == (100, 612)


@pytest.mark.parametrize("field", ["depth", "prompt_tokens", "output_tokens", "decode_depth"])
def test_a_length_beyond_the_context_names_its_field(field):
    with pytest.raises(InputError, match=f"^{field}: .*`context` is 4,096"):
        lengths(context=4096, **{field: 4097})


def test_stated_lengths_are_kept_and_defaults_never_overflow():
    rng = random.Random(3)
    for _ in range(2000):
        names = [name for name in ("depth", "prompt_tokens", "output_tokens") if rng.random() < 0.5]
        stated = {name: rng.randrange(900) for name in names}
        context = sum(stated.values()) + rng.choice([1, 2, 50, 639, 640, 5000])
        work = resolve_workload(Request(context=context, **stated), rng.random() < 0.5)
        assert all(getattr(work, name) == tokens for name, tokens in stated.items())
        assert min(work[:4]) >= 0 and work.depth + work.prompt_tokens + work.output_tokens <= context

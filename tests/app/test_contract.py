"""Released interfaces only grow. docs/api.md says how to keep a new state of them."""

import copy

import pytest
from contract import command_breaks, command_lines, kept, openapi_breaks, openapi_document


def test_the_http_api_breaks_no_caller():
    assert list(openapi_breaks(kept("openapi"), openapi_document())) == []


def test_the_command_line_breaks_no_script():
    assert list(command_breaks(kept("commands"), command_lines())) == []


def changed(*edits):
    """The breaks after setting, or with None removing, the value at each path of the kept document."""
    document = copy.deepcopy(before := kept("openapi"))
    for path, value in edits:
        node = document if path.startswith("paths") else document["components"]["schemas"]
        *parents, last = (int(key) if key in ("0", "1") else key for key in path.split())
        for key in parents:
            node = node[key]
        if value is None:
            del node[last]
        else:
            node[last] = value
    return list(openapi_breaks(before, document))


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("paths /predict get", None, "GET /predict: removed"),
        ("paths /predict get responses 200", None, "200: removed"),
        ("paths /predict get security", [{"HTTPBearer": []}], "key"),
        ("paths /devices get parameters 0", None, "query:q: removed"),
        ("paths /devices get parameters 0 required", True, "newly required"),
        ("Request properties depth", None, "depth: removed"),
        ("Request required", ["quant"], "quant: newly required"),
        ("Request properties batch anyOf 0 type", "integer", "batch: type changed"),
        ("Request properties batch anyOf 1", None, "batch: type changed"),
        ("Request properties context anyOf 0 maximum", 4096, "narrowed by maximum"),
        ("Request properties engine anyOf 0 enum", ["vllm"], "narrowed by enum"),
        ("Request properties split anyOf 0 enum 0", None, "'none' removed"),
        ("Speed properties ceiling", None, "ceiling: removed"),
        ("Speed required", ["value"], "no longer always present"),
        ("Fit properties verdict enum 0", None, "'fits' removed"),
        ("Fit properties max_batch", {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "type changed"),
        ("Run properties credit type", "integer", "runs[].credit: type changed"),
    ],
)
def test_a_breaking_change_is_found(path, value, words):
    assert words in "\n".join(changed((path, value)))


def test_additions_pass():
    assert not changed(
        ("paths /new", {"get": {"responses": {}}}),
        ("Request properties new", {"type": "string"}),
        ("Request properties context anyOf 0 type", "number"),
        ("Request properties context anyOf 0 maximum", 1e12),
        ("Fit properties new", {"type": "string"}),
        ("Fit properties verdict enum", ["fits", "tight", "offload", "overflow", "no", "new"]),
    )


@pytest.mark.parametrize(
    ("now", "breaks"),
    [
        ({}, True),
        ({"run": "<1>! --json"}, True),
        ({"run": "<1>! --json --port"}, True),
        ({"run": "<1>! --json --port=!"}, True),
        ({"run": "<1>! <2>! --json --port="}, True),
        ({"run": "<1> <2> --json --new= --port=", "new": "<1>!"}, False),
    ],
)
def test_changes_to_commands(now, breaks):
    assert bool(list(command_breaks({"run": "<1>! --json --port="}, now))) == breaks

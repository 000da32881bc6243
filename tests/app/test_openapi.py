"""The OpenAPI document is true: its examples work, and no request breaks it."""

import random
import re
import subprocess
import sys

import jsonschema_rs
import pytest
from servers import serving
from stores import run


@pytest.fixture
def admin(cli):
    return f"Bearer {cli('keys', 'create', 'tests', '--scope', 'admin').out.strip()}"


def examples(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            query = {p["name"]: p["example"] for p in operation.get("parameters", ()) if "example" in p}
            if query:
                yield method, path, {"params": query}
            for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
                if "example" in content:
                    body = {"json" if "json" in media_type else "content": content["example"]}
                    yield method, path, {**body, "headers": {"content-type": media_type}}


def test_every_example_works(admin, client):
    client.headers["authorization"] = admin
    tried, made = set(), None
    for method, path, options in sorted(examples(client.get("/openapi.json").json()), key=lambda e: e[1]):
        if path.endswith("/correct"):  # only a pending run can be corrected
            made = client.post("/submissions", json=run(30)).json()["id"]
        reply = client.request(method, path.format(id=made), **options)
        assert reply.is_success and '{"error"' not in reply.text, (method, path, reply.text)
        made = reply.json()["id"] if reply.status_code == 201 else made
        tried.add(path)
    assert tried >= {"/predict", "/predict/batch", "/check", "/recommend", "/runnable", "/sweep", "/devices"}


def edge_values(schema):
    for choice in schema.get("anyOf", [schema]):
        yield from (choice[key] for key in ("minimum", "maximum") if key in choice)
        yield from choice.get("enum", [True, False] * (choice.get("type") == "boolean"))


@pytest.mark.parametrize("path", ["/predict", "/recommend", "/runnable", "/sweep", "/capacity", "/tune"])
def test_known_names_with_values_at_the_limits_keep_to_the_schema(reader, path):
    """Schemathesis seldom invents a name that resolves, so it stops short of the predictor."""
    document, rng, answered = reader.get("/openapi.json").json(), random.Random(6), 0
    operation = document["paths"][path]["get"]
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    validator = jsonschema_rs.validator_for(schema | {"components": document["components"]})
    example = {p["name"]: p["example"] for p in operation["parameters"] if "example" in p}
    edges = [(p["name"], value) for p in operation["parameters"] for value in edge_values(p["schema"])]
    for _ in range(20):
        reply = reader.get(path, params=example | dict(rng.sample(edges, 2)))
        assert reply.status_code in (200, 422), reply.url
        if reply.is_success:
            validator.validate(reply.json())
            answered += 1
    assert answered >= 3


def test_every_reference_resolves(reader):
    reply = reader.get("/openapi.json")
    names = set(re.findall(r'"\$ref":"([^"]*)"', reply.text))
    assert names and names <= {
        f"#/components/schemas/{name}" for name in reply.json()["components"]["schemas"]
    }


def test_the_docs_page_needs_no_other_host(reader):
    page = reader.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(assets) >= 2 and "://" not in page
    assert all(reader.get(asset).status_code == 200 for asset in assets)


@pytest.mark.slow
def test_schemathesis_finds_no_fault(admin, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving() as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--header", f"Authorization: {admin}", "--checks", checks, "--seed", "6"]
        command += ["--phases", "examples,fuzzing", "--max-examples", "20", "--generation-database", "none"]
        command += ["--suppress-health-check", "all", "--request-timeout", "120", "--no-shrink", "--no-color"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        with server.client() as client:
            operations = sum(map(len, client.get("/openapi.json").json()["paths"].values()))
            assert client.get("/admin/keys", headers={"authorization": admin}).is_success, (
                "the key was revoked"
            )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {operations}" in done.stdout

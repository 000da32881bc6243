import dataclasses
import json
import random
import socket

import pytest
from problems import fields_of, problem_of

from tokcast.app.inputs import MAX_BATCH_ITEMS, MAX_JSON_CONTAINERS, MAX_JSON_VALUES, MAX_NESTING
from tokcast.models.request import Request

ASK = {"model": "llama-2-7b", "quant": "Q4_0", "device": "RTX 4090"}
QUERY = "model=llama-2-7b&device=4090"
JSON = {"content-type": "application/json"}
CONFIG = {
    "model_type": "llama",
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 32000,
    "max_position_embeddings": 8192,
}


def post_text(reader, members, path="/predict"):
    return reader.post(path, content=f'{{"model": "llama-2-7b", "device": "4090", {members}}}', headers=JSON)


def test_gpu_is_another_name_for_device(reader, predictor):
    reply = reader.get("/predict", params={"model": "llama-2-7b", "quant": "Q4_0", "gpu": "RTX 4090"})
    assert reply.json() == predictor.predict(ASK).to_dict()


def test_a_query_takes_a_config_as_json_text(reader):
    by_query = reader.get("/predict", params={"hf_config": json.dumps(CONFIG), "device": "4090"})
    assert by_query.json()["fit"]["kv_cache_gib"] == 16 * 2 * 8 * 64 * 2 * 4096 / 2**30
    assert by_query.json() == reader.post("/predict", json={"hf_config": CONFIG, "device": "4090"}).json()


def test_a_config_may_hold_infinity_as_real_ones_do(reader):
    body = json.dumps({"hf_config": CONFIG | {"time_step_limit": [0.0, float("inf")]}, "device": "4090"})
    assert reader.post("/predict", content=body, headers=JSON).status_code == 200


def test_a_blank_form_field_is_unstated(reader):
    assert reader.get(f"/predict?{QUERY}&quant=&context=").json() == reader.get(f"/predict?{QUERY}").json()


def test_a_byte_order_mark_and_a_missing_content_type_are_accepted(reader):
    assert reader.post("/predict", content=json.dumps(ASK).encode("utf-8-sig")).status_code == 200


@pytest.mark.parametrize(
    ("change", "field", "suggestion"),
    [
        ({"device": "RTX 4091"}, "device", "rtx-4090"),
        ({"model": "zork-prime"}, "model", None),
        ({"quant": "Q4_Z_Z"}, "quant", None),
        ({"contxt": 4096}, "contxt", "context"),
    ],
)
def test_an_unknown_name_or_field_suggests(reader, change, field, suggestion):
    for reply in reader.post("/predict", json=ASK | change), reader.get("/predict", params=ASK | change):
        (error,) = problem_of(reply, 422)["errors"]
        assert error["field"] == field
        assert suggestion is None or suggestion in error["suggestions"]


@pytest.mark.parametrize(
    ("members", "field"),
    [
        ('"bpw": NaN', "bpw"),
        ('"bpw": -Infinity', "bpw"),
        ('"bpw": 1e999', "bpw"),
        ('"context": -1', "context"),
        ('"context": 1.5', "context"),
        ('"context": 99999999999999999999999', "context"),
        pytest.param('"context": ' + "9" * 9000, "context", id="9000 digits"),
        ('"context": true', "context"),
        ('"batch": true', "batch"),
        ('"as_of": false', "as_of"),
        ('"context": 4096, "depth": 5000', "depth"),
        ('"quant": ["Q4_0"]', "quant"),
        ('"quant": "Q4\\u0000"', "quant"),
        ('"quant": "\\ud800"', "body"),
        ('"\\udfff": 1', "body"),
        ('"hf_config": {"model_type": "\\ud800"}', "body"),
        pytest.param(f'"quant": "{"q" * 301}"', "quant", id="long name"),
        ('"hf_config": "config.json"', "hf_config"),
    ],
)
def test_a_bad_value_names_its_field(reader, members, field):
    assert fields_of(post_text(reader, members)) == [field]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("bpw=nan", "bpw"),
        ("context=1e400", "context"),
        ("context=true", "context"),
        ("context=1024&context=2048", "context"),
        ("quant=Q4%00", "quant"),
        ("quant=%ED%A0%80", "query"),
        ("quant=%FF", "query"),
        ("hf_config={", "hf_config"),
        ("hf_config=[]", "hf_config"),
        ("flash_attention=perhaps", "flash_attention"),
        ("nonsense", "nonsense"),
        pytest.param("&".join(f"a{n}=1" for n in range(500)), "query", id="500 fields"),
    ],
)
def test_a_bad_query_names_its_field(reader, query, field):
    assert fields_of(reader.get(f"/predict?{QUERY}&{query}")) == [field]


def test_every_bad_field_is_named_at_once(reader):
    assert fields_of(reader.post("/predict", json=ASK | {"bpw": 0, "depth": -1})) == ["bpw", "depth"]


def test_a_missing_name_is_named(reader):
    assert fields_of(reader.post("/predict", json={"device": "4090"})) == ["model"]
    assert fields_of(reader.get("/predict?model=llama-2-7b")) == ["device"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"null", b'"text"', b"\xff\xfe\xfd", b"{} {}", b"\0" * 8])
@pytest.mark.parametrize("path", ["/predict", "/predict/batch"])
def test_a_body_that_is_no_json_object(reader, path, body):
    assert fields_of(reader.post(path, content=body, headers=JSON)) == ["body"]


def test_nesting_is_limited(reader):
    def nested(levels):
        return post_text(reader, f'"hf_config": {{"a": {"[" * (levels - 2)}{"]" * (levels - 2)}}}')

    assert "nest" not in nested(MAX_NESTING).text
    for levels in (MAX_NESTING + 1, 2_000, 50_000):
        assert "nest" in problem_of(nested(levels), 422)["detail"]


def test_only_the_first_of_many_unknown_fields_are_named(reader):
    unknown = [f"field{number}" for number in range(5_000)]
    assert fields_of(reader.post("/predict", json=ASK | dict.fromkeys(unknown))) == unknown[:8]


@pytest.mark.parametrize(("value", "most"), [("[],", MAX_JSON_CONTAINERS), ("0,", MAX_JSON_VALUES)])
def test_the_number_of_values_is_limited(reader, value, most):
    body = '{"requests": [' + value * most + "0, 0]}"
    assert "values" in problem_of(reader.post("/predict/batch", content=body, headers=JSON), 422)["detail"]


def test_a_form_is_refused_with_the_header_to_send(reader):
    assert "application/json" in problem_of(reader.post("/predict", data=ASK), 415)["detail"]


def test_a_post_does_not_ignore_its_query(reader):
    assert fields_of(reader.post("/predict?context=8192", json=ASK)) == ["query"]


def test_unknown_paths_and_methods(reader):
    problem_of(reader.get("/no/such/path"), 404)
    problem_of(reply := reader.delete("/predict"), 405)
    assert reply.headers["allow"] == "GET, HEAD, POST"
    assert reader.get("/predict/batch").headers["allow"] == "POST"


def test_the_server_opens_no_path_and_no_url(reader, tmp_path):
    (config := tmp_path / "config.json").write_text(json.dumps(CONFIG))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for name in (str(config), f"http://127.0.0.1:{listener.getsockname()[1]}/config.json"):
            assert fields_of(reader.post("/predict", json={"model": name, "device": "4090"})) == ["model"]
            assert fields_of(reader.get("/predict", params={"hf_config": name, "gpu": "4090"})) == [
                "hf_config"
            ]
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_batch_answers_around_its_bad_items(reader, predictor):
    items = [ASK, {"model": "zork-prime", "gpu": "4090"}, 7, ASK | {"bpw": float("nan")}, ASK | {"batch": 2}]
    reply = reader.post("/predict/batch", content=json.dumps({"requests": items}), headers=JSON)
    first, *bad, last = reply.json()["results"]
    assert [first, last] == [predictor.predict(items[0]).to_dict(), predictor.predict(items[-1]).to_dict()]
    assert [item["error"]["errors"][0]["field"] for item in bad] == ["model", "body", "bpw"]
    assert bad[0]["error"] == reader.post("/predict", json=items[1]).json()


def test_the_length_of_a_batch(reader):
    def batch(count):
        return reader.post("/predict/batch", json={"requests": [ASK | {"depth": n} for n in range(count)]})

    assert batch(0).json() == {"results": []}
    depths = [item["resolved"]["depth"] for item in batch(MAX_BATCH_ITEMS).json()["results"]]
    assert depths == list(range(MAX_BATCH_ITEMS))
    assert fields_of(batch(MAX_BATCH_ITEMS + 1)) == ["requests"]


@pytest.mark.parametrize(("body", "field"), [({}, "requests"), ({"requests": {}}, "requests"), ({"": 1}, "")])
def test_a_bad_envelope(reader, body, field):
    assert fields_of(reader.post("/predict/batch", json=body)) == [field]


def test_values_at_the_limits_never_crash(reader, predictor):
    rng, items = random.Random(6), []
    limits = {
        name: [getattr(rule, "ge", None) or getattr(rule, "le", 0) for rule in field.metadata]
        for name, field in Request.model_fields.items()
        if any(hasattr(rule, "ge") for rule in field.metadata)
    }
    for _ in range(MAX_BATCH_ITEMS):
        item = {name: rng.choice(limits[name]) for name in rng.sample(sorted(limits), rng.randint(1, 4))}
        item["model"] = rng.choice(list(predictor.catalogue.models))
        item["device"] = rng.choice(list(predictor.catalogue.devices))
        items.append(item | {"engine": rng.choice(["llama.cpp", "vllm", "ollama", "mlx", None])})
    results = reader.post("/predict/batch", json={"requests": items}).json()["results"]
    speeds = [result["decode_tps"] for result in results if result.get("decode_tps")]
    assert len(speeds) > 100
    assert all(0 < speed["low"] <= speed["value"] <= speed["high"] <= speed["ceiling"] for speed in speeds)


class TestCaching:
    def test_an_unchanged_answer_is_a_304(self, reader):
        first = reader.get("/predict", params=ASK)
        assert first.headers["cache-control"] == "public, max-age=300"
        for held in (first.headers["etag"], f'"other", {first.headers["etag"].removeprefix("W/")}'):
            again = reader.get("/predict", params=ASK, headers={"if-none-match": held})
            assert (again.status_code, again.content, again.headers["etag"]) == (
                304,
                b"",
                first.headers["etag"],
            )

    def test_another_question_is_answered(self, reader):
        held = {"if-none-match": reader.get("/predict", params=ASK).headers["etag"]}
        assert reader.get("/predict", params=ASK | {"depth": 9}, headers=held).status_code == 200

    def test_a_new_snapshot_is_answered(self, client):
        held = {"if-none-match": client.get("/predict", params=ASK).headers["etag"]}
        live = client.app.state.context.live
        live.stop()
        live.snapshot = dataclasses.replace(live.snapshot, tag="newer")
        assert client.get("/predict", params=ASK, headers=held).status_code == 200

    def test_errors_are_not_cached(self, reader):
        reply = reader.get("/predict")
        assert reply.headers["cache-control"] == "no-store" and "etag" not in reply.headers

    def test_head_gives_the_headers(self, reader):
        head, get = reader.head("/predict", params=ASK), reader.get("/predict", params=ASK)
        assert (head.status_code, head.content, head.headers["etag"]) == (200, b"", get.headers["etag"])

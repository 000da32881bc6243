"""A reply, and the reading behind it, stay in proportion to what was asked."""

import json
import tracemalloc

import pytest
from problems import fields_of, problem_of

from tokcast.app import uploads
from tokcast.models import field_values
from tokcast.models.catalogue import hf_fields

CONFIG = {
    **{"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32},
    **{"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256},
}
PADDED = CONFIG | {"notes": "x" * 300_000}
ALL_READ = CONFIG | {"rope_scaling": {"type": "x" * 50_000}}
HEADER = {
    **{"general.architecture": "llama", "llama.block_count": 32, "llama.embedding_length": 4096},
    **{"llama.feed_forward_length": 14336, "llama.attention.head_count": 32, "llama.vocab_size": 128256},
}
DESCRIPTIONS = [("hf_config", CONFIG, PADDED), ("gguf_metadata", HEADER, HEADER | {"tags": ["x"] * 75_000})]
QUESTIONS = {
    "/recommend": {"limit": 1000, "segment": "all"},
    "/sweep": {"device": "RTX 4090", "values": list(range(100))},
    "/capacity": {"device": "H100", "engine": "vllm"},
    "/tune": {"device": "RTX 4060", "context": 32768},
}


def sheet(rows):
    return "quant,gpu,decode tok/s\n" + "".join(f"Q4_K_M,RTX 4090,{140 + n / rows}\n" for n in range(rows))


def check_file(client, rows, **fields):
    form = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
    return client.post("/check/file", files={"file": ("runs.csv", sheet(rows))}, data=form)


def answered(node):
    """Every part of a reply that has a `request` and a `prediction`."""
    if isinstance(node, dict) and node.get("request") and node.get("prediction"):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from answered(child)


def assert_requests_give_their_predictions(client, reply):
    parts = list(answered(reply.json()))
    again = client.post("/predict/batch", json={"requests": [part["request"] for part in parts]})
    assert parts and again.json()["results"] == [part["prediction"] for part in parts]


@pytest.mark.parametrize(("field", "bare", "padded"), DESCRIPTIONS, ids=["config", "header"])
class TestALongDescription:
    def test_is_not_copied_into_a_files_results(self, reader, field, bare, padded):
        short, long = (check_file(reader, 1_000, **{field: given}) for given in (bare, padded))
        assert len(long.content) < 1.01 * len(short.content) < 8_000_000
        result = long.json()["results"][-1]
        assert (result.pop("line"), result.pop("sheet")) == (1_001, None)
        assert reader.post("/check", json=result.pop("measurement")).json() == result

    @pytest.mark.parametrize("path", QUESTIONS)
    def test_is_not_copied_into_the_guides_results(self, reader, path, field, bare, padded):
        short, long = (reader.post(path, json=QUESTIONS[path] | {field: given}) for given in (bare, padded))
        assert len(long.content) < 1.01 * len(short.content)
        assert_requests_give_their_predictions(reader, long)

    def test_is_not_read_again_for_each_row(self, reader, monkeypatch, field, bare, padded):
        readings = []
        for owner, name in ((field_values, "_as_posted"), (hf_fields.Config, "__init__")):
            real = getattr(owner, name)

            def counted(first, value, *rest, real=real):
                if isinstance(value, dict) and value.keys() & {"vocab_size", "llama.vocab_size"}:
                    readings.append(first)
                return real(first, value, *rest)

            monkeypatch.setattr(owner, name, counted)

        def count(rows):
            readings.clear()
            values = {"device": "RTX 4090", "values": list(range(rows))}
            assert check_file(reader, rows, **{field: padded}).is_success
            assert reader.post("/sweep", json=values | {field: padded}).is_success
            return len(readings)

        count(1)
        assert 0 < count(60) == count(2)


class TestADescriptionThatIsAllRead:
    def test_a_file_leaves_it_out_and_says_so(self, reader):
        few, many = (check_file(reader, rows, hf_config=ALL_READ).json() for rows in (20, 21))
        assert few["results"][0]["measurement"]["hf_config"] == ALL_READ
        assert "hf_config" not in many["results"][0]["measurement"]
        assert many["results"][0]["prediction"] == few["results"][0]["prediction"]
        assert ["`hf_config`" in str(body["notices"]) for body in (few, many)] == [False, True]

    @pytest.mark.parametrize("path", ["/recommend", "/sweep"])
    def test_the_guide_has_fewer_requests_and_says_so(self, reader, path):
        short, long = (reader.post(path, json=QUESTIONS[path] | {"hf_config": c}) for c in (CONFIG, ALL_READ))
        assert len(long.content) < len(short.content) + 1.3 * 2**20
        assert any("repeats `hf_config`" in warning for warning in long.json()["warnings"])
        assert_requests_give_their_predictions(reader, long)


@pytest.mark.parametrize("path", ["/predict", "/check", "/recommend", "/sweep", "/capacity"])
@pytest.mark.parametrize(
    "field", ["model", "os", "hf_config", "own_runs", "x" * 300_000], ids=lambda f: f[:9]
)
def test_an_error_does_not_repeat_a_long_value(reader, path, field):
    for value in ("y" * 300_000, {"y" * 300_000: 1}, ["y" * 300_000]):
        reply = reader.post(path, json={field: value, "device": "4090"})
        assert reply.status_code == 422 and len(reply.content) < 4_000


class TestForms:
    def test_a_16_mb_field_is_refused_before_it_is_decoded(self, reader, monkeypatch):
        monkeypatch.setattr(uploads, "_text", lambda data: pytest.fail("It was decoded."))
        head = b'--cut\r\nContent-Disposition: form-data; name="model"\r\n\r\n'
        body = head + "é".encode() * 8_000_000 + b"\r\n--cut--\r\n"
        headers = {"content-type": "multipart/form-data; boundary=cut"}
        tracemalloc.start()
        try:
            reply = reader.post("/check/file", content=body, headers=headers)
            peak_bytes = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert fields_of(reply) == ["model"] and "16,000,000 bytes" in reply.text
        assert peak_bytes < 4 * len(body)

    def test_a_header_may_straddle_the_parsers_chunks(self):
        head = b'\r\n--cut\r\nContent-Disposition: form-data; name="%s"; filename="a:b"\r\n\r\n'
        for size in range(2**16 - 170, 2**16 - 70, 3):
            body = (head % b"a")[2:] + b"x" * size + head % b"file" + b"text\r\n--cut--\r\n"
            first, second = uploads._parts(body, "multipart/form-data; boundary=cut")
            assert (len(first.data), second.data) == (size, b"text")
            assert second.options() == {b"name": b"file", b"filename": b"a:b"}

    def test_a_form_that_is_cut_short_is_not_taken_for_the_whole_file(self, reader):
        body = '--cut\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + sheet(5)
        headers = {"content-type": "multipart/form-data; boundary=cut"}
        assert (
            "ends before"
            in problem_of(reader.post("/check/file", content=body, headers=headers), 400)["detail"]
        )

    def test_too_many_fields_and_a_long_media_type(self, reader):
        assert fields_of(check_file(reader, 1, **{f"f{n}": "1" for n in range(200)})) == ["body"]
        headers = {"content-type": "multipart/form-data; " + "a=b; " * 300}
        problem_of(reader.post("/check/file", content="x", headers=headers), 431)

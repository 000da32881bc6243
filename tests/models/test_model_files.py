import json
import random

import gguf
import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import errors

from tokcast import predict
from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.catalogue.model_files import describe_model
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.request import Request

NAMES = Names(shipped_catalogue())
CONFIG = {
    **{"model_type": "llama", "hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4},
    **{"num_key_value_heads": 2, "intermediate_size": 512, "vocab_size": 3000},
}


def dimensions(layers, hidden, heads, kv_heads, ffn, **more):
    """Keyword names stand for GGUF keys, with a double underscore for a dot."""
    fields = {"block_count": layers, "embedding_length": hidden, "feed_forward_length": ffn}
    fields |= {"attention.head_count": heads, "attention.head_count_kv": kv_heads}
    return fields | {key.replace("__", "."): value for key, value in more.items()}


def write_gguf(path, architecture, fields, vocab=3000, tensors=None, **options):
    writer = gguf.GGUFWriter(path, architecture, **options)
    for key, value in fields.items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"{architecture}.{key}", value)
    writer.add_name("Small Test")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    if tensors:
        writer.add_token_list([f"t{at}" for at in range(vocab)])
    else:
        writer.add_vocab_size(vocab)
    for name, shape in (tensors or {}).items():
        writer.add_tensor(name, np.zeros(shape, np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_small_model(path, **options):
    """Writes CONFIG's model with a tied head, and returns its parameter count."""
    block = {"attn_q": (256, 256), "attn_k": (128, 256), "attn_v": (128, 256), "attn_output": (256, 256)}
    block |= {"ffn_gate": (512, 256), "ffn_up": (512, 256), "ffn_down": (256, 512)}
    tensors = {f"blk.{at}.{name}.weight": shape for at in range(2) for name, shape in block.items()}
    tensors["token_embd.weight"] = (3000, 256)
    write_gguf(path, "llama", dimensions(2, 256, 4, 2, 512), tensors=tensors, **options)
    return sum(rows * columns for rows, columns in tensors.values())


@pytest.mark.parametrize(
    ("file_name", "options", "given", "model", "quant"),
    [
        ("small.gguf", {}, "small.gguf", "small", "F16"),
        ("small-UD-Q4_K_XL.gguf", {}, "small-UD-Q4_K_XL.gguf", "small-UD-Q4_K_XL", "UD-Q4_K_XL"),
        ("small.gguf", {"split_max_tensors": 6}, "small-00002-of-00003.gguf", "small", "F16"),
        ("sha256-0a1b", {}, "sha256-0a1b", "Small Test", "F16"),
    ],
)
def test_gguf_files(tmp_path, file_name, options, given, model, quant):
    params = write_small_model(tmp_path / file_name, **options)
    fields = describe_model(str(tmp_path / given), NAMES)
    assert (fields["model"], fields["quant"], fields["model_bytes"]) == (model, quant, 2 * params)
    assert shape_from_hf_config(Request.parse(fields).hf_config).params_b == params / 1e9


NEMOTRON = "MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME"
HEADERS = {
    "gemma-3-27b": (
        "gemma3",
        dimensions(62, 5376, 32, 16, 21504, attention__key_length=128, attention__sliding_window=1024),
    ),
    "gemma-4-31b": (
        "gemma4",
        dimensions(
            60,
            5376,
            32,
            [16, 16, 16, 16, 16, 4] * 10,
            21504,
            attention__key_length=512,
            attention__value_length=512,
            attention__key_length_swa=256,
            attention__sliding_window=1024,
            attention__sliding_window_pattern=([True] * 5 + [False]) * 10,
        ),
    ),
    "gpt-oss-20b": (
        "gpt-oss",
        dimensions(
            24,
            2880,
            64,
            8,
            2880,
            attention__key_length=64,
            attention__sliding_window=128,
            expert_count=32,
            expert_used_count=4,
        ),
    ),
    "deepseek-v3": (
        "deepseek2",
        dimensions(
            62,
            7168,
            128,
            1,
            18432,
            nextn_predict_layers=1,
            attention__key_length=576,
            attention__value_length=512,
            attention__key_length_mla=192,
            attention__value_length_mla=128,
            attention__kv_lora_rank=512,
            attention__q_lora_rank=1536,
            rope__dimension_count=64,
            expert_count=256,
            expert_used_count=8,
            expert_shared_count=1,
            expert_feed_forward_length=2048,
            leading_dense_block_count=3,
        ),
    ),
    "qwen3.5-27b": (
        "qwen35",
        dimensions(
            64,
            5120,
            24,
            4,
            17408,
            attention__key_length=256,
            ssm__inner_size=6144,
            ssm__state_size=128,
            ssm__conv_kernel=4,
            ssm__time_step_rank=48,
            ssm__group_count=16,
        ),
    ),
    "lfm2-1.2b": (
        "lfm2",
        dimensions(
            16, 2048, 32, [8 * (at in (2, 5, 8, 10, 12, 14)) for at in range(16)], 8192, shortconv__l_cache=3
        ),
    ),
    "falcon-mamba-7b": (
        "mamba",
        dimensions(
            64,
            4096,
            0,
            0,
            0,
            ssm__inner_size=8192,
            ssm__state_size=16,
            ssm__conv_kernel=4,
            ssm__time_step_rank=256,
        ),
    ),
    "nemotron-3-nano-30b-a3b": (
        "nemotron_h_moe",
        dimensions(
            52,
            2688,
            32,
            [2 * (kind == "*") for kind in NEMOTRON],
            [1856 * (kind == "E") for kind in NEMOTRON],
            attention__key_length=128,
            expert_count=128,
            expert_used_count=6,
            expert_feed_forward_length=1856,
            expert_shared_feed_forward_length=3712,
            ssm__inner_size=4096,
            ssm__state_size=128,
            ssm__conv_kernel=4,
            ssm__time_step_rank=64,
            ssm__group_count=8,
        ),
    ),
}


@pytest.mark.parametrize("model_id", HEADERS)
def test_gguf_architectures(tmp_path, model_id):
    row = NAMES.catalogue.models[model_id]
    write_gguf(tmp_path / "m.gguf", *HEADERS[model_id], vocab=row.vocab)
    shape = shape_from_hf_config(describe_model(str(tmp_path / "m.gguf"), NAMES)["hf_config"])
    for key in ("kv_elems_per_token", "swa_kv_elems_per_token", "recurrent_state_elems_per_layer", "layers"):
        assert getattr(shape, key) == getattr(row, key), key
    assert shape.active_params_b == pytest.approx(row.active_params_b, rel=0.04)


def cut_after_header(path):
    path.write_bytes(path.read_bytes()[: gguf.GGUFReader(path).data_offset])


def test_a_header_alone_gives_the_whole_files_answer(tmp_path, cli):
    path = tmp_path / "small.gguf"
    write_small_model(path)
    whole = predict(model=path, device="RTX 4090")
    cut_after_header(path)
    begun = predict(model=path, device="RTX 4090")
    assert (begun.resolved, begun.command) == (whole.resolved, whole.command)
    resolved = json.loads(cli("predict", path, "--device", "RTX 4090", "--json").out)["resolved"]
    assert (resolved["model_bytes"], resolved["quant"]) == (whole.resolved.model_bytes, "F16")
    other = json.loads(cli("predict", path, "--device", "RTX 4090", "--quant", "Q8_0", "--json").out)
    assert other["resolved"]["model_bytes"] < 0.6 * whole.resolved.model_bytes
    assert "as the model" in " ".join(cli("predict", "--gguf-metadata", path, "--device", "4090").err.split())


def test_a_split_download_that_has_only_begun_is_sized_as_a_whole(tmp_path):
    params = write_small_model(tmp_path / "m.gguf", split_max_tensors=8)
    first, second = sorted(tmp_path.iterdir())
    second.write_bytes(second.read_bytes()[:50_000])
    assert predict(model=first, device="RTX 4090").resolved.model_bytes == 2 * params
    second.unlink()
    cut_after_header(first)
    assert 2 * params <= predict(model=first, device="RTX 4090").resolved.model_bytes < 3.5 * params
    first.write_bytes(first.read_bytes()[:2000])
    with pytest.raises(InputError, match="cut short"):
        describe_model(str(first), NAMES)


def test_a_damaged_header_is_an_input_error(tmp_path):
    path, generator = tmp_path / "m.gguf", random.Random(0)
    write_gguf(path, *HEADERS["nemotron-3-nano-30b-a3b"])
    whole, refused = path.read_bytes(), 0
    for _ in range(300):
        damaged = bytearray(
            whole[: generator.choice((len(whole), len(whole), generator.randrange(len(whole))))]
        )
        for at in generator.sample(range(len(damaged)), min(2, len(damaged))):
            damaged[at] = generator.choice((0, 1, 9, 255))
        path.write_bytes(damaged)
        try:
            assert describe_model(str(path), NAMES).keys() & {"hf_config", "gguf_metadata"}
        except InputError as error:
            assert error.problems[0].field == "model"
            refused += 1
    assert refused > 100


def test_a_config_or_its_folder(tmp_path):
    folder = tmp_path / "models--acme--zorb" / "snapshots" / "0a1b"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    for path in (folder, folder / "config.json"):
        assert describe_model(str(path), NAMES) == {"model": "acme/zorb", "hf_config": CONFIG}
    (tmp_path / "awq.json").write_text(json.dumps(CONFIG | {"quantization_config": {"quant_method": "awq"}}))
    assert describe_model(str(tmp_path / "awq.json"), NAMES)["quant"] == "AWQ-4bit"


@pytest.mark.parametrize("content", ["", "[1]", "{", "[" * 100_000, None], ids=range(5))
def test_a_bad_or_missing_config_is_an_input_error(tmp_path, content):
    if content is not None:
        (tmp_path / "config.json").write_text(content)
    with pytest.raises(InputError, match=r"config\.json"):
        describe_model(str(tmp_path / "config.json"), NAMES)


@pytest.fixture
def hub(monkeypatch):
    """Stands in for Hugging Face: `answer` is the downloaded file, or the error to raise."""

    def download(repository, file_name):
        download.calls.append((repository, file_name))
        if isinstance(download.answer, Exception):
            raise download.answer
        return str(download.answer)

    download.calls = []
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return download


@pytest.mark.parametrize(
    "text",
    ["llama-2-7b", "Qwen/Qwen3-8B", "llama3.1:8b", "Foo-13B", "absent/Foo-Q4_0.gguf", "a\0b", "x" * 5000],
)
def test_other_names_pass_through_without_a_download(hub, text):
    assert describe_model(text, NAMES) == {"model": text}
    assert hub.calls == []


def test_an_unknown_repository_is_fetched(hub, tmp_path):
    hub.answer = tmp_path / "config.json"
    hub.answer.write_text(json.dumps(CONFIG))
    fields = describe_model("https://huggingface.co/acme/Zorb-13B", NAMES)
    assert fields == {"model": "acme/Zorb-13B", "hf_config": CONFIG}
    assert hub.calls == [("acme/Zorb-13B", "config.json")]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (errors.GatedRepoError, "HF_TOKEN"),
        (errors.RepositoryNotFoundError, "no public repository"),
        (errors.LocalEntryNotFoundError, "cannot be reached"),
        (errors.EntryNotFoundError, "no config.json"),
        (TimeoutError, "TimeoutError"),
    ],
)
def test_a_failed_download_says_why(hub, kind, cause):
    hub.answer = kind.__new__(kind)  # their constructors differ between releases
    with pytest.raises(UnknownNameError, match=cause):
        describe_model("acme/Zorb-13B", NAMES)

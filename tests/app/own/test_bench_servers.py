"""`tokcast bench --server` against stand-ins on loopback. Their speeds are made up."""

import json
import random
import socket
import time
from contextlib import ExitStack

import pytest
import tiny_models
from model_servers import Reply, events, model_server

from tokcast.app.bench import connection
from tokcast.app.bench.connection import KEY_VARIABLE, Event
from tokcast.app.bench.stream import Usage, from_stream, from_two_replies, usage_of

PLAIN, CHAT, KEY = "/v1/completions", "/v1/chat/completions", "sk-made-up-secret"


@pytest.fixture
def start():
    with ExitStack() as servers:
        yield lambda routes: servers.enter_context(model_server(routes))


def prompt_tokens(body):
    return 2 * len((body.get("prompt") or body["messages"][0]["content"]).split())


def ollama(loaded=None, lengths=(), **changes):
    lengths, tags = iter(lengths), [{"name": "qwen3:8b"}, {"name": "gemma3:4b"}]

    def generate(body):
        read, written = prompt_tokens(body), next(lengths, body["options"]["num_predict"])
        reply = {"model": body["model"], "done": True, "prompt_eval_count": read, "eval_count": written}
        return reply | {"prompt_eval_duration": read * 250_000, "eval_duration": written * 10**7} | changes

    running = {"name": "qwen3:8b", "size": 600, "size_vram": 600, "context_length": 4096} | (loaded or {})
    return {
        "/v1/models": {"data": [{"id": each["name"], "owned_by": "library"} for each in tags]},
        "/api/version": {"version": "0.24.0"},
        "/api/tags": {"models": tags},
        "/api/ps": {"models": [running]},
        "/api/show": {"details": {"quantization_level": "Q4_K_M"}},
        "/api/generate": generate,
    }


def llama_server(path="/models/Qwen3-8B-Q4_K_M.gguf", size=5_020_000_000, cached=0, **timings):
    def complete(body):
        read, written = prompt_tokens(body) - cached, body["max_tokens"]
        times = {
            "prompt_n": read,
            "prompt_ms": read / 4,
            "predicted_n": written,
            "predicted_ms": written * 10,
        }
        usage = {"prompt_tokens": read + cached, "completion_tokens": written}
        return events(
            {"choices": [{"text": "a"}]}, {"usage": usage, "timings": times | timings | {"cache_n": cached}}
        )

    entry = {"id": "alias", "owned_by": "llamacpp", "meta": {"size": size, "n_params": 8_190_000_000}}
    props = {"model_path": path, "default_generation_settings": {"n_ctx": 8192}}
    return {"/v1/models": {"data": [entry]}, "/props": props, PLAIN: complete}


def untimed(owner="vllm", route=PLAIN, counts=lambda body: True):
    """It makes a token every 10 ms, after 20 ms for the prompt."""

    def tokens(body):
        time.sleep(0.02)
        for _ in range(body["max_tokens"]):
            yield events({"choices": [{"delta": {"reasoning_content": "a"}}]})[0]
            time.sleep(0.01)
        yield from events(last(body))

    def last(body):
        usage = {"prompt_tokens": prompt_tokens(body), "completion_tokens": body["max_tokens"]}
        return {"choices": [{"finish_reason": "length"}], "usage": usage if counts(body) else None}

    def complete(body):
        return tokens(body) if body.get("stream") else [list(tokens(body)), last(body)][1]

    entry = {"id": "served", "owned_by": owner, "root": "Qwen/Qwen3-8B"}
    return {"/v1/models": {"data": [entry]}, "/version": {"version": "0.11.0"}, route: complete}


def test_ollama_is_warmed_up_and_then_given_cold_prompts_of_the_right_length(start, ask):
    server = start(ollama())
    run = ask("bench", "--server", server.address)["measurement"]
    assert run["measured"] == {"decode_tps": 100, "prefill_tps": 4000}
    assert (run["model"], run["engine"], run["gpu_layers"], run["prompt_tokens"]) == (
        "qwen3:8b",
        "ollama",
        -1,
        512,
    )
    asked = server.bodies("/api/generate")
    assert [body["options"] for body in asked] == [
        {"num_predict": tokens} for tokens in (8, 8, 128, 128, 128)
    ]
    assert len({body["prompt"][:8] for body in asked}) == len(asked)
    assert ask("predict", "qwen3-8b", "--engine", "ollama")["decode_tps"]["value"] == pytest.approx(
        100, rel=0.05
    )


def test_ollama_gets_the_stated_settings_and_room_for_a_long_prompt(start, ask):
    server = start(ollama())
    ask(
        "bench",
        "gemma-3-4b",
        "--server",
        f"http://{server.address}/v1/",
        "--prompt-tokens",
        8000,
        "--threads",
        2,
    )
    last = server.bodies("/api/generate")[-1]
    assert last["model"] == "gemma3:4b"
    assert last["options"] == {"num_ctx": 9216, "num_thread": 2, "num_predict": 128}


def test_where_ollama_put_the_model_is_part_of_the_run(start, ask):
    answer = ask("bench", "--server", start(ollama({"size_vram": 0}, eval_duration=128 * 10**8)).address)
    assert answer["measurement"]["backend"] == "cpu" and "Ollama ran on the CPU alone" in " ".join(
        answer["notes"]
    )
    routes = ollama({"size_vram": 300}, eval_duration=64 * 10**8)
    assert ask("bench", "--server", start(routes).address)["saved"] is None
    routes["/api/show"]["model_info"] = {"general.architecture": "qwen3", "qwen3.block_count": 36}
    answer = ask("bench", "--server", start(routes).address)
    assert answer["measurement"]["gpu_layers"] == 18 and answer["saved"]


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("llama3:70b", {}, 'lists no model "llama3:70b", and tokcast downloads none. Did you mean: qwen3:8b'),
        (None, {"/api/ps": {"models": []}}, "has 2 models. Name one."),
        ("qwen3:8b", {"/api/show": {"remote_host": "elsewhere"}}, "runs in Ollama's cloud"),
    ],
)
def test_only_a_model_that_ollama_holds_is_asked_for(start, say, model, changes, message):
    server = start(ollama() | changes)
    status, said = say("bench", *filter(None, [model]), "--server", server.address)
    assert status == 2 and message in said and server.bodies("/api/generate") == []


def test_a_reply_that_stops_early_is_asked_for_again(start, ask, say):
    answer = ask("bench", "--server", start(ollama(lengths=[8, 8, 1, 40, 0, 50, 3, 45])).address)
    assert answer["measurement"]["output_tokens"] == 45 and "stopped early" in answer["notes"][0]
    status, said = say("bench", "--server", start(ollama(lengths=[3] * 20)).address)
    assert status == 2 and "stopped after at most 3 tokens each time" in said


def test_llama_server_is_judged_by_its_own_timings_and_file(start, ask):
    server = start(llama_server(draft_n=100, draft_n_accepted=60))
    run = ask("bench", "--server", server.address, "--kv-type", "q8_0")["measurement"]
    assert run["measured"] == {"decode_tps": 100, "prefill_tps": 4000}
    wanted = {"model": "Qwen3-8B-Q4_K_M.gguf", "engine": "llama.cpp", "context": 8192, "depth": 0}
    assert run.items() >= (wanted | {"kv_type": "q8_0", "acceptance_rate": 0.6}).items()
    assert server.bodies(PLAIN)[-1].items() >= {("cache_prompt", False), ("ignore_eos", True)}


def test_the_servers_file_is_read_only_if_it_is_the_one_here(start, ask, tmp_path):
    def described(*more, **server):
        run = ask("bench", "--server", start(llama_server(**server)).address, *more)["measurement"]
        return run["model"], "hf_config" in run, run.get("params_b")

    tiny_models.grouped_query(path := tmp_path / "unheard-of.gguf")
    assert described(path=str(path), size=3_281_408) == ("unheard-of", True, None)
    assert described(path=str(path)) == ("alias", False, 8.19)
    assert described("--model", "qwen3-8b", path=str(path)) == ("qwen3-8b", False, None)
    assert described("--model", path) == ("unheard-of", True, None)


@pytest.mark.parametrize(("cached", "figures"), [(3, {"decode_tps", "prefill_tps"}), (100, {"decode_tps"})])
def test_prefill_is_left_out_if_much_of_the_prompt_was_cached(start, ask, cached, figures):
    assert ask("bench", "--server", start(llama_server(cached=cached)).address)["metrics"].keys() == figures


@pytest.mark.parametrize(
    "routes",
    [untimed(), untimed(route=CHAT), untimed(counts=lambda body: not body.get("stream"))],
    ids=["plain", "chat only", "no usage in a stream"],
)
def test_a_server_without_timings_is_timed_by_the_clock(start, ask, routes):
    run = ask("bench", "--server", start(routes).address, "--output-tokens", 24, "--repeats", 1)[
        "measurement"
    ]
    assert run["measured"].keys() == {"decode_tps", "ttft_ms"}
    wanted = {"model": "Qwen/Qwen3-8B", "engine": "vllm", "engine_version": "0.11.0", "output_tokens": 24}
    assert run.items() >= wanted.items()


def test_a_server_that_does_not_say_what_it_is_gets_plain_requests_and_needs_an_engine(start, ask):
    server, short = (
        start(untimed("someone")),
        ("--output-tokens", 16, "--repeats", 1, "--quant", "Q4_K_M", "--prompt-tokens", 32),
    )
    answer = ask("bench", "--server", server.address, *short)
    assert answer["saved"] is None and "give `engine`" in answer["notes"][-1]
    assert server.bodies(PLAIN)[-1].keys() == {"model", "prompt", "max_tokens", "stream", "stream_options"}
    assert ask("bench", "--server", server.address, *short, "--engine", "lmstudio")["saved"]


def test_lm_studio_gives_its_quant_and_its_own_speed(start, ask):
    usage = {"prompt_tokens": 512, "completion_tokens": 128}
    routes = {
        "/v1/models": {
            "data": [{"id": name, "owned_by": "organization_owner"} for name in ("qwen3-8b", "embed")]
        },
        "/api/v0/models/qwen3-8b": {"quantization": "Q6_K", "loaded_context_length": 8192},
        PLAIN: {"usage": usage, "stats": {"tokens_per_second": 90, "time_to_first_token": 0.2}},
    }
    run = ask("bench", "--server", start(routes).address)["measurement"]
    assert run.items() >= {"engine": "lmstudio", "quant": "Q6_K", "context": 8192}.items()
    assert run["measured"] == {"decode_tps": 90, "ttft_ms": 200}


def test_a_server_on_another_host_is_not_this_machine_unless_told(start, ask, stored, monkeypatch):
    connected = connection.Connection._connected

    def as_if_elsewhere(self):
        link, self.is_local = connected(self), False
        return link

    monkeypatch.setattr(connection.Connection, "_connected", as_if_elsewhere)
    words = ("bench", "--server", start(ollama()).address)
    answer = ask(*words)
    assert answer["verdict"] == "unverifiable" and answer["metrics"]["decode_tps"]["measured"] == 100
    assert "on another host" in answer["notes"][-1]
    answer = ask(*words, "--device", "RTX 4090")
    assert answer["standing"] and "cpu" not in answer["measurement"] and stored() == {}
    assert ask(*words, "--mine")["saved"]


def test_neither_a_proxy_nor_a_redirect_takes_a_request_elsewhere(start, ask, say, monkeypatch):
    other = start(ollama())
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", "OLLAMA_HOST", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, f"http://{other.address}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert ask("bench", "--server", start(ollama()).address)["saved"]
    moved = Reply([], 307, [("Location", f"http://{other.address}/api/generate")])
    status, said = say("bench", "--server", start(ollama() | {"/api/generate": moved}).address)
    assert status == 2 and "redirects to" in said
    assert say("bench")[0] == 2 and other.asked == []


def test_a_key_is_sent_and_never_shown_or_stored(start, say, stored, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-service")
    locked = start({"/v1/models": Reply({}, 401)})
    assert f"wants a key: put it in {KEY_VARIABLE}" in say("bench", "--server", locked.address)[1]
    assert "Authorization" not in locked.asked[0].headers
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    server, echo = start(ollama()), start({"/v1/models": Reply({"error": f"No quota for {KEY}"}, 429)})
    outputs = [say("bench", "--server", each.address)[1] for each in (server, locked, echo)]
    outputs.append(say("bench", "--server", f"http://me:{KEY}@{server.address}")[1])
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\n{KEY}")
    outputs.append(say("bench", "--server", server.address)[1])
    assert {each.headers["Authorization"] for each in server.asked} == {f"Bearer {KEY}"}
    assert "refuses the key" in outputs[1] and "No quota for ***" in outputs[2]
    assert len(stored()) == 1 and KEY not in f"{outputs}{stored()}"


def endless(_):
    while True:
        yield b": still here\n\n"
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply({"error": {"message": "Loading model"}}, 503), 'with status 503: "Loading model"'),
        (Reply({"error": {"message": "The prompt is too long"}}, 400), "The prompt is too long"),
        (Reply([b"<html>Hello</html>"]), "did not answer /v1/completions with a JSON object"),
        (Reply(events({"choices": [{"text": "a"}]})[:1]), "broke off its reply"),
        (Reply([b"{"], 200, [("Content-Length", "99")]), "broke off its reply"),
        (
            Reply(events({"choices": []}, {"error": {"message": "Out of \x1b[2Jmemory"}})),
            r"Out of \x1b[2Jmemory",
        ),
        (untimed(counts=lambda body: False)[PLAIN], "gives no `usage`"),
        (endless, "did not finish a step in 3 s"),
    ],
    ids=range(8),
)
def test_a_failing_server_is_one_clear_error_and_saves_nothing(start, cli, stored, reply, message):
    status, out, err = cli("bench", "--server", start(untimed() | {PLAIN: reply}).address, "--timeout", 3)
    assert (status, out, stored()) == (2, "", {}) and message in err.splitlines()[-1]


def test_a_closed_port_and_another_kind_of_server(start, say):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        assert "cannot be reached" in say("bench", "--server", f"127.0.0.1:{held.getsockname()[1]}")[1]
    assert "If it is an OpenAI-compatible server" in say("bench", "--server", start({}).address)[1]


@pytest.mark.parametrize(
    "address", ["", "11434", ":11434", "ftp://", "http://", "[::1", "127.0.0.1:port", "a b"]
)
def test_what_is_no_address_is_refused_before_any_connection(say, monkeypatch, address):
    monkeypatch.setattr(connection.Connection, "_connected", lambda _: pytest.fail("It connected."))
    status, said = say("bench", "--server", address)
    assert status == 2 and "--server takes an HTTP address" in said


def test_no_odd_reply_is_a_crash(start, cli):
    draw, values = (
        random.Random(0),
        [None, -1, 0, 1e300, 10**30, "", "x" * 400, "\ud800", "\0", [], [1], {}, True],
    )

    def spoiled(body):
        if isinstance(body, list) and body and isinstance(body[0], bytes):
            return events(*(spoiled(json.loads(line[5:])) for line in body[:-1]))
        if isinstance(body, dict):
            return {
                key: draw.choice(values) if draw.random() < 0.05 else spoiled(v) for key, v in body.items()
            }
        return [spoiled(item) for item in body] if isinstance(body, list) else body

    server, statuses = start({}), set()
    for make in [ollama, llama_server] * 40:
        server.routes = {
            path: lambda body, reply=reply: spoiled(reply(body) if callable(reply) else reply)
            for path, reply in make().items()
        }
        statuses.add(cli("bench", "--server", server.address, "--repeats", 1).status)
    assert statuses == {0, 2}


def stream(tps=50, first_s=0.3, tokens=128, hidden=0, burst=1, per_piece=1, name="content"):
    """What arrives from a server that makes its first token at `first_s`."""
    made = [first_s + index / tps for index in range(tokens)][hidden:][per_piece - 1 :: per_piece]
    sent = [
        made[min(index // burst * burst + burst, len(made)) - 1] + index % burst * 1e-5
        for index in range(len(made))
    ]
    role = Event(0.001, {"choices": [{"delta": {"role": "assistant", "content": ""}}]})
    return [role, *(Event(at_s, {"choices": [{"delta": {name: "a"}}]}) for at_s in sent)]


@pytest.mark.parametrize(
    "way", [{}, {"name": "reasoning_content"}, {"name": "reasoning"}, {"hidden": 80}, {"burst": 16}]
)
def test_a_stream_gives_the_speeds_at_which_it_was_made(way):
    draw = random.Random(0)
    for _ in range(50):
        tps, first_s = 10 ** draw.uniform(0, 2.7), 10 ** draw.uniform(-1.5, 2)
        reasoning = way.get("hidden", 128 * ("name" in way))
        timing = from_stream(stream(tps, first_s, **way), Usage(512, 0, 128, reasoning))
        assert timing == pytest.approx((first_s, tps), rel=0.01)


@pytest.mark.parametrize(
    "way", [{"burst": 128}, {"burst": 64}, {"hidden": 80}, {"per_piece": 3}, {"hidden": 128}]
)
def test_a_stream_that_hides_when_its_tokens_were_made_is_not_trusted(way):
    assert from_stream(stream(**way), Usage(512, 0, 128, 0)) is None


def test_two_replies_give_the_speeds_unless_they_took_as_long():
    assert from_two_replies(0.3, 0.3 + 127 / 50, 128) == pytest.approx((0.3, 50))
    assert from_two_replies(30, 30.5, 128) is None


def test_reasoning_that_only_the_total_counts_is_output():
    usage = {"prompt_tokens": 500, "completion_tokens": 28, "total_tokens": 628}
    assert usage_of([Event(1, {"usage": usage}), Event(2, {"usage": None})]).output == 128

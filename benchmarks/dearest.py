"""The dearest requests that we know for each route that needs no key, within the default limits."""

import io
import random
import zipfile
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

import orjson
from starlette.routing import Mount, Route

from benchmarks.processes import Call
from tokcast.app.inputs import MAX_BATCH_ITEMS
from tokcast.app.main import create_app, routers
from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.guide.shapes import MAX_BUDGETS, MAX_LISTED
from tokcast.models.guide.traffic.machines import MOST_COMPARED
from tokcast.models.request import MAX_OWN_RUNS
from tokcast.training.readers import MAX_ROWS

Json = dict[str, Any]
Send = Callable[[str, Json], Call]
Calls = Iterator[tuple[str, Call]]  # each with a few words that say what it is

_UPLOAD_BYTES = 16_000_000
_RIG = "64x gtx-750-ti + 64x gtx-950"  # the most cards, unequal, and so small that every layer is searched
_MODELS = ("llama-3.3-70b", "qwen3-30b-a3b", "gpt-oss-120b", "gemma-3-27b")
_CONFIG = {
    **{"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32},
    **{"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256},
}
_TUNED = {"context": 131_072, "prompt_tokens": 100_000, "batch": 4}  # so that every setting can matter
_SHEET = "model,quant,gpu,decode tok/s\n"


def keyless_routes() -> set[str]:
    """As `GET /predict`, from the app itself."""
    app = create_app()
    paths = app.openapi()["paths"]
    routes = [*app.routes, *(route for router in routers() for route in router.routes)]
    found = {f"GET {route.path}" for route in routes if isinstance(route, Mount)}
    for route in (each for each in routes if isinstance(each, Route)):
        for method in (route.methods or set()) - {"HEAD"}:
            if "security" not in paths.get(route.path_format, {}).get(method.lower(), {}):
                found.add(f"{method} {route.path_format}")
    return found


def _get(path: str, fields: Json) -> Call:
    texts = {name: orjson.dumps(v) if isinstance(v, dict | list) else v for name, v in fields.items()}
    return Call(f"{path}?{urlencode(texts)}")


def _post(path: str, fields: object) -> Call:
    return Call(path, orjson.dumps(fields))


def _form(file: bytes, **fields: object) -> Call:
    parts = {name: v.encode() if isinstance(v, str) else orjson.dumps(v) for name, v in fields.items()}
    head = b'--cut\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
    body = b"".join(head % (name.encode(), data) for name, data in (parts | {"file": file}).items())
    return Call("/check/file", body + b"--cut--\r\n", media_type="multipart/form-data; boundary=cut")


def _file(data: str | bytes) -> Call:
    return Call("/check/file", data.encode() if isinstance(data, str) else data, media_type="text/plain")


def _padded_config(size_bytes: int) -> Json:
    return _CONFIG | {"notes": [f"{n:097}" for n in range(size_bytes // 100)]}


def _deep_config() -> Json:
    """The most layers, each with its own dimensions, so that none of it can be left out."""
    blocks = [{"attention": {}, "ffn": {"intermediate_size": 1024 + n}} for n in range(1024)]
    return _CONFIG | {"block_configs": blocks}


def _own_runs(seed: int = 0) -> list[Json]:
    return [
        {
            "model": _MODELS[n % 4],
            "depth": 97 * n + seed,
            "measured": {"decode_tps": 1 + n, "prefill_tps": 90},
        }
        for n in range(MAX_OWN_RUNS)
    ]


def _gibberish(seed: int) -> str:
    """A name of the greatest length, which nearly matches many."""
    words = "qwen3 llama gemma rtx 4090 3060 ti m4 max 70b 8b instruct q4 k xeon ryzen 64gb ddr5 pro"
    return " ".join(random.Random(seed).choices(words.split(), k=80))[:300]


def _run(n: int) -> Json:
    """Odd in every figure, so that every cause is tried."""
    measured = {"decode_tps": (0.01, 900)[n % 2], "prefill_tps": 3, "ttft_ms": 2, "peak_vram_gib": 1}
    return {"model": _MODELS[n % 4], "device": _RIG, "depth": n, "measured": measured}


def _sheet(rows: int, device: str = "RTX 4090", decode_tps: float = 140) -> str:
    return _SHEET + "".join(f"llama-3.1-8b,Q4_K_M,{device},{decode_tps + n / rows}\n" for n in range(rows))


def _workbook(rows: str) -> bytes:
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    rels = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">%s</Relationships>'
    link = f'<Relationship Id="a" Type="{links}/%s" Target="%s"/>'
    files = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": rels % (link % ("officeDocument", "xl/workbook.xml")),
        "xl/_rels/workbook.xml.rels": rels % (link % ("worksheet", "worksheets/sheet1.xml")),
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{links}"><sheets>'
        '<sheet name="runs" sheetId="1" r:id="a"/></sheets></workbook>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{main}"><sheetData>{rows}</sheetData></worksheet>',
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def _single(send: Send, path: str, **more: object) -> Calls:
    ask = {"model": _MODELS[0], "device": _RIG} | more
    yield "128 cards and 20 own runs", send(path, ask | {"own_runs": _own_runs()})
    yield "names of 300 characters", send(path, ask | {"model": _gibberish(0), "device": _gibberish(1)})
    runs = [run | {"cpu": _gibberish(n)} for n, run in enumerate(_own_runs())]
    yield "own runs with such names", send(path, ask | {"own_runs": runs})
    if send is _post:
        yield "a 1 MB config", send(path, ask | {"hf_config": _padded_config(1_000_000)})
        yield "1,024 unlike layers", send(path, ask | {"hf_config": _deep_config()})
        yield (
            "80,000 unknown fields",
            send(path, ask | {"measured": dict.fromkeys(map(str, range(80_000)), 1)}),
        )


def _batch(path: str, item: Callable[[int], Json]) -> Calls:
    def many(change: Callable[[int], Json], count: int = MAX_BATCH_ITEMS) -> Call:
        return _post(path, {"requests": [item(n) | change(n) for n in range(count)]})

    yield "128 cards in each", many(lambda n: {})
    yield "20 own runs in each", many(lambda n: {"device": "RTX 4090", "own_runs": _own_runs(n % 200)})
    yield "unknown names", many(lambda n: {"model": _gibberish(n), "device": _gibberish(-n)})
    yield "a 16 MB config", many(lambda n: {"hf_config": _padded_config(_UPLOAD_BYTES)}, 1)
    yield "a 16 MB `os`", many(lambda n: {"os": "a " * (_UPLOAD_BYTES // 2)}, 1)


def _files() -> Calls:
    rows = _sheet(MAX_ROWS).encode()
    yield "10,000 runs", _file(rows)
    yield "10,000 odd runs on 128 cards", _file(_sheet(MAX_ROWS, _RIG, 900))
    yield "10,000 runs and 20 own runs", _form(rows, own_runs=_own_runs(), device="RTX 4090")
    yield "10,000 runs and a 15 MB config", _form(rows, hf_config=_padded_config(15_000_000))
    yield "10,000 runs and 1,024 unlike layers", _form(rows, hf_config=_deep_config())
    long = {"engine": "e" * 300, "engine_version": "v" * 300, "model_path": "'" * 300}
    yield "10,000 runs and long names", _form(rows, **long)
    yield "a 16 MB field", _form(_sheet(1).encode(), model="é" * (_UPLOAD_BYTES // 2))
    yield "a form of near-boundaries", _form(b"\r\n--cu" * (_UPLOAD_BYTES // 6))
    yield "500,000 lines with a speed", _file(_sheet(1) + "\n" + "it ran at 45 tok/s\n" * 499_000)
    yield "one line of 16 MB", _file("1 tok/s, " * (_UPLOAD_BYTES // 9))
    yield "8 million cells", _file(_SHEET + ("1," * 800 + "\n") * 9_900)
    yield "16 MB of JSON objects", _file(('{"a":[' + "{}," * 500 + "{}]}\n") * 9_900)
    yield "one JSON list of 5 million", _file('{"a":[' + "{}," * (_UPLOAD_BYTES // 3) + "{}]}")
    yield "nearly a million JSON objects", _file('{"a":[' + '{"b":1.5,"c":2},' * 990_000 + "{}]}")
    yield "16 MB of words", _file("llama 8b rtx 4090 | a, b; c\t" * 500_000)
    wide = _SHEET.replace("\n", "," + "x" * 100_000 + "\n")
    yield "a 100 kB header over 10,000 runs", _file(wide + rows.decode().partition("\n")[2])
    results = [{"model": "llama-3.1-8b", "provider": "ollama", "avgTps": 99}] * 9_000
    shared = {"hardware": {"hardwareName": "RTX 4090", "notes": "x" * 8_000_000}, "results": results}
    yield "8 MB of context for 9,000 runs", _file(orjson.dumps({"schemaVersion": 1, **shared}))
    unknown = dict.fromkeys(map(str, range(400_000)), 1)
    yield "a run with 400,000 unknown figures", _file(orjson.dumps(_run(0) | {"measured": unknown}))
    corners = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    yield "a workbook with two far corners", _file(_workbook(corners))
    yield "a workbook that unpacks to 150 MB", _file(_workbook("<row><c><v>1</v></c></row>" * 6_000_000))


def _cards() -> list[str]:
    return [device.id for device in shipped_catalogue().devices.values() if device.kind == "discrete"]


def _every_price() -> str:
    return ";".join(f"{card}={n + 100}" for n, card in enumerate(_cards()[:500]))


def _long_names() -> str:
    return ";".join(f"{card}, {_gibberish(n)[:40]}" for n, card in enumerate(_cards()[:MAX_LISTED]))


def _exports(send: Send, path: str, fields: Json, *formats: str) -> Calls:
    """One route function serves both methods, so `GET` stands for them."""
    for name in formats if send is _get else ():
        yield f"the longest answer as {name}", _get(path, fields | {"format": name})


def _recommend(send: Send) -> Calls:
    ask = {"model": _MODELS[1], "segment": "all", "twins": "true", "limit": 1000, "other_limit": 100}
    prices = _every_price()
    yield "every device, priced", send("/recommend", ask | {"prices": prices, "split": "row"})
    yield from _exports(send, "/recommend", ask | {"prices": prices}, "markdown", "csv", "svg")
    narrow = {"budget": 1, "min_prefill_tps": 1, "max_power_w": 1, "condition": "new", "context": 32768}
    yield (
        "128 of each, and no match",
        send("/recommend", ask | narrow | {"prices": prices, "device_count": 128}),
    )
    yield "128 of each", send("/recommend", ask | {"prices": prices, "device_count": 128})
    yield "100 devices with long names", send("/recommend", ask | {"devices": _long_names()})
    if send is _post:
        tuned = ask | _TUNED | {"prices": prices, "model": _MODELS[2]}
        yield "every device tuned, against an own machine", send("/recommend", tuned | {"own": "2x RTX 3060"})
        yield "an own machine of 128 cards", send("/recommend", _TUNED | {"model": _MODELS[2], "own": _RIG})
        yield "a 1 MB config", send("/recommend", ask | {"hf_config": _padded_config(1_000_000)})
        yield "1,024 unlike layers", send("/recommend", ask | {"hf_config": _deep_config()})


def _tiers(send: Send) -> Calls:
    ask = {"budgets": ",".join(str(200 * 2**n) for n in range(MAX_BUDGETS)), "segment": "all"}
    yield from _exports(send, "/tiers", ask, "svg")
    if send is _get:
        yield "a list of commas", send("/tiers", {"budgets": "1," * 7_000})
        return
    yield "the most budgets", send("/tiers", ask)
    unreachable = _TUNED | {"prices": _every_price(), "min_prefill_tps": 1e8, "min_decode_tps": 0}
    yield "every device tuned, and no match", send("/tiers", ask | unreachable)
    yield "100 devices with long names", send("/tiers", ask | {"devices": _long_names()})


def _capacity(send: Send) -> Calls:
    yield from _single(send, "/capacity", min_decode_tps=0.01, context=256)
    ask = {"model": "qwen3-0.6b", "min_decode_tps": 0.01, "request_rate": 1e6, "max_sequences": 65_536}
    yield from _exports(send, "/capacity", ask | {"devices": "rentable"}, "svg")
    if send is _post:
        in_gguf = {"model": _MODELS[1], "quant": "Q4_K_M", "max_sequences": 256, "devices": "rentable"}
        yield "a rate on every rental, with llama.cpp", send("/capacity", ask | in_gguf)
        on_rig = {"device": _RIG, "own_runs": _own_runs(), "max_ttft_ms": 1e9}
        yield "a rate on 128 cards with 20 own runs", send("/capacity", ask | on_rig)
        ask["devices"] = [f"{1 + n // 2}x {('H200', 'MI300X')[n % 2]}" for n in range(MOST_COMPARED)]
        yield "a rate on the most machines", send("/capacity", ask)
        yield "the same, with 1,024 unlike layers", send("/capacity", ask | {"hf_config": _deep_config()})


def _sweep(send: Send) -> Calls:
    yield from _single(send, "/sweep", values=",".join(map(str, range(MAX_LISTED))))
    names = ";".join(map(_gibberish, range(MAX_LISTED)))[:29_000]
    curve = {"model": _MODELS[0], "over": "device", "values": ";".join(_cards()[:MAX_LISTED])}
    yield from _exports(send, "/sweep", curve, "svg")
    yield "100 unknown devices", send("/sweep", {"model": _MODELS[0], "over": "device", "values": names})


def _tune(send: Send) -> Calls:
    yield from _single(send, "/tune", lowest_quant="IQ1_S", lowest_kv_type="q5_0", prompt_tokens=16_384)
    ask = {"model": "qwen3.6-27b", "device": "128x RX 6500 XT", "context": 262_144, "prompt_tokens": 16_384}
    ask |= {"batch": 64, "lowest_quant": "IQ1_S", "lowest_kv_type": "q5_0"}
    runs = [run | {"backend": "rocm"} for run in _own_runs()]
    yield "every setting open, on 128 cards", send("/tune", ask | {"own_runs": runs})


def _runnable(send: Send) -> Calls:
    every = {"device": "128x H200", "engine": "llama.cpp"}
    yield "128 cards and 20 own runs", send("/runnable", {"device": _RIG, "own_runs": _own_runs()})
    if send is _get:
        yield "128 cards", send("/runnable", {"device": _RIG, "limit": 10_000})
        yield "every model", send("/runnable", every)
    yield from _exports(send, "/runnable", every, "csv")


def _detect() -> Calls:
    def paste(text: str) -> Call:
        return Call("/detect", text.encode()[:1_000_000], media_type="text/plain")

    cards = "".join(f"NVIDIA {_gibberish(n)[:90]}, 8192 MiB\n" for n in range(128))
    yield "128 unlike cards", paste(f"name, memory.total [MiB]\n{cards}")
    yield "a million lines", paste("x" + "\n" * 1_000_000)
    yield "one line of 1 MB", paste("NVIDIA GeForce RTX 4090 | 24564MiB " * 30_000)
    yield "19,000 keys", paste("".join(f"Name: {n}\n" for n in range(19_000)))
    yield "19,000 lists of one card", paste("index, name\n" + "0, Tesla T4\n" * 19_000)
    slips = "2x RTX 4090 Tii Supr laptpo + dual 3090 16GB 32GB 64GB Mxa M4 ryzen 7950 ddr5"
    yield "31 names with slips", paste("".join(f"GPU {n}: NVIDIA {n} {slips}\n" for n in range(31)))


def _search(path: str) -> Calls:
    yield "1,000 entries", _get(path, {"limit": 1000})
    yield "a name of 300 characters", _get(path, {"q": _gibberish(1), "limit": 1000})
    yield (
        "a machine, and the start of a name",
        _get(path, {"q": "Ryzen 7950X 64GB 8GB 4GB, 2x r", "limit": 1000}),
    )


def _fixed(path: str) -> Calls:
    yield "", Call(path)


def dearest_calls() -> dict[str, Calls]:
    """By route. Each call is built only when it is its turn."""
    fixed = ("/", "/embed", "/widget.js", "/accuracy", "/healthz", "/readyz", "/metrics", "/openapi.json")
    return {
        "GET /predict": _single(_get, "/predict"),
        "POST /predict": _single(_post, "/predict"),
        "GET /badge.svg": _single(_get, "/badge.svg"),
        "POST /check": _single(_post, "/check", measured=_run(0)["measured"]),
        "POST /predict/batch": _batch(
            "/predict/batch", lambda n: {k: v for k, v in _run(n).items() if k != "measured"}
        ),
        "POST /check/batch": _batch("/check/batch", _run),
        "POST /check/file": _files(),
        "POST /detect": _detect(),
        "GET /recommend": _recommend(_get),
        "POST /recommend": _recommend(_post),
        "GET /tune": _tune(_get),
        "POST /tune": _tune(_post),
        "GET /runnable": _runnable(_get),
        "POST /runnable": _runnable(_post),
        "GET /tiers": _tiers(_get),
        "POST /tiers": _tiers(_post),
        "GET /sweep": _sweep(_get),
        "POST /sweep": _sweep(_post),
        "GET /capacity": _capacity(_get),
        "POST /capacity": _capacity(_post),
        **{f"GET {path}": _search(path) for path in ("/devices", "/models", "/quants")},
        **{f"GET {path}": _fixed(path) for path in (*fixed, "/docs", "/docs/oauth2-redirect")},
        "GET /docs/assets": _fixed("/docs/assets/swagger-ui-bundle.js"),
        "GET /static/{version}/{name}": _fixed("/static/0/page/main.js"),
    }

import json

import pytest

from tokcast.app.saved_runs import runs_folder


@pytest.fixture(autouse=True)
def machine(this_machine, tmp_path, monkeypatch):
    """An idle PC with one card and no models, whose home and current folder are empty. It can be changed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("psutil.cpu_percent", lambda interval: 0.0)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    for name in ("LLAMA_CACHE", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)

    def become(*cards, cpu="AMD Ryzen 9 7950X 16-Core Processor"):
        host = f"Architecture: x86_64\nCPU(s): 32\nModel name: {cpu}\n\nMemTotal: 65000000 kB\n"
        this_machine("".join(f"NVIDIA GeForce {card}, 24576 MiB\n" for card in cards) + f"\n{host}")

    become("RTX 3090")
    return become


@pytest.fixture
def ask(cli):
    """A command's JSON."""

    def call(*arguments):
        status, out, err = cli(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return call


@pytest.fixture
def say(cli):
    """A command's status, and all that it printed on one line."""

    def call(*arguments):
        status, out, err = cli(*arguments)
        return status, " ".join(f"{out} {err}".split())

    return call


@pytest.fixture
def stored():
    """The bytes of each file in the store."""
    return lambda: {path.name: path.read_bytes() for path in runs_folder().glob("*")}

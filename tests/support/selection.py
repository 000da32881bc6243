"""A pytest plugin that decides which tests run, and in how many processes.

Tests marked `slow` run with `--slow`, when named (`path::name`), or when a path or a filter selects
nothing else. Folders run on every core. Files, single tests, `-k`, `-s`, `--lf` and `--pdb` run in one
process, which starts sooner and prints as it goes. `-n` overrides that.
"""

import pytest

_LEFT_OUT = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the tests that are marked slow.")


def _path(config, argument):
    return (config.invocation_params.dir / argument.partition("::")[0]).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    narrowed = config.option.keyword or config.getoption("lf", False) or config.option.capture == "no"
    if narrowed or not any(_path(config, argument).is_dir() for argument in config.args):
        return 0
    return None


@pytest.hookimpl(trylast=True)  # after -k and -m
def pytest_collection_modifyitems(config, items):
    if config.option.slow:
        return
    slow = {item for item in items if item.get_closest_marker("slow")}
    files = {path: path.resolve() for path in {item.path for item in items}}
    left_out = set(slow)
    for argument in config.args:
        path = _path(config, argument)
        selected = {item for item in items if files[item.path].is_relative_to(path)}
        if "::" in argument or selected <= slow:
            left_out -= selected
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]
    config.stash[_LEFT_OUT] = len(left_out)
    if hasattr(config, "workeroutput"):  # only workers collect, and only their parent prints
        config.workeroutput["left_out"] = len(left_out)


def pytest_testnodedown(node):
    if count := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[_LEFT_OUT] = count


@pytest.hookimpl(wrapper=True, tryfirst=True)  # below the list of skips and failures
def pytest_terminal_summary(terminalreporter, config):
    yield
    if count := config.stash.get(_LEFT_OUT, 0):
        tests = "test" if count == 1 else "tests"
        terminalreporter.line(f"{count} slow {tests} left out: add --slow to run everything.", yellow=True)

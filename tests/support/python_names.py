"""Prints the package's public names and signatures: `python tests/support/python_names.py > names.json`."""

import ast
import dataclasses
import inspect
import json
import pkgutil
from importlib import import_module

import tokcast


def parameters(function):
    """As written in a signature, with `=` where there is a default."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # an exception with the built-in constructor
        return []
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": ":", "POSITIONAL_ONLY": "/"}
    return [marks.get(p.kind.name, "") + p.name + "=" * (p.default is not p.empty) for p in found]


def _defined(body):
    for node in body:
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        names = [
            n.id for target in filter(None, targets) for n in ast.walk(target) if isinstance(n, ast.Name)
        ]
        yield from (name for name in [getattr(node, "name", "_"), *names] if not name.startswith("_"))


def _describe(module):
    body = ast.parse(inspect.getsource(module)).body
    for name in dict.fromkeys([*_defined(body), *getattr(module, "__all__", ())]):
        value = getattr(module, name)
        is_ours = str(getattr(value, "__module__", "")).startswith("tokcast")
        yield (
            name,
            parameters(value) if is_ours and (inspect.isclass(value) or inspect.isroutine(value)) else None,
        )
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            owner = getattr(module, node.name)
            fields = getattr(owner, "model_fields", None) or getattr(owner, "__dataclass_fields__", ())
            for name in _defined(node.body):
                if hasattr(owner, name) and (name not in fields or not dataclasses.is_dataclass(owner)):
                    value = getattr(owner, name)
                    yield f"{node.name}.{name}", parameters(value) if callable(value) else None


if __name__ == "__main__":
    paths = [each.name for each in pkgutil.walk_packages(tokcast.__path__, "tokcast.")]
    paths = ["tokcast", *(path for path in paths if not path.endswith((".env", "__main__")))]
    lines = [f"{json.dumps(path)}: {json.dumps(dict(_describe(import_module(path))))}" for path in paths]
    print("{\n" + ",\n".join(lines) + "\n}")

"""An engine's own argument definitions, read from the source in its published package.

None of it is imported or run: these engines need a GPU, or Apple's Metal, to be imported at all.
"""

import ast
import re
import tarfile
import zipfile
from dataclasses import dataclass, field


@dataclass
class Argument:
    kind: str = "str"  # switch, int, float, str or json; any where the source does not say
    choices: frozenset = frozenset()
    limits: dict = field(default_factory=dict)  # gt, ge, lt and le
    keys: dict = field(default_factory=dict)  # of a JSON value


@dataclass
class Definitions:
    program: list  # the words that start it
    flags: dict
    variables: frozenset = frozenset()
    positionals: int = 0


class Package:
    def __init__(self, path):
        wanted = re.compile(r"\.py$|entry_points\.txt$|/common/[\w-]+\.cpp$")
        if path.suffix == ".whl":
            archive = zipfile.ZipFile(path)
            self.names, self._read = list(filter(wanted.search, archive.namelist())), archive.read
        else:
            with tarfile.open(path) as tar:
                files = {
                    m.name: tar.extractfile(m).read() for m in tar if m.isfile() and wanted.search(m.name)
                }
            self.names, self._read = list(files), files.get

    def texts(self, pattern):
        found = [self._read(name).decode() for name in self.names if re.search(pattern, name)]
        if not found:
            raise LookupError(f"The package has no file like {pattern}: its layout has changed.")
        return found

    def nodes(self, pattern, kind):
        return [n for text in self.texts(pattern) for n in ast.walk(ast.parse(text)) if isinstance(n, kind)]

    def constants(self, pattern):
        """What each top-level name is assigned."""
        found = {}
        for node in (node for text in self.texts(pattern) for node in ast.parse(text).body):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                found[ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)] = (
                    node.value
                )
        return found

    def script(self, name):
        if not re.search(rf"^{re.escape(name)} =", self.texts("entry_points")[0], re.M):
            raise LookupError(f"The package does not install {name}.")
        return name


def _strings(node, constants, seen=()):
    """The strings in a list of choices or a Literal, through any names that it is built from."""
    found = set()
    for part in ast.walk(node) if node else ():
        if isinstance(part, ast.Constant) and isinstance(part.value, str | int):
            found.add(str(part.value))
        elif isinstance(part, ast.Name) and part.id in constants and part.id not in seen:
            found |= _strings(constants[part.id], constants, (*seen, part.id))
    return frozenset(found)


def _keywords(call):
    return {keyword.arg: keyword.value for keyword in call.keywords} if isinstance(call, ast.Call) else {}


def _kind(annotation):
    names = {node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)}
    return "switch" if "bool" in names else next((kind for kind in ("int", "float") if kind in names), "str")


def _added_arguments(package, pattern, constants, from_field=None):
    """The flags of `add_argument` calls. `from_field` reads one that is made from a config's field."""
    flags = {}
    for call in package.nodes(pattern, ast.Call):
        if getattr(call.func, "attr", "") != "add_argument":
            continue
        keywords = _keywords(call)
        action = ast.unparse(keywords.get("action", ast.Constant("")))
        if "Deprecated" in action or "deprecated" in keywords:
            continue
        if from_field and isinstance(keywords.get(None), ast.Subscript):
            argument = from_field(keywords[None])
        elif re.search("store_true|store_false|BooleanOptional", action):
            argument = Argument("switch")
        else:
            kind = _kind(keywords["type"]) if "type" in keywords else "str"
            argument = Argument(kind, _strings(keywords.get("choices"), constants))
        flags |= {name.value: argument for name in call.args if isinstance(name, ast.Constant)}
    return flags


def _variables(package, pattern, prefix):
    return frozenset(name for text in package.texts(pattern) for name in re.findall(rf"\b{prefix}_\w+", text))


def mlx_lm(package):
    flags = _added_arguments(package, r"^mlx_lm/server\.py", {})
    return Definitions([package.script("mlx_lm.server")], flags)


def vllm(package):
    """Most of its flags are made from the fields of its config classes."""
    parser, configs = r"^vllm/engine/arg_utils\.py", r"^vllm/config/\w+\.py"
    constants = package.constants(rf"{configs}|^vllm/model_executor/layers/quantization/__init__\.py")
    classes = {node.name: node for node in package.nodes(configs, ast.ClassDef)}
    class_of = {
        ast.unparse(node.targets[0]): ast.unparse(node.value.args[0])
        for node in package.nodes(parser, ast.Assign)
        if ast.unparse(node.value).startswith("get_kwargs(") and isinstance(node.value, ast.Call)
    }

    def fields(name):
        body = classes[name].body if name in classes else ()
        return {ast.unparse(node.target): node for node in body if isinstance(node, ast.AnnAssign)}

    def argument(node, nested=False):
        config = next(
            (n for n in re.findall(r"\w+Config\b", ast.unparse(node.annotation)) if n in classes), ""
        )
        if config and not nested:
            return Argument("json", keys={key: argument(each, True) for key, each in fields(config).items()})
        limits = {
            bound: value.value
            for bound, value in _keywords(node.value).items()
            if bound in ("gt", "ge", "lt", "le") and isinstance(value, ast.Constant)
        }
        # Where a plug-in may add to a list, as in `CacheDType | str`, only the listed values pass here.
        return Argument(_kind(node.annotation), _strings(node.annotation, constants), limits)

    def from_field(subscript):
        node = fields(class_of.get(ast.unparse(subscript.value))).get(getattr(subscript.slice, "value", ""))
        return argument(node) if node else Argument("any")

    package.texts(r"^vllm/entrypoints/cli/serve\.py")
    flags = _added_arguments(package, parser, constants, from_field)
    variables = _variables(package, r"^vllm/(envs|platforms/cuda)\.py", "(?:VLLM|CUDA)")
    return Definitions([package.script("vllm"), "serve"], flags, variables, 1)


def sglang(package):
    """Its flags are the fields annotated `A[type, help or Arg(...)]`."""
    groups = r"^sglang/srt/(server_args|arg_groups/choices|arg_groups/fields/\w+)\.py"
    constants = package.constants(groups)
    flags = _added_arguments(package, groups, constants)
    for node in package.nodes(groups, ast.AnnAssign):
        if not ast.unparse(node.annotation).startswith("A["):
            continue
        annotation, about = node.annotation.slice.elts[:2]
        keywords = _keywords(about)
        if "no_cli" in keywords or "Deprecated" in ast.unparse(keywords.get("action", ast.Constant(""))):
            continue
        choices = _strings(keywords.get("choices", annotation), constants)
        if listed := re.search(r"Builtins: ([A-Z0-9, ]+)", ast.unparse(about)):  # checked after parsing
            choices = frozenset(listed[1].split(", "))
        names = _strings(keywords.get("cli_name"), {}) or {f"--{node.target.id.replace('_', '-')}"}
        argument = Argument(_kind(annotation), choices)
        flags |= dict.fromkeys(names | _strings(keywords.get("aliases"), {}), argument)
    package.texts(r"^sglang/launch_server\.py")
    variables = _variables(package, r"^sglang/srt/(environ|distributed/utils)\.py", "SGLANG")
    return Definitions(["python", "-m", "sglang.launch_server"], flags, variables)


def _cpp_choices(text):
    return frozenset(re.findall(r'== "([a-z0-9][\w-]*)"', text))


def llama_cpp(package):
    """A flag is `common_arg({names}, hint, help, handler)`, with no hint where it takes no value."""
    (source,) = package.texts(r"llama\.cpp/common/arg\.cpp")
    (speculation,) = package.texts(r"llama\.cpp/common/speculative\.cpp")
    cache_types = re.search(r"kv_cache_types = \{(.*?)\}", source, re.S)[1].lower()
    choices = {
        "--spec-type": frozenset(re.findall(r'\{"([\w-]+)", +COMMON_SPECULATIVE_TYPE', speculation)),
        "-ctk": frozenset(re.findall(r"ggml_type_(\w+)", cache_types)),
        "-fa": frozenset(re.search(r'"--flash-attn" ?\}, "\[(.*?)\]', source)[1].split("|")),
    }
    choices["-ctv"] = choices["-ctk"]
    flags = {}
    for entry in source.split("add_opt(common_arg(")[1:]:
        head, _, handler = entry.partition("](common_params &")
        examples = re.search(r"set_examples\(\{(.*?)\}\)", handler, re.S)
        if "has been removed" in head or (examples and not re.search("SERVER|COMMON", examples[1])):
            continue
        parameters = handler.partition(")")[0]
        kind = "int" if " int " in parameters else "str" if "string" in parameters else "switch"
        for names in re.findall(r'\{ ?("-[^}]*)\}', head):
            for name in re.findall(r'"(-[\w-]+)"', names):
                listed = _cpp_choices(handler) if name in ("-sm", "--numa") else frozenset()
                flags[name] = Argument(kind, choices.get(name, listed))
    return Definitions(["llama-server"], flags)


def ik_llama_cpp(package):
    """A flag is `if (arg == "name") { ... }`, with CHECK_ARG where it takes a value."""
    (source,) = package.texts(r"ik_llama\.cpp/common/common\.cpp")
    cache_types = _cpp_choices(re.search(r"kv_cache_type_from_str\(const.*?\n\}", source, re.S)[0])
    flags = {}
    for test, body in re.findall(r'\n    if \((arg == "-.*?)\) \{\n(.*?)\n    \}', source, re.S):
        kind = "int" if "stoi(argv" in body else "str" if re.search(r"CHECK_ARG|\+\+i", body) else "switch"
        for name in re.findall(r'"(-[\w-]+)"', test):
            flags[name] = Argument(kind, cache_types if name in ("-ctk", "-ctv") else _cpp_choices(body))
    return Definitions(["llama-server"], flags)

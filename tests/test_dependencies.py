import ast
import importlib.metadata
import re
import sys
import tomllib

from helpers import ROOT
from packaging.requirements import Requirement


def normal(name):
    return re.sub("[_.]", "-", name.lower())


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


MODULES = {name for path in ROOT.glob("src/**/*.py") for name in imported(path)}
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
GROUPS = [
    SETTINGS["project"]["dependencies"],
    *SETTINGS["project"]["optional-dependencies"].values(),
]
REQUIRED = [Requirement(line) for group in GROUPS for line in group]


def test_every_library_that_the_source_imports_is_declared():
    declared = {normal(one.name) for one in REQUIRED}
    providers = importlib.metadata.packages_distributions()
    libraries = MODULES - sys.stdlib_module_names
    assert "numpy" in libraries
    assert [x for x in libraries if not declared & {*map(normal, providers.get(x, [x]))}] == []


def test_every_direct_dependency_is_pinned_within_its_range():
    pins = {}
    for line in SETTINGS["tool"]["uv"]["constraint-dependencies"]:
        name, version = re.fullmatch(r"([\w.-]+)==([\w.]+)", line).groups()
        pins[normal(name)] = version
    tools = [Requirement(x) for group in SETTINGS["dependency-groups"].values() for x in group]
    direct = [one for one in REQUIRED + tools if one.name != SETTINGS["project"]["name"]]
    assert [one.name for one in direct if normal(one.name) not in pins] == []
    assert [one.name for one in direct if pins[normal(one.name)] not in one.specifier] == []


def test_every_requirement_has_an_upper_bound():
    assert [one.name for one in REQUIRED if "<" not in {x.operator for x in one.specifier}] == []


def test_the_source_imports_no_module_that_windows_lacks():
    assert MODULES & {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty"} == set()

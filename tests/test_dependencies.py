import ast
import importlib.metadata
import re
import sys
import tomllib

from support import ROOT


def normal(name):
    return re.sub("[_.]", "-", name.lower())


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


MODULES = {name for path in ROOT.glob("src/**/*.py") for name in imported(path)}


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {normal(re.match(r"[\w.-]+", line)[0]) for group in groups for line in group}
    providers = importlib.metadata.packages_distributions()
    libraries = MODULES - sys.stdlib_module_names
    assert "numpy" in libraries
    assert [x for x in libraries if not declared & {*map(normal, providers.get(x, [x]))}] == []


def test_the_source_imports_no_module_that_windows_lacks():
    assert MODULES & {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty"} == set()

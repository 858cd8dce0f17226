"""A message that spells out a flag must name one that exists."""

import ast
import re

import typer
from helpers import ROOT

from nigdm_pymc.cli.app import make_app


def test_every_flag_that_the_source_names_exists():
    app = typer.main.get_command(make_app())
    options = [option for command in (app, *app.commands.values()) for option in command.params]
    known = {name for option in options for name in (*option.opts, *option.secondary_opts)}
    named = {}
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                flags = re.findall(r"(?<![\w-])--[a-z][a-z-]*", node.value)
                named |= dict.fromkeys(flags, path.name)
    assert len(named) > 30
    assert {flag: file for flag, file in named.items() if flag not in known} == {}

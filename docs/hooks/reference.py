"""MkDocs hook: fills in the reference from the docstrings and the commands.

`<!-- docstrings -->` becomes an entry for each name in the first column of the table above it.
`<!-- flags -->` becomes a section for each command.
"""

import re
from typing import Any

import typer

import nigdm_pymc
from nigdm_pymc.cli.app import make_app

NAMED_TABLE = re.compile(r"((?:^\|.*\n)+)\n<!-- docstrings -->$", re.MULTILINE)
FIRST_CELL = re.compile(r"^\|[^|]*", re.MULTILINE)
NAME = re.compile(r"`([\w.]+)`")
# Exported, but only the package constructs them
RESULTS = ("Fit", "Optimum", "theory.Equivalence")


def on_page_markdown(markdown: str, **_: object) -> str:
    markdown = NAMED_TABLE.sub(_with_docstrings, markdown)
    if "<!-- flags -->" in markdown:
        markdown = markdown.replace("<!-- flags -->", _commands())
    return markdown


def _with_docstrings(found: re.Match[str]) -> str:
    table = found[1]
    names = NAME.findall(" ".join(FIRST_CELL.findall(table)))
    linked = FIRST_CELL.sub(lambda cell: NAME.sub(r"[`\1`][nigdm_pymc.\1]", cell[0]), table)
    return "\n".join([linked, *map(_entry, names)])


def _entry(name: str) -> str:
    is_exported = name.partition(".")[0] in nigdm_pymc.__all__
    heading = f"nigdm.{name}" if is_exported else name
    is_constructed = is_exported and name not in RESULTS
    return (
        f"::: nigdm_pymc.{name}\n"
        "    options:\n"
        f"      heading: {heading}\n"
        f"      toc_label: {name}\n"
        "      heading_level: 3\n"
        f"      merge_init_into_class: {is_constructed}\n"
    )


def _commands() -> str:
    group: Any = typer.main.get_command(make_app())
    sections = []
    for name, command in group.commands.items():
        context = command.make_context(name, [], resilient_parsing=True)
        records = [parameter.get_help_record(context) for parameter in command.params]
        flags = [record for record in records if record]
        usage = " ".join(["nigdm", name, *command.collect_usage_pieces(context)])
        rows = [f"| `{flag}` | {_plain(text)} |" for flag, text in flags]
        table = "\n".join(["| argument | meaning |", "|---|---|", *rows])
        sections.append(f"### nigdm {name}\n\n```text\n{usage}\n```\n\n{_plain(command.help)}")
        sections.append(table)
    return "\n\n".join(sections)


def _plain(text: str) -> str:
    """Help is written for a terminal, so none of these signs is markup."""
    return re.sub(r"[|*_\[\]]", r"\\\g<0>", text).replace("<", "&lt;")

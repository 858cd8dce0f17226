"""Griffe extension: shows mkdocstrings the names that the package exports only on first use."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import griffe

import nigdm_pymc

# Classes that users get back from a call, and never import
RETURNED = ("Calibration", "Evidence", "Recovery", "Verdict")
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ITEM = re.compile(r"^(\S.*)\n((?: {4}.*(?:\n|\Z))+)", re.MULTILINE)


class Exports(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for member in _all_in(pkg):
            if member.docstring:
                member.docstring.value = _as_markdown(member.docstring.value)
            if member.is_class and member.name in RETURNED:
                pkg.set_member(member.name, griffe.Alias(member.name, member))
        for module, names in nigdm_pymc._EXPORTS.items():
            for name in names:
                pkg.set_member(name, griffe.Alias(name, f"{pkg.name}.{module}.{name}"))


def _all_in(parent: Any) -> Iterator[griffe.Object]:
    for member in list(parent.members.values()):
        if not member.is_alias:
            yield member
            yield from _all_in(member)


def _as_markdown(docstring: str) -> str:
    """NumPy's sections, as lists of definitions.

    Griffe's own parser would repeat the text of `v, a, t` for each of the three.
    """
    introduction, *sections = SECTION.split(docstring)
    parts = [introduction]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", ITEM.sub(_definition, body)]
    return "\n\n".join(parts)


def _definition(item: re.Match[str]) -> str:
    names = ", ".join(f"`{name}`" for name in item[1].split(", "))
    text = " ".join(textwrap.dedent(item[2]).splitlines())
    return f"{names}\n:   {text}\n\n"

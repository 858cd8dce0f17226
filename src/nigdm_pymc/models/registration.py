"""What `load` and the command line know of a family before they import it."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..support.errors import InputError
from ..support.parameters import Parameter


class Flag(NamedTuple):
    """An argument of a model, as the command line takes it."""

    name: str
    help: str
    metavar: str | None = None
    type: Any = str
    convert: Callable[[Any], Any] | None = None  # from what was typed to the argument


@dataclass(frozen=True)
class Registration:
    """The flag `chosen_by` asks for the family, and `how` shows that flag in use."""

    model: str  # its class, as "package.module:Class"
    noun: str  # as in "a conflict model"
    parameters: Mapping[str, Parameter]  # all that any of its models has. Each gets a flag.
    flags: tuple[Flag, ...] = ()
    chosen_by: str | None = None
    how: str = ""
    takes_choices: bool = False  # trials that were read with choices= also ask for it
    also_chosen_by: tuple[str, ...] = ()  # and so do these flags, which may be of its parameters
    word: str | None = None  # and a formula that names this, unless a column has that name

    @property
    def kind(self) -> str:
        return self.model.rpartition(":")[2]

    def model_class(self) -> Any:
        return pkgutil.resolve_name(self.model)


def pairs(option: str, texts: Sequence[str] | None, example: str) -> dict[str, str]:
    """The values of a flag that is repeated as NAME=VALUE."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, sign, value = (part.strip() for part in text.partition("="))
        if not (name and sign and value):
            raise InputError(f"{option} takes NAME=VALUE, as in {option} {example}, not '{text}'.")
        if name in found:
            raise InputError(f"{option} names {name} twice. Keep one.")
        found[name] = value
    return found


def column_and_level(option: str, text: str, example: str) -> str | tuple[str, str]:
    """The value of a flag that takes COLUMN or COLUMN=LEVEL."""
    return pairs(option, [text], example).popitem() if "=" in text else text

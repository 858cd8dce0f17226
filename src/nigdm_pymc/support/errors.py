"""Errors and notices."""

import contextlib
import difflib
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self, SupportsInt, cast

# A notice is attributed to the first line outside these, which is the user's.
_PACKAGE = (str(Path(__file__).parents[1]), contextlib.__file__.removesuffix(".py"))


class InputError(ValueError):
    """Data, a formula or an option cannot be used. The message names the cause and the remedy."""


class UnusedKeys(InputError):
    """Some `keys` of an `argument` such as priors name nothing in the model."""

    argument: str
    keys: list[str]

    @classmethod
    def of(cls, argument: str, keys: list[str], message: str) -> Self:
        error = cls(message)
        error.argument = argument
        error.keys = keys
        return error


class Notice(UserWarning):
    """Something was converted, left out or assumed, or deserves a look.

    Its text is the `finding` and then the `remedy`. Code that must tell notices apart goes by
    their `topic`, and never by their words.
    """

    def __init__(self, finding: str = "", remedy: str = "", topic: str = "") -> None:
        super().__init__(f"{finding} {remedy}" if remedy else finding)
        self.finding = finding
        self.remedy = remedy
        self.topic = topic


LEFT_OUT = "left out"  # the topic of notices that name trials which a model does not hold


class ConvergenceWarning(UserWarning):
    """The sampler's draws should not be trusted yet."""


def warn(warning: Warning) -> None:
    warnings.warn(warning, skip_file_prefixes=_PACKAGE)


def notify(finding: str, remedy: str = "", *, topic: str = "") -> None:
    warn(Notice(finding, remedy, topic))


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items joined by commas, with a count in place of those past `most`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def choices(name: object, known: Iterable[object]) -> str:
    """What to say after an unknown name: the nearest known one, and the list."""
    names = [str(item) for item in known]
    nearest = [x for x in names if x.casefold() == str(name).casefold()]
    nearest = nearest or difflib.get_close_matches(str(name), names, n=1)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{hint}Choose from: {listing(names, 40)}."


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def require_count(name: str, value: object, least: int = 1, most: int = 10**9) -> None:
    """Refuse anything but a whole number in a range."""
    whole = getattr(value, "__index__", None)
    if whole is None or isinstance(value, bool) or not least <= whole() <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


@contextlib.contextmanager
def collecting_notices(show: bool) -> Iterator[list[Notice]]:
    """Gather the notices that a block gives. With `show` they still reach the user."""
    notices: list[Notice] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", Notice)
            yield notices
    finally:
        for record in caught:
            warning = cast(Warning, record.message)
            if isinstance(warning, Notice):
                notices.append(warning)
            if show or not isinstance(warning, Notice):
                warn(warning)

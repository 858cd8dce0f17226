"""Names of columns, as people type them."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import pandas as pd

from .errors import InputError, choices, listing, notify

_PERSON = r"subj(?:ect)?|sub|participant|ppn?|vpn?|proband|worker|observer|person|user|prolific"
_NUMBERING = r"idx?|pid|sid|nr|no|num|number|code|name"
_SUBJECT = re.compile(rf"(?:{_PERSON})[ _.-]?(?:{_NUMBERING})?|[ps]?id", re.IGNORECASE)
_KEY = re.compile(r"resp|key|button|choice|answer", re.IGNORECASE)
_ABOUT_A_KEY = re.compile(
    r"corr|cresp|possible|allowed|expected|target|prev|time|acc|(?<![a-z])rt|duration|start|stop",
    re.IGNORECASE,
)


def folded(name: object) -> str:
    """Text without its letter case and stray spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", " ".join(str(name).split())).casefold()


def names_subjects(name: object) -> bool:
    """Whether a column is named as those of participants usually are."""
    return bool(_SUBJECT.fullmatch(str(name)))


def names_keys(name: object) -> bool:
    """Whether a column is named as that of the key that was pressed usually is."""
    return bool(_KEY.search(str(name))) and not _ABOUT_A_KEY.search(str(name))


def matching(name: str, names: Collection[str]) -> list[str]:
    """The name itself if it is there, or else those that differ from it only by case or spaces."""
    return [name] if name in names else [one for one in names if folded(one) == folded(name)]


def find_column(frame: pd.DataFrame, name: str, role: str) -> str:
    """The column that `name` stands for. `role` says, in an error, what it was wanted for."""
    found = matching(name, list(frame.columns))
    if not found:
        raise InputError(f"There is no {role} column '{name}'. {choices(name, frame.columns)}")
    if len(found) > 1:
        raise InputError(
            f"The {role} column '{name}' could be any of {quoted(found)}. Give its exact name."
        )
    return found[0]


def quoted(items: Iterable[object], most: int = 12) -> str:
    """A list of names or labels for a message, with long ones cut short."""
    texts = (str(item) for item in items)
    return listing((f"'{text[:60]}…'" if len(text) > 60 else f"'{text}'" for text in texts), most)


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, or the first of `name_2`, `name_3`, … that is not taken."""
    free = name
    number = 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free


def _tidy(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).strip()


def tidy_names(header: Iterable[object], needed: Collection[str], source: str) -> list[str]:
    """Distinct names without stray spaces. A needed column must not occur twice."""
    given = [_tidy(name) or f"column_{index}" for index, name in enumerate(header, 1)]
    names: dict[str, None] = {}
    for name in given:
        if name in names:
            if folded(name) in map(folded, needed):
                raise InputError(
                    f"There are two columns named '{name}' in {source}. Rename or remove one."
                )
            repeated = name
            name = free_name(name, {*given, *names})
            notify(f"Another column named '{repeated}' in {source} is now '{name}'.")
        names[name] = None
    return list(names)

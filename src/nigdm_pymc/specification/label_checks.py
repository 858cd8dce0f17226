"""Labels that split one condition in two, or that join two people into one."""

import difflib
import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ..formulas.tokens import in_formula
from ..support.columns import folded, names_subjects
from ..support.errors import counted, notify

_BETWEEN_PEOPLE = re.compile(
    r"(?:(?:age|subj\w*|participant|patient|clinical|diagnostic|exp\w*|treatment)[ _.]?)?"
    r"(?:group[es]?|grp|gruppe)(?:[ _.]?(?:id|name|code|nr))?"
    r"|diagnosis|dx|cohort|population|sample|site|lab|sex|gender|patients?",
    re.IGNORECASE,
)
_KINDS_OF_PEOPLE = re.compile(r"patients?|healthy|hc|young(?:er)?|child(?:ren)?", re.IGNORECASE)
_MOST_GROUPS = 20
_MOST_RARE_LABELS = 20  # more than these are items, which are rare by design
_NEGATIONS = ("in", "un", "non", "non-", "no", "not", "dis")


def check_labels(
    trials: pd.DataFrame,
    subject: str | None,
    predictors: Mapping[str, bool],
    factors: Collection[str],
) -> None:
    """`predictors` says whether each is categorical, and `factors` have random effects."""
    for column in dict.fromkeys([*filter(predictors.get, predictors), *factors]):
        _note_mistyped(trials[column])
    for column in filter(predictors.get, predictors):
        _note_numbers_as_text(trials[column])
    for people in [subject] if subject else filter(names_subjects, factors):
        if group := _restarting_group(trials, people, factors):
            notify(
                f"The same {people} occurs in more than one {group}, and is taken for one person. "
                f"If the numbers restart in each {group}, {_remedy(people, group)}"
            )
    if not subject and not any(map(names_subjects, [*factors, *predictors])):
        _note_pooled(trials)


def _note_pooled(trials: pd.DataFrame) -> None:
    for column in filter(names_subjects, trials.columns):
        if 1 < (count := trials[column].nunique()) <= len(trials) / 2:
            notify(
                f"The column '{column}' has {count:,} values, and the model takes all their trials "
                f"for one person's. If they are people, give subject='{column}' (--subject), since "
                "in one fit their differences would pass for variation between trials."
            )
            return


def check_people_fitted_alone(trials: pd.DataFrame, by: str) -> None:
    if names_subjects(by) and (group := _restarting_group(trials, by, ())):
        notify(
            f"The same {by} occurs in more than one {group}, and gets one fit. If the numbers "
            f'restart in each {group}, make a column, {_person(by, group)}, and give by="person".'
        )


def _restarting_group(trials: pd.DataFrame, people: str, factors: Collection[str]) -> str | None:
    others = (x for x in trials.columns if x != people and x not in factors)
    return next((x for x in others if restarts_within(trials, people, x)), None)


def _person(subject: str, group: str) -> str:
    return (
        f'trials["person"] = trials["{group}"].astype(str) + ":" + trials["{subject}"].astype(str)'
    )


def _remedy(subject: str, group: str) -> str:
    pair = f"{in_formula(group)}:{in_formula(subject)}"
    return (
        f"each {pair} is a person: leave out subject= and give each formula (1|{pair}), or make "
        f'a column, {_person(subject, group)}, and give subject="person".'
    )


def restarts_within(trials: pd.DataFrame, subject: str, column: str) -> bool:
    """Whether a column that names groups of people has the same subject in several."""
    return _names_groups(trials[column]) and _is_blocked(trials, subject, column)


def other_people_hint(trials: pd.DataFrame, subject: str, column: str) -> str:
    """A sentence for a column that varies within subjects, but may still divide people.

    Sessions that were joined one after another look just like groups that were.
    """
    joined = _is_blocked(trials, subject, column) and (
        _runs(trials[column]) < _runs(trials[subject])
        or trials.groupby(subject, observed=True)[column].nunique().nunique() > 1
    )
    if not joined and not _names_groups(trials[column]):
        return ""
    return (
        f"The same {subject} is taken for one person in every {column}. But if each {column} has "
        f"its own people, numbered anew, {_remedy(subject, column)}"
    )


def _names_groups(column: pd.Series) -> bool:
    if _BETWEEN_PEOPLE.fullmatch(str(column.name)):
        return True
    if column.dtype != "str" and column.dtype != "category":
        return False
    levels = column.unique()
    if "lc" in map(folded, levels):  # HC is then high conflict or confidence, and no control
        return False
    return len(levels) <= _MOST_GROUPS and any(map(_KINDS_OF_PEOPLE.fullmatch, map(str, levels)))


def _runs(column: pd.Series) -> int:
    return int(np.count_nonzero(np.diff(pd.factorize(column)[0]))) + 1


def _is_blocked(trials: pd.DataFrame, subject: str, column: str) -> bool:
    """Whether some subject meets several levels, and no subject ever returns to one."""
    known = trials[[subject, column]].dropna()
    people = pd.factorize(known[subject])[0]
    levels, found = pd.factorize(known[column])
    if not 1 < len(found) <= _MOST_GROUPS:
        return False
    cells = pd.Series((people * len(found) + levels)[np.argsort(people, kind="stable")])
    return int(people.max()) + 1 < cells.nunique() == _runs(cells) < len(cells)


def _note_numbers_as_text(column: pd.Series) -> None:
    """The reader keeps 005 and 010 as text, since they may be codes."""
    if column.dtype != "str" or names_subjects(column.name):
        return
    levels = pd.Series(column.dropna().unique())
    if len(levels) > 2 and levels.str.fullmatch("[0-9]+").all():
        notify(
            f"'{column.name}' holds numbers as text, such as '{levels[0]}', so it is a factor of "
            f'{len(levels):,} levels. For a slope, convert it with trials["{column.name}"] = '
            f'trials["{column.name}"].astype(float).'
        )


def _note_mistyped(column: pd.Series) -> None:
    counts = {x: n for x, n in column.value_counts().items() if isinstance(x, str) and n}
    most = max(counts.values(), default=0)
    rare = [label for label, count in counts.items() if _is_much_rarer(count, most)]
    if len(rare) <= _MOST_RARE_LABELS:
        for label in rare:
            usual = (x for x, n in counts.items() if _is_much_rarer(counts[label], n))
            if meant := next((x for x in usual if _resembles(label, x)), None):
                notify(
                    f"'{label}' in '{column.name}' has only {counted(counts[label], 'trial')}, and "
                    f"resembles '{meant}', which has {counts[meant]:,}. It counts as a level of "
                    "its own. If it is mistyped, correct it in the file, or with "
                    f'trials["{column.name}"] = trials["{column.name}"]'
                    f".replace({label!r}, {meant!r})."
                )


def _is_much_rarer(count: int, other: int) -> bool:
    return count * (4 if count <= 3 else 10) <= other


def _resembles(label: str, other: str) -> bool:
    """Whether mistyping a key or two gives one from the other. Digits and "in-" are meant."""
    one, two = sorted((folded(label), folded(other)), key=len)
    if re.sub(r"\d", "", one) == re.sub(r"\d", "", two) or len(two) < 3:
        return False
    if any(prefix + one == two for prefix in _NEGATIONS):
        return False
    shared = sum(
        block.size for block in difflib.SequenceMatcher(a=one, b=two).get_matching_blocks()
    )
    return len(two) - shared <= (1 if len(two) < 8 else 2)

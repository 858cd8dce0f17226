"""The value labels of SPSS, Stata and R's haven: which columns take them, and what they say."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from ..support.columns import matching, quoted
from ..support.errors import listing, notify
from ..support.levels import Key, label, label_key
from .cell_values import is_blank, with_columns
from .formats.table import Table
from .query import Synonyms
from .read_options import Label, Options
from .spellings import is_plain

type Names = dict[Key, str]  # the label of each code

_STRAYS = 0.25  # of the trials. With more unlabelled, a column is a scale with labelled ends.
_NOT = r"\b((?:not?|non|nicht|kein)[ -])?"
_CORRECT = re.compile(rf"{_NOT}(?:correct[eo]?|corretto|accurate|richtig|korrekt)\b")
_ERROR = re.compile(
    rf"{_NOT}(?:incorrect[eo]?|inaccurate|errors?|wrong|mistake|falsch|fehler|erreur|fout)\b"
)


def with_value_labels(
    tables: list[Table], options: Options
) -> tuple[list[Table], Options, Synonyms]:
    """Labels in place of codes. All files are judged together, so that they stay alike."""
    known: dict[str, Names] = {}
    for table in tables:
        for name in table.value_labels.keys() & set(table.frame):
            known[name] = _own(table, name) | known.get(name, {})
    synonyms: dict[str, Mapping[Key, Key]] = {}
    replaced = []
    kept = []
    for name in sorted(known.keys() - matching(options.rt, known)):
        labels = known[name]
        shares = _shares_of_codes(tables, name)
        agree = all(_own(table, name).items() <= labels.items() for table in tables)
        if not agree:
            notify(
                f"The files label the codes in '{name}' differently, so each file's own labels are "
                "used. A code that you name means what it does in the first file."
            )
        if matching(options.response, [name]):
            is_shared = [*known.values()].count(labels) > 1
            chosen = _in_labels(options, labels, shares.index, needed=is_shared or not agree)
            takes_labels = chosen is not None
            if chosen is None:
                shown = listing(f"{label(code)} is '{text}'" for code, text in labels.items())
                notify(f"'{name}' keeps its codes. By their value labels, {shown}.")
            options = chosen or options
        else:
            takes_labels = _is_factor(name, labels, shares)
            if not takes_labels:
                kept.append(name)
        if takes_labels:
            tables = _labelled(tables, name, labels, shares.index)
            replaced.append(name)
        # A number in a query means the label where labels are numbers, and otherwise the code.
        if any(isinstance(label_key(text), str) for text in labels.values()):
            codes = {label_key(text): code for code, text in labels.items()}
            synonyms[name] = labels if takes_labels else codes
    if replaced:
        notify(f"The codes in {quoted(replaced)} were replaced by their value labels.")
    if kept:
        notify(f"The codes in {quoted(kept)} stay as they are, since many have no value label.")
    return tables, options, synonyms


def _own(table: Table, name: str) -> Names:
    labels = table.value_labels.get(name, {})
    return {label_key(code, exact=True): text for code, text in labels.items()}


def _shares_of_codes(tables: list[Table], name: str) -> pd.Series:
    column = pd.concat([table.frame[name] for table in tables if name in table.frame])
    shares = column[~is_blank(column)].value_counts(normalize=True)
    return shares.groupby(lambda code: label_key(code, exact=True), sort=False).sum()


def _is_factor(name: str, labels: Names, shares: pd.Series) -> bool:
    strays = shares[~shares.index.isin(list(labels))]
    if strays.sum() > _STRAYS or 2 * len(strays) >= len(shares):
        return False
    if len(strays):
        shown = quoted(map(label, strays.index))
        notify(f"In '{name}', {shown} has no value label, and is a level of its own.")
    return True


def _labelled(tables: list[Table], name: str, labels: Names, codes: Iterable[Key]) -> list[Table]:
    """The column as a factor in the order of its codes. One with no label is a level of its own."""
    codes = sorted(codes, key=lambda code: (isinstance(code, str), code))
    unlabelled = {code: label(code) for code in codes}
    each = [unlabelled | labels | _own(table, name) for table in tables]
    levels = pd.CategoricalDtype([*dict.fromkeys(own[code] for own in each for code in codes)])
    result = []
    for table, own in zip(tables, each, strict=True):
        if name in table.frame:
            column = table.frame[name]
            texts = {code: own.get(label_key(code, exact=True)) for code in column.unique()}
            frame = with_columns(table.frame, {name: column.map(texts).astype(levels)})
            table = replace(table, frame=frame)
        result.append(table)
    return result


def _in_labels(
    options: Options, labels: Names, codes: Iterable[Key], needed: bool
) -> Options | None:
    """The options with the responses named by their labels, or None if the codes will do.

    Labels are `needed` if files differ in them, or if a column such as the target has the same.
    """
    texts = set(map(label_key, labels.values()))
    if not options.named and not options.signed:
        used = {code: labels.get(code, label(code)) for code in codes}
        upper, lower = _correct_and_errors(used)
        is_usual = is_plain(set(used)) and upper in ([], [1]) and 1 not in lower
        if (upper or lower) and not is_usual:
            correct = [used[code] for code in upper]
            errors = [used[code] for code in lower]
            return replace(options, upper=correct, lower=errors)
        if needed and is_plain(set(used)) and 1 in used:
            return replace(options, upper=[used[1]])
    if not needed and not texts & set(map(label_key, options.named)):
        return None

    def named(responses: Iterable[Label]) -> list[Label]:
        return [
            given if label_key(given) in texts else labels.get(label_key(given), given)
            for given in responses
        ]

    choices = options.choices and named(options.choices)
    return replace(options, upper=named(options.upper), lower=named(options.lower), choices=choices)


def _correct_and_errors(labels: Names) -> tuple[list[Key], list[Key]]:
    """The codes whose labels say so. "Right" may be a side, and so says nothing."""
    correct: list[Key] = []
    errors: list[Key] = []
    for code, text in labels.items():
        words = text.lower().replace("_", " ")
        right = _CORRECT.search(words)
        wrong = _ERROR.search(words)
        found = right or wrong
        if not found or (right and wrong):
            continue
        is_negated = bool(found[1])
        if (right and not is_negated) or (wrong and is_negated):
            correct.append(code)
        else:
            errors.append(code)
    return correct, errors

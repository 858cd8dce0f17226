"""The value labels of SPSS, Stata and R's haven: which columns take them, and what they say."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from ..errors import listing, notify
from .cells import is_blank, with_columns
from .columns import matching, quoted
from .formats.table import Table
from .labels import Key, is_plain, label_key
from .levels import label
from .options import Label, Options
from .query import Synonyms

type Names = dict[Key, str]  # the label of each code

_STRAYS = 0.25  # of the trials. With more unlabelled, a column is a scale with labelled ends.
_CORRECT = re.compile(r"\b(?:correct[eo]?|corretto|accurate|richtig|korrekt)\b", re.IGNORECASE)
_ERROR = re.compile(
    r"\b(?:incorrect[eo]?|inaccurate|errors?|wrong|mistake|falsch|fehler|erreur|fout)\b",
    re.IGNORECASE,
)
_NOT = re.compile(r"\b(?:not?|non|nicht|kein)\b", re.IGNORECASE)


def with_value_labels(
    tables: list[Table], options: Options
) -> tuple[list[Table], Options, Synonyms]:
    """Labels in place of codes. All files are judged together, so that they stay alike."""
    known: dict[str, Names] = {}
    for table in tables:
        for name in table.value_labels.keys() & set(table.frame):
            known[name] = _own(table, name) | known.get(name, {})
    synonyms: dict[str, Mapping[Key, Key]] = {}
    replaced, kept = [], []
    for name in (name for name in sorted(known) if not matching(options.rt, [name])):
        labels = known[name]
        column = pd.concat([table.frame[name] for table in tables if name in table.frame])
        shares = column[~is_blank(column)].value_counts(normalize=True)
        shares = shares.groupby(lambda code: label_key(code, exact=True), sort=False).sum()
        if not (agree := all(_own(table, name).items() <= labels.items() for table in tables)):
            notify(
                f"The files label the codes in '{name}' differently, so each file's own labels are "
                "used. A code that you name means what it does in the first file."
            )
        if matching(options.response, [name]):
            is_shared = [*known.values()].count(labels) > 1
            used = {code: labels.get(code, label(code)) for code in shares.index}
            chosen = _in_labels(options, labels, used, needed=is_shared or not agree)
            if not (takes_labels := chosen is not None):
                shown = listing(f"{label(code)} is '{text}'" for code, text in labels.items())
                notify(f"'{name}' keeps its codes. By their value labels, {shown}.")
            options = chosen or options
        else:
            strays = shares[~shares.index.isin(list(labels))]
            takes_labels = strays.sum() <= _STRAYS and 2 * len(strays) < len(shares)
            if not takes_labels:
                kept.append(name)
            elif len(strays):
                shown = quoted(map(label, strays.index))
                notify(f"In '{name}', {shown} has no value label, and is a level of its own.")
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


def _labelled(tables: list[Table], name: str, labels: Names, codes: Iterable[Key]) -> list[Table]:
    """The column as a factor in the order of its codes. One with no label is a level of its own."""
    codes = sorted(codes, key=lambda code: (isinstance(code, str), code))
    each = [{code: label(code) for code in codes} | labels | _own(x, name) for x in tables]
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


def _in_labels(options: Options, labels: Names, used: Names, needed: bool) -> Options | None:
    """The options with the responses named by their labels, or None if the codes will do.

    Labels are `needed` if files differ in them, or if a column such as the target has the same.
    """
    texts = set(map(label_key, labels.values()))
    if not options.named and not options.signed:
        upper, lower = _correct_and_errors(used)
        is_usual = is_plain(set(used)) and upper in ([], [1]) and 1 not in lower
        if (upper or lower) and not is_usual:
            return replace(options, upper=[used[x] for x in upper], lower=[used[x] for x in lower])
        if needed and is_plain(set(used)) and 1 in used:
            return replace(options, upper=[used[1]])
    if not needed and not texts & set(map(label_key, options.named)):
        return None

    def named(responses: Iterable[Label]) -> list[Label]:
        return [x if label_key(x) in texts else labels.get(label_key(x), x) for x in responses]

    choices = options.choices and named(options.choices)
    return replace(options, upper=named(options.upper), lower=named(options.lower), choices=choices)


def _correct_and_errors(labels: Names) -> tuple[list[Key], list[Key]]:
    """The codes whose labels say so. "Right" may be a side, and so says nothing."""
    correct: list[Key] = []
    errors: list[Key] = []
    for code, text in labels.items():
        words = text.replace("_", " ")
        says_correct, says_error = bool(_CORRECT.search(words)), bool(_ERROR.search(words))
        if says_correct != says_error:
            (correct if says_correct != bool(_NOT.search(words)) else errors).append(code)
    return correct, errors

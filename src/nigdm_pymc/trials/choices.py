"""The responses of a race: from their labels to the codes 1 to K, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..support import limits
from ..support.columns import names_keys, quoted
from ..support.errors import InputError, counted, listing, notify
from ..support.levels import label
from .cells import as_text
from .joining import Joined
from .labels import label_key
from .options import is_among
from .responses import Labels, Signs, distinct_answers
from .third_response import names_no_response

TWO_CHOICE_CODES = (-1, 1)  # in the order of attrs["labels"]


def codes_of(attrs: Mapping[Any, Any]) -> Sequence[int]:
    """Those of the responses of a table that was read, in the order of its labels."""
    return range(1, len(attrs["choices"]) + 1) if "choices" in attrs else TWO_CHOICE_CODES


def as_read_before(answers: pd.Series, earlier: Mapping[Any, Any]) -> pd.Series:
    """The labels behind the codes of an earlier reading, or else the answers as they are."""
    names = dict(zip(codes_of(earlier), earlier.get("labels", ()), strict=False))
    is_coded = answers.name == "response" and answers.dtype.kind == "i"
    return answers.map(names) if is_coded and names and answers.isin([*names]).all() else answers


def _before_coding(trials: pd.DataFrame, column: str, joined: Joined) -> pd.Series:
    """A table that was read before has codes as its responses, even once it has lost `attrs`."""
    answers = trials[column]
    options = joined.options
    if column != "response" or "response_original" not in trials or "labels" in joined.earlier:
        return answers
    original = trials["response_original"]
    if not answers.isin(range(-1, limits.RESPONSES.most + 1)).all() or original.isna().any():
        return answers
    keys = {label_key(x, options.exact_labels) for x in options.named}
    if not keys & {*distinct_answers(original, options.exact_labels)[1]}:
        return answers
    notify("The table was read before, so its responses are taken from 'response_original'.")
    return original


def code_choices(trials: pd.DataFrame, column: str, joined: Joined) -> tuple[Signs, Labels]:
    """Each answer's place among the choices, from 1, and their labels as the table spells them."""
    answers = _before_coding(trials, column, joined)
    options = joined.options
    places, found = distinct_answers(answers, options.exact_labels)
    keys = {label_key(x, options.exact_labels): label(x) for x in options.named}
    counts = dict(zip(found, np.bincount(places, minlength=len(found)), strict=True))
    if extra := [key for key in found if key not in keys]:
        first = answers.index[places == [*found].index(extra[0])][0]
        tally = listing(
            f"{quoted([found[key]])} ({counted(counts[key], 'trial')})" for key in extra
        )
        problem = (
            f"The response column '{answers.name}' holds {tally}, first at {joined.locate(first)}, "
            f"and choices= (--choices) has only {quoted(keys.values())}."
        )
        if len(extra) == len(found):
            raise InputError(f"{problem} None of those occurs, so correct the choices.")
        values = [key if isinstance(key, float) else found[key][:200] for key in extra[:12]]
        raise InputError(
            f"{problem} Add a real response to the choices. If it means that none came, say so "
            f"with {options.unanswered_at(answers.name, values)}, and leave out a key that was not "
            f"allowed with {options.also_query(is_among(answers.name, values, negated=True))}."
        )
    labels = tuple(found.get(key, text.strip() or str(key)) for key, text in keys.items())
    if found and labels != tuple(joined.earlier.get("choices", ())):
        _report(str(answers.name), dict(zip(keys, labels, strict=True)), found, joined)
    return np.array([[*keys].index(key) + 1 for key in found], dtype=np.int64)[places], labels


def _report(
    column: str, labels: Mapping[Any, str], found: Mapping[Any, str], joined: Joined
) -> None:
    if any(key != code for code, key in enumerate(labels, 1)):
        codes = listing(f"'{text}' is {code}" for code, text in enumerate(labels.values(), 1))
        notify(f"Of the responses in '{column}', {codes}.")
    if absent := [text for key, text in labels.items() if key not in found]:
        notify(
            f"No trial has the response {quoted(absent)}. It stays among the choices, so correct "
            "choices= (--choices) if it was not on offer."
        )
    for key in (key for key, text in found.items() if names_no_response(key, text)):
        advice = joined.options.unanswered_at(column, [key])
        notify(f"'{found[key]}' counts as a response. If it means that none came, use {advice}.")


def _recovered(table: pd.DataFrame) -> dict[int, str]:
    """The labels of the codes that occur, from the column that the responses came from."""
    answered = table[table["response"] > 0]
    for name in table.columns:
        if name != "response" and names_keys(name):
            pairs = answered[["response", name]].drop_duplicates()
            if pairs[name].notna().all() and all(pairs[x].is_unique for x in pairs):
                return dict(zip(pairs["response"], as_text(pairs[name]), strict=True))
    return {}


def with_choices(table: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    table = table.copy(deep=False)
    table.attrs |= dict.fromkeys(("labels", "choices"), tuple(labels))
    return table


def with_numbers_named(
    table: pd.DataFrame, count: int, choices: Sequence[str] | None
) -> pd.DataFrame:
    """A table whose responses are numbered from 1, with their labels if it lacks them.

    pandas drops `attrs`, where they are kept, when it merges two tables. `count` is the number of
    responses, or 0 if that is not known.
    """
    if "labels" in table.attrs:
        return table
    found = _recovered(table)
    highest = int(table["response"].max())
    labels = [found.get(code, str(code)) for code in range(1, max(count, highest) + 1)]
    if choices is not None:
        keys = {*map(label_key, choices)}
        original = table.get("response_original", pd.Series()).dropna().unique()
        if keys & {*map(label_key, original)} or any(isinstance(key, float) for key in keys):
            return table  # the reader finds the responses themselves
        if found and {*map(label_key, found.values())} <= keys:
            return with_choices(table, labels)  # from which the reader can code them again
        if highest > len(choices):
            return table
        notify(f"The table's responses are numbers, which are taken for {quoted(choices)} in turn.")
        return with_choices(table, choices)
    if len(labels) < 2:
        return table
    if not count:
        notify(
            "The table does not name its responses (pandas drops them in a merge), so they are "
            f"taken to be {quoted(labels)}. If there are others, give choices=."
        )
    return with_choices(table, labels)

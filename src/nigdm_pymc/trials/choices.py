"""Numbered responses: from their labels to the codes 1 to K, and back."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..support import limits
from ..support.columns import names_keys, quoted
from ..support.errors import counted, listing, notify
from ..support.levels import Key, label, label_key
from .cell_values import as_text
from .joining import Joined
from .notes import Notes, with_notes
from .read_options import OptionNeeded, is_among
from .response_codes import Codes, Labels, distinct_answers
from .third_response import LONGEST_VALUE, MOST_LISTED, names_no_response


def as_read_before(answers: pd.Series, earlier: Notes) -> pd.Series:
    """The labels behind the codes of an earlier reading, or else the answers as they are."""
    names = dict(zip(earlier.codes, earlier.labels, strict=False))
    is_coded = answers.name == "response" and answers.dtype.kind == "i"
    return answers.map(names) if is_coded and names and answers.isin([*names]).all() else answers


def _before_coding(trials: pd.DataFrame, column: str, joined: Joined) -> pd.Series:
    """A table that was read before has codes as its responses, even once it has lost `attrs`."""
    answers = trials[column]
    options = joined.options
    if column != "response" or "response_original" not in trials or joined.earlier.labels:
        return answers
    original = trials["response_original"]
    if not answers.isin(range(-1, limits.RESPONSES.most + 1)).all() or original.isna().any():
        return answers
    _, found = distinct_answers(original, options.exact_labels)
    if not any(label_key(choice, options.exact_labels) in found for choice in options.named):
        return answers
    notify("The table was read before, so its responses are taken from 'response_original'.")
    return original


def code_choices(trials: pd.DataFrame, column: str, joined: Joined) -> tuple[Codes, Labels]:
    """Each answer's number among the choices, from 1, and their labels as the table spells them."""
    answers = _before_coding(trials, column, joined)
    exact = joined.options.exact_labels
    indices, found = distinct_answers(answers, exact)
    choices = {label_key(choice, exact): label(choice) for choice in joined.options.named}
    if found.keys() - choices:
        raise _not_among(choices, answers, joined)
    labels = {key: found.get(key, text.strip() or str(key)) for key, text in choices.items()}
    if found and tuple(labels.values()) != joined.earlier.choices:
        _report(str(answers.name), labels, found, joined)
    numbers = {key: number for number, key in enumerate(choices, 1)}
    codes = np.array([numbers[key] for key in found], dtype=np.int64)
    return codes[indices], tuple(labels.values())


def _not_among(choices: Mapping[Key, str], answers: pd.Series, joined: Joined) -> OptionNeeded:
    options = joined.options
    indices, found = distinct_answers(answers, options.exact_labels)
    counts = dict(zip(found, np.bincount(indices), strict=True))
    extra = [key for key in found if key not in choices]
    first = answers.index[indices == list(found).index(extra[0])][0]
    tally = listing(f"{quoted([found[key]])} ({counted(counts[key], 'trial')})" for key in extra)
    problem = (
        f"The response column '{answers.name}' holds {tally}, first at {joined.locate(first)}, "
        f"and choices= (--choices) has only {quoted(choices.values())}."
    )
    if len(extra) == len(found):
        return OptionNeeded(f"{problem} None of those occurs, so correct the choices.")
    values = [
        key if isinstance(key, float) else found[key][:LONGEST_VALUE] for key in extra[:MOST_LISTED]
    ]
    return OptionNeeded(
        f"{problem} Add a real response to the choices. If it means that none came, say so "
        f"with {options.unanswered_at(answers.name, values)}, and leave out a key that was not "
        f"allowed with {options.also_query(is_among(answers.name, values, negated=True))}."
    )


def _report(
    column: str, labels: Mapping[Key, str], found: Mapping[Key, str], joined: Joined
) -> None:
    if any(key != code for code, key in enumerate(labels, 1)):
        codes = listing(f"'{text}' is {code}" for code, text in enumerate(labels.values(), 1))
        notify(f"Of the responses in '{column}', {codes}.")
    if absent := [text for key, text in labels.items() if key not in found]:
        notify(
            f"No trial has the response {quoted(absent)}. It stays among the choices, so correct "
            "choices= (--choices) if it was not on offer."
        )
    for key, text in found.items():
        if names_no_response(key, text):
            advice = joined.options.unanswered_at(column, [key])
            notify(f"'{text}' counts as a response. If it means that none came, use {advice}.")


def _recovered(table: pd.DataFrame) -> dict[int, str]:
    """The labels of the codes that occur, from the column that the responses came from."""
    answered = table[table["response"] > 0]
    for name in table.columns:
        if name != "response" and names_keys(name):
            pairs = answered[["response", name]].drop_duplicates()
            if pairs[name].notna().all() and pairs[name].is_unique and pairs["response"].is_unique:
                return dict(zip(pairs["response"], as_text(pairs[name]), strict=True))
    return {}


def with_choices(table: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    return with_notes(table, labels=tuple(labels), choices=tuple(labels))


def with_numbers_named(
    table: pd.DataFrame, count: int, choices: Sequence[str] | None
) -> pd.DataFrame:
    """A table whose responses are numbered from 1, with their labels if it lacks them.

    pandas drops `attrs`, where they are kept, when it merges two tables. `count` is the number of
    responses, or 0 if that is not known.
    """
    if Notes.of(table).labels:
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

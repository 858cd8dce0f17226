"""From the user's coding of responses to +1 and −1."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..support import limits
from ..support.arrays import Floats, Indices
from ..support.columns import folded, names_keys, quoted
from ..support.errors import counted, listing, notify
from ..support.levels import SPACE_BAR, Key, label_key
from .cell_values import as_text
from .joining import Joined
from .read_options import Label, OptionNeeded, as_literal
from .spellings import is_plain
from .third_response import Response, describe_extras, names_no_response, unanswered_hint
from .timeouts import without_key

type Labels = tuple[str, ...]  # by rising code, or empty if the responses need none
type Codes = NDArray[np.int64]
type Side = Mapping[Key, Label]  # the responses that the user named for one boundary

_USUAL = 0.05  # of the trials. A third response with this share is more than a slip.
_ENOUGH_TO_MATCH = 10  # trials of each response, so that a column does not match them by chance


def distinct_answers(answers: pd.Series, exact: bool) -> tuple[Indices, dict[Key, str]]:
    """For each trial the index of its response in the dict, which gives each one's spelling."""
    codes, values = pd.factorize(as_text(answers) if answers.dtype == object else answers)
    texts = list(as_text(pd.Series(values)))
    keys = [label_key(text, exact) for text in texts]
    found = dict(zip(keys, texts, strict=True))
    indices = {key: index for index, key in enumerate(found)}
    return np.array([indices[key] for key in keys], dtype=np.intp)[codes], found


def plain_codes(indices: Indices, found: Collection[Key]) -> Codes:
    """Those of a coding that needs no labels, in which 1 is the upper boundary."""
    return np.where([key == 1 for key in found], 1, -1)[indices]


def code_responses(answers: pd.Series, times: Floats, joined: Joined) -> tuple[Codes, Labels]:
    """Answers as ±1, and the labels of the lower and the upper boundary if they have any.

    `times` serve only to advise.
    """
    options = joined.options
    indices, found = distinct_answers(answers, options.exact_labels)
    if not options.named and is_plain(set(found)):
        if any(word in folded(answers.name) for word in ("error", "incorrect", "wrong")):
            notify(
                f"1 in '{answers.name}' is the upper boundary. If that marks an error, upper=0 "
                "(--upper 0) puts the correct responses there instead."
            )
        return plain_codes(indices, found), ()

    upper = {label_key(given, options.exact_labels): given for given in options.upper}
    lower = {label_key(given, options.exact_labels): given for given in options.lower}
    named = upper | lower
    counts = zip(found.values(), np.bincount(indices, minlength=len(found)), strict=True)
    tally = listing(f"{quoted([text])} ({counted(count, 'trial')})" for text, count in counts)
    holds = f"The response column '{answers.name}' holds {tally}."
    if both := [given for key, given in upper.items() if key in lower]:
        raise OptionNeeded(f"upper= (--upper) and lower= (--lower) are both '{both[0]}'. {holds}")
    others = [key for key in found if key not in named]
    absent = [given for key, given in named.items() if key not in found]
    if (absent and others) or len(others) > options.unnamed_boundaries:
        keyless = without_key(joined.frame.loc[answers.index], joined)
        responses = Response.each(found, indices, answers.index, times, keyless)
        if not absent:
            advice = _advice_on_extras(str(answers.name), responses, upper, lower, joined)
            raise OptionNeeded(f"{holds} {advice}")
        remedy = "Correct upper= (--upper) or lower= (--lower)."
        if len(others) == options.unnamed_boundaries:
            remedy += " If it never occurs, name both responses."
        remedy += unanswered_hint(str(answers.name), responses, named, options)
        raise OptionNeeded(f"No trial has the response '{absent[0]}'. {holds} {remedy}")
    if not named:
        raise OptionNeeded(f"{holds} Say which is the upper boundary with upper= (--upper).")

    high = _label_of(upper, found)
    low = _label_of(lower, found)
    rest = found[others[0]] if others else f"not {high or low}"
    high = high or rest
    low = low or rest
    if found:
        notify(
            f"In '{answers.name}', '{high}' is the upper boundary (+1) and '{low}' the lower (−1)."
        )
    if others and names_no_response(others[0], rest):
        advice = options.unanswered_at(answers.name, others)
        notify(f"'{rest}' counts as a response. If it means that none came, say so with {advice}.")
    is_upper = [key in upper if upper else key not in lower for key in found]
    codes = np.where(is_upper, 1, -1)[indices]
    return codes, () if is_plain({*found, *named}) else (low, high)


def _label_of(side: Side, found: Mapping[Key, str]) -> str:
    """A boundary's responses, as the table spells them."""
    texts = [found.get(key, str(given).strip() or SPACE_BAR) for key, given in side.items()]
    return " or ".join(texts)


def _advice_on_extras(
    column: str, responses: list[Response], upper: Side, lower: Side, joined: Joined
) -> str:
    """What to do about more than two responses, with the likeliest remedy first."""
    named = {*upper, *lower}
    extras = describe_extras(column, responses, named, joined)
    extras += _shared_boundary_hint(responses, upper, lower)
    choices = _choices_hint(responses)
    if not choices:
        return extras
    third = responses[2]
    is_usual = third.count >= _USUAL * sum(one.count for one in responses)
    if not named and is_usual and not third.seems_unanswered:
        return f"{choices} Otherwise: {extras}"
    return f"{extras} {choices}"


def _shared_boundary_hint(responses: list[Response], upper: Side, lower: Side) -> str:
    real = [one for one in responses if not one.seems_unanswered]
    if not 2 < len(real) <= limits.RESPONSES.most:
        return ""
    side = "upper" if lower and not upper else "lower"
    opposite = upper or lower
    values = ", ".join(as_literal(one.value) for one in real if one.key not in opposite)
    return (
        " If several responses belong to one boundary, as kinds of error do, list them: "
        f"{side}=[{values if opposite else '…'}] (--{side}, with commas)."
    )


def _choices_hint(responses: list[Response]) -> str:
    real = sorted((one.value for one in responses if not one.named_as_none), key=str)
    if not 2 < len(real) <= limits.RESPONSES.most:
        return ""
    return (
        f"If the task has {len(real)} responses, name them for a RaceModel with "
        f"choices=[{', '.join(map(as_literal, real))}] (--choices)."
    )


def recovered_labels(trials: pd.DataFrame) -> Labels:
    """The labels of a table that was read before, from the column that its responses came from.

    pandas drops `attrs`, where the labels are kept, when it merges two tables.
    """
    codes = trials["response"].to_numpy()
    sides = [np.flatnonzero(codes == side) for side in (-1, 1)]
    many = min(map(len, sides)) >= _ENOUGH_TO_MATCH
    names = [name for name in trials.columns if name != "response" and (many or names_keys(name))]
    for name in sorted(names, key=lambda name: not names_keys(name)):
        if not names_keys(name) and trials[name].dtype.kind in "bf":
            continue
        if labels := _labels_in(trials[name], sides):
            if not name.startswith("response_original"):
                notify(
                    f"The table has no labels for its responses (pandas drops them in a merge), "
                    f"so those of '{name}' are used: '{labels[1]}' for the upper boundary and "
                    f"'{labels[0]}' for the lower."
                )
            return labels
    return ()


def _labels_in(column: pd.Series, sides: list[Indices]) -> Labels:
    """The column's value at each boundary, if it has just one there and they differ."""
    found: list[str | None] = []
    for side in sides:
        # The first few trials rule out nearly every column, without the cost of the rest.
        if _varies(column.take(side[:50])) or _varies(column.take(side)):
            return ()
        found.append(as_text(column.take(side[:1])).iloc[0] if len(side) else None)
    low, high = found
    if low == high or is_plain({label_key(text) for text in found if text is not None}):
        return ()
    return low or f"not {high}", high or f"not {low}"


def _varies(values: pd.Series) -> bool:
    return bool(values.isna().any()) or as_text(values).nunique() > 1

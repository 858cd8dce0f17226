"""From the user's coding of responses to +1 and −1."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..support import limits
from ..support.arrays import Floats, Indices
from ..support.columns import folded, names_keys, quoted
from ..support.errors import InputError, counted, listing, notify
from .cells import as_text
from .joining import Joined
from .labels import SPACE_BAR, Key, is_plain, label_key
from .options import as_literal
from .third_response import Response, describe_extras, names_no_response, unanswered_hint
from .timeouts import without_key

type Labels = tuple[str, ...]
type Signs = NDArray[np.int64]

_USUAL = 0.05  # of the trials. A third response with this share is more than a slip.
_ENOUGH_TO_MATCH = 10  # trials of each response, so that a column does not match them by chance


def distinct_answers(answers: pd.Series, exact: bool) -> tuple[Indices, dict[Key, str]]:
    """For each trial the place of its response in the dict, which gives each one's spelling."""
    codes, values = pd.factorize(as_text(answers) if answers.dtype == object else answers)
    texts = list(as_text(pd.Series(values)))
    keys = [label_key(text, exact) for text in texts]
    found = dict(zip(keys, texts, strict=True))
    places = {key: place for place, key in enumerate(found)}
    return np.array([places[key] for key in keys], dtype=np.intp)[codes], found


def code_responses(
    answers: pd.Series, times: Floats, joined: Joined
) -> tuple[Signs, Labels | None]:
    """Answers as ±1, and the labels of the lower and the upper boundary if they have any.

    `times` serve only to advise.
    """
    options = joined.options
    codes, found = distinct_answers(answers, options.exact_labels)
    if not options.named and is_plain(set(found)):
        if any(word in folded(answers.name) for word in ("error", "incorrect", "wrong")):
            notify(
                f"1 in '{answers.name}' is the upper boundary. If that marks an error, upper=0 "
                "(--upper 0) puts the correct responses there instead."
            )
        return np.where([key == 1 for key in found], 1, -1)[codes], None

    top, bottom = (
        {label_key(x, options.exact_labels): x for x in side}
        for side in (options.upper, options.lower)
    )
    named = top | bottom
    others = [key for key in found if key not in named]
    counts = zip(found.values(), np.bincount(codes, minlength=len(found)), strict=True)
    tally = listing(f"{quoted([text])} ({counted(n, 'trial')})" for text, n in counts)
    holds = f"The response column '{answers.name}' holds {tally}."
    if both := [x for key, x in top.items() if key in bottom]:
        raise InputError(f"upper= (--upper) and lower= (--lower) are both '{both[0]}'. {holds}")
    absent = [label for key, label in named.items() if key not in found]
    unnamed = options.unnamed_boundaries
    if (absent and others) or len(others) > unnamed:
        keyless = without_key(joined.frame.loc[answers.index], joined)
        responses = Response.each(found, codes, answers.index, times, keyless)
        if not absent:
            extras = describe_extras(str(answers.name), responses, named, joined)
            race = _race_hint(responses)
            third = responses[2]
            extras += _shared_boundary_hint(responses, top, bottom)
            if (
                race
                and not named
                and third.count >= _USUAL * len(codes)
                and not third.seems_unanswered
            ):
                raise InputError(f"{holds}{race} Otherwise: {extras}")
            raise InputError(f"{holds} {extras}{race}")
        alone = " If it never occurs, name both responses." if len(others) == unnamed else ""
        hint = unanswered_hint(str(answers.name), responses, named, options)
        raise InputError(
            f"No trial has the response '{absent[0]}'. {holds} Correct upper= (--upper) or "
            f"lower= (--lower).{alone}{hint}"
        )
    if not named:
        raise InputError(f"{holds} Say which is the upper boundary with upper= (--upper).")

    high, low = (
        " or ".join(found.get(key, str(x).strip() or SPACE_BAR) for key, x in side.items())
        for side in (top, bottom)
    )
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
    is_upper = [key in top if top else key not in bottom for key in found]
    return np.where(is_upper, 1, -1)[codes], None if is_plain({*found, *named}) else (low, high)


def _shared_boundary_hint(
    responses: list[Response], top: Collection[Key], bottom: Collection[Key]
) -> str:
    real = [one for one in responses if not one.seems_unanswered]
    if not 2 < len(real) <= limits.RESPONSES.most:
        return ""
    side, opposite = ("upper", bottom) if bottom and not top else ("lower", top)
    values = ", ".join(as_literal(one.value) for one in real if one.key not in opposite)
    return (
        " If several responses belong to one boundary, as kinds of error do, list them: "
        f"{side}=[{values if opposite else '…'}] (--{side}, with commas)."
    )


def _race_hint(responses: list[Response]) -> str:
    real = sorted((one.value for one in responses if not one.named_as_none), key=str)
    if not 2 < len(real) <= limits.RESPONSES.most:
        return ""
    return (
        f" If the task has {len(real)} responses, name them for a RaceModel with "
        f"choices=[{', '.join(map(as_literal, real))}] (--choices)."
    )


def recovered_labels(trials: pd.DataFrame) -> Labels | None:
    """The labels of a table that was read before, from the column that its responses came from.

    pandas drops `attrs`, where the labels are kept, when it merges two tables.
    """
    signs = trials["response"].to_numpy()
    sides = [np.flatnonzero(signs == side) for side in (-1, 1)]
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
    return None


def _labels_in(column: pd.Series, sides: list[Indices]) -> Labels | None:
    """The column's value at each boundary, if it has just one there and they differ."""
    found: list[str | None] = []
    for side in sides:
        # The first few trials rule out nearly every column, without the cost of the rest.
        for values in map(column.take, (side[:50], side)):
            if values.isna().any() or (texts := as_text(values)).nunique() > 1:
                return None
        found.append(texts.iloc[0] if len(texts) else None)
    low, high = found
    if low == high or is_plain({label_key(text) for text in found if text is not None}):
        return None
    return low or f"not {high}", high or f"not {low}"

"""From the user's coding of responses to +1 and −1."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, counted, listing, notify
from .cells import as_text
from .columns import folded, quoted

type Label = str | float | bool
type Key = str | float

_PLAIN_CODINGS = ({0.0, 1.0}, {-1.0, 1.0})


def label_key(label: object) -> Key:
    """What a label means, however it is spelt: 1, "1.0" and "true" are one response."""
    text = folded(label).replace("−", "-")
    try:
        return text if text == "nan" else float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text


def code_responses(
    answers: pd.Series, upper: Label | None, lower: Label | None, locate: Callable[[int], str]
) -> tuple[NDArray[np.int64], tuple[str, str] | None]:
    """Answers as ±1, and the labels of the lower and the upper boundary if they have any."""
    codes, values = pd.factorize(as_text(answers) if answers.dtype == object else answers)
    texts = list(as_text(pd.Series(values)))
    keys = [label_key(text) for text in texts]
    found = dict(zip(keys, texts, strict=True))
    plain = any(set(found) <= coding for coding in _PLAIN_CODINGS)
    if upper is None and lower is None and plain:
        if any(word in folded(answers.name) for word in ("error", "incorrect", "wrong")):
            notify(
                f"1 in '{answers.name}' is the upper boundary. If that marks an error, upper=0 "
                "(--upper 0) puts the correct responses there instead."
            )
        return np.where([key == 1 for key in keys], 1, -1)[codes], None

    counts = dict.fromkeys(found, 0)
    for key, count in zip(keys, np.bincount(codes, minlength=len(keys)), strict=True):
        counts[key] += int(count)
    tally = listing(f"{quoted([found[key]])} ({counted(n, 'trial')})" for key, n in counts.items())
    holds = f"The response column '{answers.name}' holds {tally}."
    named = [label for label in (upper, lower) if label is not None]
    top, bottom = (None if label is None else label_key(label) for label in (upper, lower))
    if top is not None and top == bottom:
        raise InputError(f"upper= (--upper) and lower= (--lower) are both '{upper}'. {holds}")
    others = sorted((key for key in found if key not in (top, bottom)), key=lambda k: -counts[k])
    absent = [label for label in named if label_key(label) not in found]
    if absent and others:
        alone = " If it never occurs, name both responses." if len(found) == len(named) == 1 else ""
        raise InputError(
            f"No trial has the response '{absent[0]}'. {holds} Correct upper= (--upper) or "
            f"lower= (--lower).{alone}"
        )
    if len(found) > 2:
        odd = others[2 - len(named)]
        row = answers.index[np.array([key == odd for key in keys])[codes]][0]
        name = str(answers.name) if str(answers.name).isidentifier() else f"`{answers.name}`"
        value = found[odd] if isinstance(odd, float) else repr(found[odd][:60])
        raise InputError(
            f"{holds} A choice has two responses, and {quoted([found[odd]])} at {locate(row)} is "
            f'a third. Leave such trials out with query= (--query) "{name} != {value}", or, if '
            "they were not answered, leave their response empty."
        )
    if not named:
        raise InputError(f"{holds} Say which is the upper boundary with upper= (--upper).")

    rest = found[others[0]] if others else f"not {found.get(label_key(named[0]), named[0])}"
    high, low = (
        rest if label is None else found.get(label_key(label), str(label).strip())
        for label in (upper, lower)
    )
    if found:
        notify(
            f"In '{answers.name}', '{high}' is the upper boundary (+1) and '{low}' the lower (−1)."
        )
    is_upper = [key != bottom if top is None else key == top for key in keys]
    plain = any({*found, *map(label_key, named)} <= coding for coding in _PLAIN_CODINGS)
    return np.where(is_upper, 1, -1)[codes], None if plain else (low, high)

"""A column that names each trial's correct response."""

import numpy as np
import pandas as pd

from ..arrays import Indices
from ..errors import InputError
from ..trials.columns import quoted
from ..trials.labels import label_key
from ..trials.levels import label

type Answers = tuple[tuple[str, int], ...]  # labels, each with its response's code


def _code(text: str, answers: Answers) -> int:
    exact = [code for known, code in answers if known == text]
    alike = {code for known, code in answers if label_key(known) == label_key(text)}
    return exact[0] if exact else alike.pop() if len(alike) == 1 else 0


def correct_codes(column: pd.Series, answers: Answers) -> Indices:
    """0 where the column is empty."""
    places, values = pd.factorize(column)
    levels = [*map(label, values.tolist())]
    codes = [_code(level, answers) for level in levels]
    if not (unknown := [x for x, code in zip(levels, codes, strict=True) if not code]):
        return np.array([*codes, 0])[places]

    each = dict.fromkeys(code for _, code in answers)
    responses = [next(text for text, own in answers if own == code) for code in each]
    name, pair = column.name, ""
    if len(responses) == len(levels) == 2:
        pair = (
            f" Or give the level for which '{responses[0]}' is correct, as in "
            f'stimulus=("{name}", "{levels[0]}") (--stimulus {name}={levels[0]}).'
        )
    raise InputError(
        f"The stimulus column {name} has {quoted(unknown)}, which names no response, first in row "
        f"{column.index[places == levels.index(unknown[0])][0]}. The responses are "
        f"{quoted(responses)}. Give a column that holds each trial's correct response, under "
        f"those labels.{pair}"
    )

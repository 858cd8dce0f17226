"""What to tell a user whose response column holds more than two values.

Errors can be rarer than timeouts, so frequency is the last thing that decides which are extra.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Indices, Mask
from ..support.columns import quoted
from ..support.levels import Key
from .joining import Joined
from .read_options import Options, in_query, is_among

_ACCURACY = re.compile(r"acc|corr|err|score", re.IGNORECASE)
_NO_RESPONSE = re.compile(
    r"timed?[ _-]?out|too[ _-]?(?:slow|late)|no[ _-]?(?:resp\w*|answer|key)"
    r"|omi\w+|miss(?:ed|ing)|nr",
    re.IGNORECASE,
)
_USUAL_CODES = (-9999, -999, -99, -9, 99, 999, 9999)
MOST_LISTED = 12  # values in a query that a message offers
LONGEST_VALUE = 200  # characters of each


def names_no_response(key: Key, text: str) -> bool:
    return key in _USUAL_CODES or bool(_NO_RESPONSE.fullmatch(text))


@dataclass(frozen=True)
class Response:
    key: Key
    text: str
    count: int
    first: int  # the position of its first trial
    keyless: bool  # none of its trials has a key in another column
    slowest: bool  # each of its trials is slower than nearly all others

    @classmethod
    def each(
        cls, found: Mapping[Key, str], codes: Indices, rows: pd.Index, times: Floats, keyless: Mask
    ) -> list["Response"]:
        """The responses, most frequent first."""
        trials = pd.DataFrame({"time": times, "keyless": keyless, "position": rows})
        groups = trials.groupby(codes)
        counts = groups.size()
        firsts = groups["position"].first()
        without_key = groups["keyless"].all()
        fastest = groups["time"].min()
        # Among 100 other trials, one may be slower: a deadline is not kept to the millisecond.
        as_slow = len(times) - np.searchsorted(np.sort(times), fastest)
        slowest = as_slow - counts <= (len(times) - counts) // 100
        responses = map(cls, found, found.values(), counts, firsts, without_key, slowest)
        return sorted(responses, key=lambda one: -one.count)

    @property
    def named_as_none(self) -> bool:
        return names_no_response(self.key, self.text)

    @property
    def seems_unanswered(self) -> bool:
        return self.keyless or self.named_as_none or self.slowest

    @property
    def value(self) -> Key:
        """As a query would name it."""
        return self.key if isinstance(self.key, float) else self.text[:LONGEST_VALUE]


def describe_extras(
    column: str, responses: list[Response], named: Collection[Key], joined: Joined
) -> str:
    """Which values are beyond the two of a choice, and the arguments that deal with them."""
    options = joined.options
    keys = {one.key for one in responses}
    real = {*named, *_usual_pair(column, keys)}

    def doubts(one: Response) -> tuple[bool, ...]:
        is_named = one.key in named
        return not is_named, one.key not in real, one.keyless, one.named_as_none, one.slowest

    ranked = sorted(responses, key=doubts)
    count = len(named) + options.unnamed_boundaries  # of the real responses
    extras = ranked[count:]
    text = (
        f"A choice has two responses, and {quoted([extras[0].text])} at "
        f"{joined.locate(extras[0].first)} is a third."
    )
    if len(extras) > MOST_LISTED:
        return (
            f"{text} Check response= (--response), or leave out rows that are not trials with "
            "query= (--query)."
        )
    none = [one for one in extras if one.seems_unanswered or (one.key == -1 and {0, 1} <= real)]
    rest = [one for one in extras if one not in none]
    if none:
        advice = options.unanswered_at(column, [one.value for one in none])
        text += (
            f" If {quoted(one.text for one in none)} means no response, keep those "
            f"trials as unanswered with {advice}."
        )
        if not rest and not any(one.named_as_none or isinstance(one.key, float) for one in none):
            text += " But rows that are not trials, such as a survey, need query= (--query)."
    if rest and ranked[count - 1].key not in real:
        opening = text if none else "A choice has two responses."
        return f"{opening} {_undecided(column, rest)}"
    if rest:
        values = [one.value for one in rest]
        text += (
            f" If {quoted(one.text for one in rest)} is a key that was not allowed, leave those "
            f"trials out with {options.also_query(is_among(column, values, negated=True))}."
        )
        if not none:
            advice = options.unanswered_at(column, values)
            text += f" But if it means no response, keep them with {advice}."
    return text


def _usual_pair(column: str, keys: set[Key]) -> set[Key]:
    """The two responses, where the column's name or its words give them away."""
    if {0, 1} <= keys and _ACCURACY.search(column):
        return {0, 1}
    words = {key for key in keys if str(key).lower() in ("correct", "incorrect", "error", "wrong")}
    return words if any(str(word).lower() == "correct" for word in words) else set()


def _undecided(column: str, rarest: list[Response]) -> str:
    """Nothing but frequency tells the responses apart, so no trials are offered for dropping."""
    return (
        f"Of those that may be responses, {quoted(one.text for one in rarest)} is the rarest, but "
        "errors can be rarer than a third response. Name the two with upper= (--upper) and lower= "
        "(--lower). Keep the trials of a code for no response with "
        f'unanswered="{in_query(column)} == CODE" (--unanswered), and leave out those of a key '
        "that was not allowed with query= (--query)."
    )


def unanswered_hint(
    column: str, responses: list[Response], named: Collection[Key], options: Options
) -> str:
    """A sentence for a table that has timeouts, and lacks one of the two named responses."""
    none = [one for one in responses if one.key not in named and one.seems_unanswered]
    if not none or len(named) < 2 or len(responses) < 2:
        return ""
    advice = options.unanswered_at(column, [one.value for one in none])
    return f" If {quoted(one.text for one in none)} means no response, say so with {advice}."

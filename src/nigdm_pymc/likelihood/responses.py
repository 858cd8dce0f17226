"""The responses of a process, and their codes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..support.arrays import Floats, position
from ..support.errors import InputError, listing
from ..support.parameters import observed_names


class Responses(NamedTuple):
    """A process's responses, in the order in which results show them. 0 is the code of none."""

    codes: tuple[int, ...]
    names: tuple[str, ...]  # if the trials have no labels
    noun: str = "response"  # what a name is the name of
    synonyms: tuple[tuple[str, int], ...] = ()
    # Only the sum of their tails is known, and each is given an equal share of it.
    tails_are_pooled: bool = False
    may_never_come: bool = False  # so the tails after an infinite time need not be 0
    ratings: int = 0  # the levels of a rating that comes with each, coded from 1, with 0 for none

    @property
    def observed(self) -> tuple[str, ...]:
        """What a trial records."""
        return observed_names(self.ratings > 0)

    def name_of(self, code: int) -> str:
        return self.names[self.codes.index(code)]


BOUNDARIES = Responses(
    (1, -1), ("upper", "lower"), "boundary", (("0", -1), ("false", -1), ("true", 1))
)


def numbered_codes(count: int) -> tuple[int, ...]:
    return tuple(range(1, count + 1))


def with_codes(codes: tuple[int, ...]) -> Responses:
    """Responses that are 1 and −1, or else 1 to K, and that need not be boundaries."""
    if codes == BOUNDARIES.codes:
        return BOUNDARIES._replace(noun="response")
    return Responses(codes, tuple(map(str, codes)))


def as_observed(columns: Iterable[Any], deadlines: Any) -> Floats:
    """Trials as the distributions take them. An unanswered one has its deadline as its time."""
    rt, response, *others = columns
    return np.stack([np.where(response == 0, deadlines, rt), response, *others], axis=-1)


def check_responses(
    rt: Floats, response: Floats, deadline: Floats, known: Responses = BOUNDARIES
) -> None:
    """Refuse a response that is neither one of those known, nor 0 at the deadline."""
    allowed = "1 (upper), -1 (lower)"
    remedy = "the lower boundary, recode it as -1"
    if -1 not in known.codes:
        allowed = listing(known.codes)
        remedy = "the first response, number them from 1"
    if np.any(bad := ~np.isin(response, (*known.codes, 0))):
        raise InputError(
            f"A response must be {allowed} or 0 (none), not {response[bad].flat[0]:g}"
            f"{position(bad)}. The order is rt, then response."
        )
    endless = np.isinf(deadline) & (not known.may_never_come)
    if np.any(bad := (response == 0) & ((rt < deadline) | endless)):
        raise InputError(
            f"There is a response of 0 before the deadline{position(bad)}. 0 means no response. "
            f"If it stands for {remedy}."
        )
    if np.any(bad := (response != 0) & np.isnan(rt)):
        raise InputError(f"A response has no time{position(bad)}. Leave the trial out.")

"""What a parameter is, and the parameters that every family has. Each family adds its own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .errors import InputError


@dataclass(frozen=True)
class Parameter:
    """A parameter's meaning, its range and how a model treats it by default."""

    name: str
    meaning: str
    lower: float = -math.inf
    upper: float = math.inf
    ends: str = "()"  # whether each end of the range is allowed, as in "[)"
    link: str = "identity"
    prior: str = ""  # of the typical value, in the parameter's own units
    effect: float = 1.0  # prior SD of a difference between conditions, on the default link's scale
    spread: float = 1.0  # scale of the half-normal prior on the SD between groups, likewise
    least_spread: float = 0.0  # where that prior is cut, for the SD of an intercept
    start: float = 0.0  # where optimisation begins
    even: bool = False  # it is sampled as an absolute value, since it may well be 0
    neutral: float | None = None  # what it is if left out, as by a fit saved before it existed
    seconds: bool = False  # it is a time
    by_subject: bool = False  # `subject=` gives each subject its own, even without a predictor
    rarely_one: bool = False  # whoever fixes it at 1 probably meant the formula "1"
    is_defined: bool = False  # by the user, so its prior has no default

    def allows(self, value: Any) -> Any:
        """Whether each value is in range. It works on numbers, arrays and PyTensor variables."""
        above = value >= self.lower if self.ends[0] == "[" else value > self.lower
        return above & (value <= self.upper if self.ends[1] == "]" else value < self.upper)

    @property
    def range(self) -> str:
        """The range in words, to follow "must be"."""
        low = f"{'at least' if self.ends[0] == '[' else 'above'} {self.lower:g}"
        high = f"{'at most' if self.ends[1] == ']' else 'below'} {self.upper:g}"
        if math.isfinite(self.upper):
            return f"{low} and {high}"
        if self.lower == -math.inf:
            return "a finite number"
        if self.ends[1] == "]":
            return low
        return f"a finite number of {low}" if self.ends[0] == "[" else f"a finite number {low}"

    def check(self, value: float) -> None:
        if not self.allows(value):
            hint = f" To estimate it, give the text: {self.name}='1'." if value == 1 else ""
            raise InputError(
                f"{self.name} ({self.meaning}) must be {self.range}, not {value:g}.{hint}"
            )


def by_name(*parameters: Parameter) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in parameters}


def some_of(table: Mapping[str, Parameter], *names: str) -> dict[str, Parameter]:
    return {name: table[name] for name in names}


def observed_names(is_rated: bool) -> tuple[str, ...]:
    """What is observed on a trial, under the names that likelihoods and simulators give it."""
    return ("rt", "response", "rating") if is_rated else ("rt", "response")


# No two-choice task has a median time of 20 s, and nobody decides in a median of 100 ms.
SECONDS_BELOW = 20
MILLISECONDS_ABOVE = 100

SHARED_PARAMETERS = by_name(
    Parameter(
        "t",
        "non-decision time in seconds",
        lower=0,
        ends="[)",
        link="log",
        prior="LogNormal(-1, 0.7)",
        effect=0.3,
        spread=0.4,
        start=0.3,
        seconds=True,
        by_subject=True,
        rarely_one=True,
    ),
    Parameter(
        "st",
        "width of variation in t",
        lower=0,
        ends="[)",
        link="log",
        prior="HalfNormal(0.2)",
        effect=0.5,
        spread=0.4,
        start=0.1,
        even=True,
        neutral=0.0,
        seconds=True,
        rarely_one=True,
    ),
    Parameter(
        "lapse",
        "probability of a guess",
        lower=0,
        upper=1,
        ends="[]",
        link="logit",
        prior="Beta(1, 30)",
        effect=0.7,
        spread=0.7,
        start=0.02,
        neutral=0.0,
        rarely_one=True,
    ),
    Parameter(
        "omission",
        "probability of no response, whatever the decision",
        lower=0,
        upper=1,
        ends="[)",
        link="logit",
        prior="Beta(1, 30)",
        effect=1.0,
        spread=1.5,
        start=0.02,
        neutral=0.0,
    ),
    Parameter(
        "fast_guess",
        "probability of a fast guess",
        lower=0,
        upper=1,
        ends="[)",
        link="logit",
        prior="Beta(1, 15)",
        effect=1.0,
        spread=1.5,
        start=0.04,
        neutral=0.0,
    ),
    Parameter(
        "guess_time",
        "median time of a fast guess in seconds",
        lower=0,
        link="log",
        prior="LogNormal(-1.5, 0.4)",
        effect=0.3,
        spread=0.3,
        start=0.2,
        neutral=0.2,
        seconds=True,
        rarely_one=True,
    ),
    # Without lapses it has no effect.
    Parameter("lapse_max", "latest time of a guess", lower=0, start=1, neutral=1.0),
    Parameter(
        "deadline", "time after which a trial is unanswered", lower=0, ends="(]", neutral=math.inf
    ),
)
CONTAMINANTS = ("omission", "fast_guess", "guess_time")  # a model has them if its trials need them

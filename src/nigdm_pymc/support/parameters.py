"""The parameter table. Checks, models, the command line and the report all read it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from .errors import InputError


@dataclass(frozen=True)
class Parameter:
    """A parameter's meaning, its range and how a model treats it by default."""

    name: str
    meaning: str
    lower: float
    upper: float
    ends: str = "()"  # whether each end of the range is allowed, as in "[)"
    link: str = "identity"
    prior: str = ""  # of the typical value, in the parameter's own units
    effect: float = 1.0  # prior SD of a difference between conditions, on the default link's scale
    spread: float = 1.0  # scale of the half-normal prior on the SD between groups, likewise
    start: float = 0.0  # where optimisation begins
    even: bool = False  # it is sampled as an absolute value, since it may well be 0
    neutral: float | None = None  # what it is if left out, as by a fit saved before it existed
    seconds: bool = False  # it is a time
    is_extra: bool = False  # results omit it while it is neutral, and so keep their rows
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
        return low if self.ends[1] == "]" else f"a finite number {low}".replace("r at", "r of at")

    def check(self, value: float) -> None:
        if not self.allows(value):
            hint = f" To estimate it, give the text: {self.name}='1'." if value == 1 else ""
            raise InputError(
                f"{self.name} ({self.meaning}) must be {self.range}, not {value:g}.{hint}"
            )


# No two-choice task has a median time of 20 s, and nobody decides in a median of 100 ms.
SECONDS_BELOW = 20
MILLISECONDS_ABOVE = 100

MOST_ACCUMULATORS = 10

_INF = math.inf
# fmt: off
_TABLE = (
    #         name, meaning, range, link, prior, effect, spread, start
    Parameter("v", "mean drift", -_INF, _INF, "()", "identity", "Normal(0, 3)", 2, 1, 0),
    Parameter("a", "distance between the boundaries", 0, _INF, "()", "log", "LogNormal(0.4, 0.6)", 0.5, 0.4, 1.5),
    Parameter("t", "non-decision time in seconds", 0, _INF, "[)", "log", "LogNormal(-1, 0.7)", 0.3, 0.4, 0.3, seconds=True),
    Parameter("z", "start as a fraction of a", 0, 1, "()", "logit", "Beta(6, 6)", 0.5, 0.3, 0.5, neutral=0.5),
    Parameter("sv", "variation in drift between trials", 0, _INF, "[)", "log", "HalfNormal(1)", 0.5, 0.4, 0.5, True, neutral=0.0),
    Parameter("sn", "variation in precision between trials", 0, 1, "[)", "logit", "HalfNormal(0.35)", 0.5, 0.4, 0.2, True, neutral=0.0),
    Parameter("sz", "width of variation in z", 0, 1, "[]", "logit", "HalfNormal(0.5)", 0.5, 0.4, 0.2, True, neutral=0.0),
    Parameter("st", "width of variation in t", 0, _INF, "[)", "log", "HalfNormal(0.2)", 0.5, 0.4, 0.1, True, neutral=0.0, seconds=True),
    Parameter("collapse", "share of a that the boundaries lose each second", 0, _INF, "[)", "log", "HalfNormal(1)", 1.5, 0.4, 0.1, True, neutral=0.0, is_extra=True),
    Parameter("pulse", "height of the pulse from the irrelevant feature", -_INF, _INF, "()", "identity", "Normal(0, 0.25)", 0.1, 0.1, 0.05),
    Parameter("pulse_time", "time of the pulse's peak in seconds", 0, _INF, "()", "log", "LogNormal(-2.4, 0.7)", 0.5, 0.4, 0.09, seconds=True),
    Parameter("start", "range of a ballistic accumulator's start", 0, _INF, "[)", "log", "HalfNormal(1)", 0.5, 0.4, 0.5, True),
    Parameter("lapse", "probability of a guess", 0, 1, "[]", "logit", "Beta(1, 30)", 0.7, 0.7, 0.02, neutral=0.0),
    Parameter("omission", "probability of no response, whatever the decision", 0, 1, "[)", "logit", "Beta(1, 30)", 1.0, 1.5, 0.02, neutral=0.0, is_extra=True),
    Parameter("fast_guess", "probability of a fast guess", 0, 1, "[)", "logit", "Beta(1, 15)", 1.0, 1.5, 0.04, neutral=0.0, is_extra=True),
    Parameter("guess_time", "median time of a fast guess in seconds", 0, _INF, "()", "log", "LogNormal(-1.5, 0.4)", 0.3, 0.3, 0.2, neutral=0.2, seconds=True, is_extra=True),
    Parameter("lapse_max", "latest time of a guess", 0, _INF, start=1, neutral=1.0),  # without lapses it has no effect
    Parameter("deadline", "time after which a trial is unanswered", 0, _INF, "(]", neutral=_INF),
    Parameter("s", "noise", 0, _INF),
    Parameter("mu", "mean of the belief", -_INF, _INF, "()", "identity", "Normal(0, 1)", 0.5, 0.5, 0),
    Parameter("kappa", "weight of the belief's mean", 0, _INF, "()", "log", "LogNormal(0.5, 1)", 0.5, 0.5, 2),
    Parameter("alpha", "shape of the belief about the variance", 0, _INF, "()", "log", "LogNormal(2, 1)", 0.5, 0.5, 8),
    Parameter("beta", "scale of the belief about the variance", 0, _INF, "()", "log", "LogNormal(2, 1)", 0.5, 0.5, 8),
)
# Of the learners. Rewards are measured in units of reward_scale, from their mean.
_LEARNING = (
    Parameter("rate", "samples a second", 0, _INF, "()", "log", "LogNormal(0, 1)", 0.5, 0.5, 1, neutral=1.0),
    Parameter("forgetting", "share of a belief lost on each trial", 0, 1, "[]", "logit", "Beta(1.5, 8)", 0.7, 0.8, 0.1),
    Parameter("mu0", "first expected reward, in reward_scale from reward_centre", -_INF, _INF, "()", "identity", "Normal(0, 1)", 0.5, 0.5, 0),
    Parameter("kappa0", "weight of mu0, in trials", 0, _INF, "()", "log", "LogNormal(0.5, 1)", 0.5, 0.5, 2),
    Parameter("alpha0", "half the weight of sigma0, in trials", 1, _INF, "()", "log", "LogNormal(2, 1)", 0.5, 0.5, 8),
    Parameter("sigma0", "first expected SD of rewards, in reward_scale", 0, _INF, "()", "log", "LogNormal(0, 0.5)", 0.3, 0.3, 1),
    Parameter("learning_rate", "share of an error that is learnt", 0, 1, "[]", "logit", "Beta(1.5, 4)", 0.7, 0.8, 0.2),
    Parameter("learning_rate_loss", "the same, for rewards below expectation", 0, 1, "[]", "logit", "Beta(1.5, 4)", 0.7, 0.8, 0.2),
    Parameter("gain", "drift for each unit of difference in value", 0, _INF, "()", "log", "LogNormal(0, 1)", 0.5, 0.5, 1),
)
# fmt: on
PARAMETERS = {parameter.name: parameter for parameter in (*_TABLE, *_LEARNING)}

# The parameters of the decision process, in the order in which results show them.
DIFFUSION = ("v", "a", "t", "z", "sv", "sn", "sz", "st", "collapse", "lapse")
WITH_PULSE = ("v", "a", "t", "z", "pulse", "pulse_time", "sv", "st", "collapse", "lapse")
CONTAMINANTS = ("omission", "fast_guess", "guess_time")  # which every family has besides its own
LEARNING = tuple(parameter.name for parameter in _LEARNING)


def parameters_named(*names: str) -> dict[str, Parameter]:
    return {name: PARAMETERS[name] for name in names}


# An accumulator has one threshold, which even a wrong response's drift usually runs towards.
_OF_A_RACE = {
    "v": replace(PARAMETERS["v"], prior="Normal(1.5, 2)", start=1.5),
    "a": replace(
        PARAMETERS["a"], meaning="distance to the threshold", prior="LogNormal(0.2, 0.7)", start=1
    ),
}
DIFFUSING = _OF_A_RACE | parameters_named("t", "sv", "sn", "st", "lapse")
BALLISTIC = _OF_A_RACE | parameters_named("start", "t", "sv", "st", "lapse")
BALLISTIC["sv"] = replace(
    PARAMETERS["sv"], ends="()", prior="LogNormal(0, 0.7)", start=1, even=False, neutral=1.0
)

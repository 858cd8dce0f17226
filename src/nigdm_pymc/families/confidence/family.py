"""2DSD, dynWEV and dynaViTE, of which each is a special case of the next."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...formulas.tokens import tokens_of
from ...likelihood.input_maps import InputMap
from ...likelihood.signs import stimulus_coding
from ...likelihood.task import Task
from ...specification.arguments import as_mapping
from ...specification.family_records import OWN_PARAMETERS, Advice, Description, Parameterisation
from ...specification.specification import FamilyWithRatings, Specification
from ...support.arrays import Values
from ...support.columns import folded, quoted
from ...support.errors import InputError, counted, listing, notify
from ...support.parameters import Parameter
from ...trials.ratings import Ratings
from ...trials.trials import Trials
from ..diffusion.family import default_st, describe_boundaries, scale_of_the_noise
from .criteria import fixed_criteria, median_and_gaps, with_each_criterion
from .criteria_map import BothResponses
from .parameters import CONFIDENCE, DECISION, VISIBILITY, gaps
from .process import ConfidenceProcess
from .reversed_scale import reversed_scale

# If post_time is part of the response time, the ratings can push everyone's t down to st/2. The SD
# between people then falls to 0, which no sampler can follow, and which is true of no people.
_BESIDE_POST_TIME = replace(DECISION["t"], least_spread=0.05)
# The weight trades off with post_time and time_power along curves that ridge.py leaves as they are.
_RIDGE_WITH_VISIBILITY = 3.0
# Next to the limit t = st/2 a subject's steps are short, so a trajectory needs more of them.
_RIDGE_WITH_ONE_KEY = 1.5
_LONG_POST_TIME = 30.0  # seconds


def _words(text: Any) -> set[str]:
    return {token.word for token in tokens_of(text)} if isinstance(text, str) else set()


def _names_response(arguments: Mapping[str, Any], ratings: int) -> bool:
    texts = [arguments.get(name) for name in ("criteria", *gaps(ratings))]
    texts += as_mapping("define", arguments.get("define")).values()
    return any(folded(word) == "response" for text in texts for word in _words(text))


def _check_post_time(spec: Specification, is_simultaneous: bool) -> None:
    post_time = spec.fixed.get("post_time", 0.0)
    median = spec.table["rt"].median()
    if is_simultaneous and post_time > median:
        raise InputError(
            f"post_time is fixed at {post_time:g} s, but half of the responses took under "
            f"{median:.3g} s, and with simultaneous=True it is part of them. Give a lower one."
        )
    if post_time > _LONG_POST_TIME:
        notify(f"post_time is fixed at {post_time:g} s. If that is milliseconds, divide by 1000.")


@dataclass(frozen=True)
class ConfidenceFamily(FamilyWithRatings):
    ratings: Ratings
    simultaneous: bool = False
    has_visibility: bool = False
    by_response: bool = False  # a formula gives each response its own criteria
    criteria: tuple[float, ...] = ()  # if they are fixed

    kind = "ConfidenceModel"
    trial_effects = (
        "A model of confidence has no trial_estimates. To relate a measure of each trial to its "
        "drift or its criteria, put that measure in their formulas."
    )

    @classmethod
    def of(cls, ratings: Ratings, criteria: tuple[float, ...], given: Mapping[str, Any]) -> Self:
        if not isinstance(simultaneous := given.get("simultaneous", False), bool | np.bool_):
            raise InputError(f"simultaneous must be True or False, not {simultaneous!r}.")
        by_response = _names_response(given, len(ratings.levels))
        if by_response and given.get("learning") is not None:
            raise InputError(
                "A model that learns cannot give each response its own criteria, since what is "
                "learnt has one value for a whole trial. Leave response out of their formula."
            )
        weight = given.get("weight", 1)
        has_visibility = isinstance(weight, str) or not np.array_equal(weight, 1)
        return cls(ratings, bool(simultaneous), has_visibility, by_response, criteria)

    def record(self) -> dict[str, Any]:
        own = {"rating": [self.ratings.column, [*self.ratings.levels]]}
        fixed = {"criteria": [*self.criteria]} if self.criteria else {}
        return own | {"simultaneous": self.simultaneous} | fixed

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        column, levels = record["rating"]
        return cls.of(Ratings(column, tuple(levels)), fixed_criteria(record["criteria"]), record)

    @functools.cached_property
    def process(self) -> ConfidenceProcess:
        delay = "post_time" if self.simultaneous else None
        of_2dsd = _RIDGE_WITH_ONE_KEY if self.simultaneous else 1.0
        ridge_length = _RIDGE_WITH_VISIBILITY if self.has_visibility else of_2dsd
        return ConfidenceProcess(len(self.ratings.levels), delay, ridge_length)

    @functools.cached_property
    def parameters(self) -> Mapping[str, Parameter]:
        lacking = () if self.has_visibility else VISIBILITY
        own = {name: x for name, x in CONFIDENCE.items() if name not in lacking}
        decision = DECISION | ({"t": _BESIDE_POST_TIME} if self.simultaneous else {})
        return decision | own | gaps(self.process.ratings)

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float]:
        """The gaps have the formula of the criteria, unless that is arithmetic."""
        found = {"st": default_st(given), "criteria": "1", **dict.fromkeys(VISIBILITY, "1")}
        if self.criteria:
            return found | median_and_gaps(self.criteria)
        formula: Any = given.get("criteria")
        learnt = getattr(given.get("learning"), "start", ())
        marks = {*as_mapping("define", given.get("define"))}
        marks |= {f"{name}_{side}" for name in learnt for side in ("upper", "lower")}
        is_linear = isinstance(formula, str) and not _words(formula) & marks
        return found | dict.fromkeys(gaps(self.process.ratings), formula if is_linear else "1")

    def input_maps(self, trials: Trials, task: Task, is_new: bool) -> list[InputMap]:
        both = BothResponses(self.process, len(trials), task.labels if self.by_response else ())
        return [both, *stimulus_coding(self.process, trials.table, task)]

    def check(self, spec: Specification) -> None:
        if count := int(spec.trials.unrated.sum()):
            notify(
                f"{counted(count, 'trial')} had a response and no rating, first in row "
                f"{spec.table.index[spec.trials.unrated][0]}. The choice and the time still count."
            )
        if spec.trials.is_design:
            return
        _check_post_time(spec, self.simultaneous)
        ignored = (spec.table["response"] == 0) & spec.table[self.ratings.column].notna()
        if ignored.any():
            notify(
                f"In {counted(ignored.sum(), 'trial')} with no recorded response, "
                f"{self.ratings.column} has a value, which does not count."
            )

    def advise(self, spec: Specification, values: Values) -> Advice:
        return Advice(reversed_scale(spec))

    def describe(self, spec: Specification) -> Description:
        is_timed = spec.fixed.get("time_power") != 0
        title = "the two-stage dynamic signal detection model (2DSD)"
        source = "Pleskac & Busemeyer, 2010"
        if self.has_visibility:
            title = "the dynamical weighted evidence and visibility model (dynWEV)"
            source = "Hellmann, Zehetleitner & Rausch, 2023"
        if is_timed:
            title = "the dynamical visibility, time and evidence model (dynaViTE)"
            source = "Hellmann, Zehetleitner & Rausch, 2024"
            if not self.has_visibility:
                title = "the two-stage dynamic signal detection model with time (2DSDT)"
        _, lines, methods = describe_boundaries(spec, title)
        levels = quoted(self.ratings.labels)
        own = [
            f"{title.rpartition('(')[2][:-1]}, for the ratings {levels} in {self.ratings.column}"
        ]
        measure = "the evidence for the response, measured from the start"
        if self.has_visibility:
            measure = f"a weighted mean of the visibility and of {measure}"
        if is_timed:
            measure += ", divided by a power of the elapsed time"
        sentences = [
            f"Evidence went on accumulating for post_time after the decision ({source}). "
            f"Confidence was then {measure}. Ordered criteria cut it into the ratings {levels}, "
            "and a guess had each rating equally often."
        ]
        if unrated := int(spec.trials.unrated.sum()):
            sentences.append(f"In {counted(unrated, 'trial')} only the choice and time were known.")
        if self.criteria:
            own.append(f"the criteria are {listing(f'{x:g}' for x in self.criteria)}")
        if self.simultaneous:
            own.append("one key gave the choice and the rating, so rt includes post_time")
            sentences.append("One key gave choice and rating, so post_time was part of its time.")
        return Description(title, [*own, *lines], [scale_of_the_noise(spec), *methods, *sentences])

    @property
    def forms(self) -> Mapping[str, Parameterisation]:
        convert = functools.partial(with_each_criterion, self.process.ratings)
        return OWN_PARAMETERS | {"criteria": Parameterisation(convert)}

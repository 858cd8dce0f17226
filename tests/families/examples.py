"""For each family: true values, and a model of a design. A new family adds its entry here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from designs import crossed, quiet
from families.dynamic.formulas_in_time import inputs_of
from families.learning.tasks import VALUES, all_free
from families.votes.model import VoteModel

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.process import TWO_OPTION
from nigdm_pymc.families.diffusion.two_option import TWO_OPTION_INPUTS
from nigdm_pymc.families.dynamic.parameters import WITH_LEAK
from nigdm_pymc.models.base import BaseModel
from nigdm_pymc.models.registration import Registration
from nigdm_pymc.specification.family_records import Description
from nigdm_pymc.specification.specification import Family
from nigdm_pymc.support.parameters import SHARED_PARAMETERS, some_of

SHARED = {"t": 0.3, "lapse": 0.05}
LAPSE_MAX = 4.0


class Example(NamedTuple):
    build: Callable  # a model of a design, from the arguments of a task
    values: dict  # of the model's parameters
    inputs: dict  # of its process on one trial, unless another family has that process


class TwoOptionFamily(Family):
    """The NIG learner's decision with fixed beliefs, which users reach only as a distribution."""

    kind = "TwoOptionModel"
    process = TWO_OPTION
    parameters = TWO_OPTION_INPUTS | some_of(SHARED_PARAMETERS, "t", "lapse")

    def describe(self, spec):
        return Description("the two-option model")


class TwoOptionModel(BaseModel):
    family_type = TwoOptionFamily


TWO_OPTION_REGISTRATION = Registration("families.examples:TwoOptionModel", "", {})


def _two_options(**task):
    given = dict.fromkeys(TWO_OPTIONS, "1") | task | {"lapse_max": LAPSE_MAX}
    with quiet():
        return TwoOptionModel({"trials": crossed(40, block=[1, 2]), **given})


def _votes(**task):
    design = crossed(10, block=[1, 2], advice=["+", "-+", "++-", "--+-+"])
    with quiet():
        return VoteModel(design, votes="advice", **task, lapse_max=LAPSE_MAX)


def _nigdm(values):
    def build(**task):
        with quiet():
            free = dict.fromkeys(values, "1")
            return nigdm.Model(crossed(40, block=[1, 2]), **free, **task, lapse_max=LAPSE_MAX)

    return Example(build, values, values)


def _conflict(**task):
    design = crossed(10, block=[1, 2], flankers=["same", "none", "other", "same"])
    free = dict.fromkeys(CONFLICT, "1") | {"congruency": ("flankers", "same"), "neutral": "none"}
    with quiet():
        return nigdm.ConflictModel(design, **free, **task, lapse_max=LAPSE_MAX)


def _race(accumulators, values):
    """Its accumulators are alike in the model, and differ in the process's inputs."""

    def build(**task):
        free = dict.fromkeys(values, "1") | ({"sv": 0.8} if "start" in values else {})
        with quiet():
            design = crossed(40, block=[1, 2])
            given = {"accumulators": accumulators, "choices": [1, 2, 3], "lapse_max": LAPSE_MAX}
            return nigdm.RaceModel(design, **free, **given, **task)

    each = [name for name in ("v", "a", "sv", "sn", "start") if name in values]
    inputs = {name: x for name, x in values.items() if name not in each}
    inputs |= {f"{x}_{k + 1}": values[x] * (1 + k / 8) for x in each for k in range(3)}
    estimated = {name: x for name, x in values.items() if name != "sv" or "start" not in values}
    return Example(build, estimated, inputs)


def _learner(name):
    design = nigdm.bandit_design([54, 50, 40], 5, trials=20, blocks=4, random_seed=1)
    return Example(lambda **task: all_free(design, name, **task), VALUES[name], {})


def _written_rule(model, formulas, values, responses):
    """Its parameters are the family's own, and w and speed."""
    design = nigdm.bandit_design(
        [0.8, 0.5, 0.2], responses=responses, trials=20, blocks=4, random_seed=1
    )
    rule = nigdm.Learning(
        start={"Q": 0.5},
        update={"Q": "Q + speed * seen * (reward - Q)"},
        trial="trial",
        block="block",
        options=[name for name in design if name in ("upper", "lower") or "option" in name],
        rewards=[name for name in design if "reward" in name],
        feedback="chosen",
    )
    priors = {"w": "Normal(0, 2)", "speed": "Beta(2, 4)"}
    given = {"define": dict.fromkeys(priors, "1"), "priors": priors, "lapse_max": LAPSE_MAX}

    def build(**task):
        with quiet():
            return model(design, learning=rule, **formulas, **given, **task)

    return Example(build, SHARED | {"w": 2.0, "speed": 0.3, "st": 0.15} | values, {})


def _stages(values, **given):
    """Its process has a list of three stages, of which the second is short."""

    def build(**task):
        design = crossed(10, block=[1, 2], pattern=range(4))
        with quiet():
            free = dict.fromkeys(values.keys() - {"v_Intercept", "v_stage"}, "1") | {"v": "stage"}
            return nigdm.PiecewiseModel(design, **free, **given, **task, lapse_max=LAPSE_MAX)

    lists = {"lists": np.array([1.5, 0.2, -2.0, 0.03, 0.4, 1.0]), "list_start": 0, "list_length": 6}
    return Example(build, values, STAGED | lists)


def _in_time(values, inputs=None, **given):
    """Its defined parameters are positive."""
    defined = [name for name in values if name not in WITH_LEAK]
    priors = dict.fromkeys(defined, "LogNormal(0, 0.5)")
    free = {name: "1" for name in values if name in WITH_LEAK} | {"lapse_max": LAPSE_MAX}
    given |= {"define": dict.fromkeys(defined, "1"), "priors": priors}

    def build(**task):
        with quiet():
            return nigdm.DynamicModel(crossed(40, block=[1, 2]), **free, **given, **task)

    return Example(build, values, inputs or {})


def _confidence(values, **given):
    """It has three ratings. Its process is tried on trials with none, and so is their sum."""

    def build(**task):
        free = dict.fromkeys(values.keys() - {"gap_1"}, "1") | {"lapse_max": LAPSE_MAX}
        with quiet():
            design = crossed(40, block=[1, 2])
            return nigdm.ConfidenceModel(
                design, rating=("sure", [1, 2, 3]), **free, **given, **task
            )

    inputs = {name: x for name, x in values.items() if name not in ("criteria", "gap_1")}
    inputs |= {"criteria_upper": 1.0, "criteria_lower": 0.8, "gap_1_upper": 0.7, "gap_1_lower": 0.5}
    return Example(build, values, inputs | {"rating": 0, "delay": 0.05})


NIGDM = SHARED | {"v": 0.6, "a": 1.5, "z": 0.45, "sv": 0.7, "sn": 0.3, "sz": 0.2, "st": 0.15}
COLLAPSING = NIGDM | {"collapse": 0.5}
CONFLICT = SHARED | {"v": 0.6, "a": 1.5, "z": 0.45, "sv": 0.7, "st": 0.15, "collapse": 0.2}
CONFLICT |= {"pulse": 0.25, "pulse_time": 0.1}
TWO_OPTIONS = SHARED | {"a": 2.2, "z": 0.45, "rate": 1.5, "st": 0.15}
TWO_OPTIONS |= {"mu_1": 0.6, "kappa_1": 2.0, "alpha_1": 5.0, "beta_1": 4.0}
TWO_OPTIONS |= {"mu_2": 0.1, "kappa_2": 3.0, "alpha_2": 7.0, "beta_2": 5.0}
RACE = SHARED | {"v": 0.8, "a": 1.3, "sv": 0.5, "sn": 0.3, "st": 0.15}
LBA = SHARED | {"v": 1.2, "a": 0.7, "start": 0.5, "sv": 0.8, "st": 0.15}
STAGED = SHARED | {"a": 1.5, "z": 0.45, "sv": 0.7, "st": 0.15, "collapse": 0.2}
RISING = STAGED | {"v_Intercept": -1.0, "v_stage": 0.8}
PATTERNS = pd.DataFrame({"pattern": [0, 1, 1, 2, 2, 2, 3, 3, 3, 3]})
PATTERNS["duration"] = [np.inf, 0.3, np.inf, 0.1, 0.02, np.inf, 0.2, 0.2, 0.3, np.inf]
FALLING = SHARED | {"a0": 1.8, "tau": 1.5, "z": 0.45, "st": 0.15}
EXPONENTIAL = "a0 * exp(-time / tau)"
IN_TIME = inputs_of(
    v="v + rise * time", a=EXPONENTIAL, values=FALLING | {"v": 0.3, "rise": 0.8, "sv": 0.7}
)
RATED = SHARED | {"v": 0.6, "a": 1.5, "z": 0.45, "sv": 0.7, "st": 0.15}
RATED |= {"post_time": 0.2, "criteria": 0.9, "gap_1": 0.7}
VISIBLE = RATED | {"weight": 0.6, "visibility_noise": 0.8, "visibility_sv": 0.4, "time_power": 0.5}

EXAMPLES = {
    "nigdm": _nigdm(NIGDM),
    "collapse": _nigdm(COLLAPSING),
    "conflict": Example(_conflict, CONFLICT, CONFLICT),
    "in time": _in_time(
        FALLING | {"v0": 0.3, "rise": 0.8, "sv": 0.7}, IN_TIME, v="v0 + rise * time", a=EXPONENTIAL
    ),
    "leak": _in_time(FALLING | {"v": 0.6, "leak": 1.5}, a=EXPONENTIAL),
    "listed stages": _stages(RISING, stages=PATTERNS, on="pattern"),
    "two stages": _stages(RISING | {"duration": 0.25}, stages=2)._replace(inputs={}),
    "race": _race("diffusion", RACE),
    "lba": _race("ballistic", LBA),
    "dynaViTE": _confidence(VISIBLE, simultaneous=True),
    "two options": Example(_two_options, TWO_OPTIONS, TWO_OPTIONS),
    "nig learner": _learner("nig"),
    "delta learner": _learner("delta"),
    "written rule": _written_rule(
        nigdm.Model,
        {"v": "w * (Q_upper - Q_lower)", "z": "0.3 + 0.4 * Q_upper", "sz": "1", "sn": 0},
        {"a": 1.5, "sv": 0.7, "sz_share": 0.3},
        responses=2,
    ),
    "race with a rule": _written_rule(
        nigdm.RaceModel, {"v": "1.5 + w * (Q - Q_others)"}, {"a": 1.3}, responses=3
    ),
    "votes": Example(
        _votes, SHARED | {"speed": 1.2, "pull": 0.5}, SHARED | {"speed": 1.2, "bias": 0.5}
    ),
}

"""The NIGDM's family, which has the Wiener and Ratcliff models as special cases."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...likelihood.input_maps import Named
from ...specification.family_records import (
    OWN_PARAMETERS,
    Advice,
    Description,
    Parameterisation,
    TrialEffects,
)
from ...specification.specification import Family, Specification
from ...support import limits
from ...support.arrays import Values
from ...support.errors import InputError, choices
from ...support.limits import require_within
from ...trials.trials import Trials
from .nig import to_nig
from .parameters import DIFFUSION
from .process import NIGDM
from .single_trials import estimate_effects, summarise_sampled

_TRIAL_EFFECTS = ("marginal", "sampled")
# The density rises from t as T^(1/sn² − 1), so above this its slope there is unbounded.
_CUSP_SN = 0.5**0.5


def default_st(given: Mapping[str, Any]) -> str | float:
    """Left at 0, it passes for noise that varies and for wider boundaries. It needs a t above 0."""
    return 0.0 if given.get("t") == 0 else "1"


def _as_nig(values: Values) -> Values:
    others = dict(values)
    return to_nig(*(others.pop(name) for name in ("v", "sv", "sn")))._asdict() | others


def advice_on_noise(spec: Specification, values: Values) -> Advice:
    """Without st, only sn makes the fastest responses vary, and a large one gives a cusp."""
    is_alone = "sn" in spec.names and "sn" not in spec.fixed and spec.fixed.get("st") == 0
    if not (is_alone and np.mean(values["sn"]) > _CUSP_SN):
        return Advice()
    return Advice(
        for_divergences=f"sn reaches above {_CUSP_SN:.3f}, where smaller steps do not help. "
        "Estimate st='1' (--st 1), or give sn the prior Uniform(0, 0.7)."
    )


def describe_boundaries(spec: Specification, model: str) -> Description:
    """Of any model between two boundaries. `model` is its title, without a collapse."""
    lines = []
    methods = []
    collapses = "collapse" in spec.names and spec.fixed.get("collapse") != 0
    if collapses:
        methods.append(
            "The boundaries moved linearly towards the midline, and met 1/collapse seconds "
            "after the decision began."
        )
    if spec.trials.outcome.labels:
        upper, lower = spec.task.labels
        lines.append(f"the upper boundary is '{upper}', and the lower '{lower}'")
        methods.append(f"The upper boundary stood for '{upper}' and the lower for '{lower}'.")
    if spec.task.stimulus:
        column, level = spec.task.stimulus
        lines.append(f"v points to the correct boundary, the upper when {column} is {level}")
        methods.append(
            "The drift pointed to the correct boundary, which was the upper one when "
            f"{column} was '{level}'."
        )
    return Description(
        f"{model} with collapsing boundaries" if collapses else model, lines, methods
    )


def scale_of_the_noise(spec: Specification) -> str:
    """A sentence of the methods."""
    varies = "sn" in spec.names and spec.fixed.get("sn") != 0
    scale = "mean precision of the noise" if varies else "noise"
    return f"The {scale} was fixed at 1, and the boundaries lay at 0 and a."


def _observe_sampled(trials: Trials, inputs: Named) -> None:
    from .sampled import observe_sampled  # which imports PyMC

    observe_sampled(trials, inputs)


@dataclass(frozen=True)
class NigdmFamily(Family):
    effects: str = "marginal"  # the argument trial_effects

    kind = "Model"
    process = NIGDM
    parameters = DIFFUSION

    def record(self) -> dict[str, Any]:
        return {"trial_effects": self.effects}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        if (kind := record["trial_effects"]) not in _TRIAL_EFFECTS:
            raise InputError(f"trial_effects cannot be {kind!r}. {choices(kind, _TRIAL_EFFECTS)}")
        return cls(kind)

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float]:
        is_wiener = given.get("sv") == given.get("sn") == 0
        return {"st": 0.0 if is_wiener or self.effects == "sampled" else default_st(given)}

    def check(self, spec: Specification) -> None:
        if self.effects != "sampled":
            return
        fixed = spec.fixed
        task = spec.task
        needs = {f"{name}=0": fixed.get(name) == 0 for name in ("lapse", "sz", "st", "collapse")}
        needs |= {f"{name} above 0": fixed.get(name) != 0 for name in ("sv", "sn")}
        needs["no deadline, no_go or rt_range"] = not (task.deadline or task.no_go or task.rt_range)
        needs |= {f"{name}=0": fixed.get(name) == 0 for name in ("omission", "fast_guess")}
        remedy = (
            "The default, 'marginal', has no such limit, and trial_estimates() gives the same "
            "per-trial results."
        )
        if unmet := [need for need, met in needs.items() if not met]:
            raise InputError(f"trial_effects='sampled' needs {' and '.join(unmet)}. {remedy}")
        what = "trial_effects='sampled' would draw the effects of"
        require_within(limits.SAMPLED_TRIALS, len(spec.trials), what, remedy)

    def advise(self, spec: Specification, values: Values) -> Advice:
        return advice_on_noise(spec, values)

    def describe(self, spec: Specification) -> Description:
        varying = {name for name in ("sv", "sn", "sz", "st") if spec.fixed.get(name) != 0}
        model = "the Normal-Inverse-Gamma" if "sn" in varying else "Ratcliff's"
        title, lines, methods = describe_boundaries(
            spec, f"{model if varying else 'the Wiener'} diffusion model"
        )
        methods = [scale_of_the_noise(spec), *methods]
        if self.effects == "sampled":
            lines = [*lines, "each trial's drift and noise are sampled"]
            methods.append("Each trial's drift and noise were sampled.")
        return Description(title, lines, methods)

    @property
    def forms(self) -> Mapping[str, Parameterisation]:
        nig = Parameterisation(_as_nig, {"kappa": "sv", "alpha": "sn", "beta": "sn"})
        return OWN_PARAMETERS | {"nig": nig}

    @property
    def trial_effects(self) -> TrialEffects:
        is_sampled = self.effects == "sampled"
        return TrialEffects(estimate_effects, is_sampled, _observe_sampled, summarise_sampled)

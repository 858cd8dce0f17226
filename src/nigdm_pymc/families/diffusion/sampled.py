"""The NIGDM in PyMC with each trial's drift and noise as variables of their own."""

import numpy as np
import pytensor.tensor as pt

from ...likelihood.input_maps import Named
from ...pymc_backend.model import observations
from ...trials.trials import Trials
from .distribution import Wiener
from .nig import to_nig
from .nig_distribution import NormalInverseGamma


def observe_sampled(trials: Trials, inputs: Named) -> None:
    """Each trial's drift and squared noise from the NIG, and a Wiener process given those."""
    belief = to_nig(inputs["v"], inputs["sv"], inputs["sn"])
    drawn = NormalInverseGamma("trial_effects", **belief._asdict(), shape=(len(trials), 2))
    others = {name: inputs[name] for name in ("a", "t", "z")}
    Wiener(
        "trials", v=drawn[:, 0], s=pt.sqrt(drawn[:, 1]), **others, **observations(trials, np.inf)
    )

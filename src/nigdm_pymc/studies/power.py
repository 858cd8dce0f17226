"""How often a study's replicates support a hypothesis."""

import base64
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..results.bayes_factors import PriorSide, equally_weighted, posterior_draws, probability
from ..results.fit import Fit
from ..results.hypotheses import Hypotheses, Hypothesis, parse_hypotheses, texts_of
from ..results.hypothesis_table import default_priors, differences, prior_side
from ..specification.prior import JointPrior
from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.errors import InputError, counted, notify
from .study import SIZE, Replicate

# Of each replicate. So many draws give a probability near 0.95 to within 0.007.
_KEPT_DRAWS = 1000
_KIND = "<f4"


def packed_draws(fit: Fit) -> str:
    """Evenly thinned draws of the rows of `summary()`, as text."""
    count = len(fit.spec.coefficients.scalars)
    flat = fit.vectors()[..., :count].reshape(-1, count)
    kept = flat[np.linspace(0, len(flat) - 1, min(len(flat), _KEPT_DRAWS)).astype(int)]
    return base64.b64encode(kept.astype(_KIND).tobytes()).decode()


def _unpacked(replicate: Replicate) -> Floats:
    if "posterior" not in replicate.record:
        raise InputError(
            "Some replicates were stored by an earlier release, which kept no draws for power. "
            "Run the study again, in a new folder."
        )
    values = np.frombuffer(base64.b64decode(replicate.record["posterior"]), _KIND)
    return values.astype(float).reshape(-1, len(replicate.source.coefficients.scalars))


def hypotheses_by_model(
    given: Hypotheses, specs: Mapping[str, Specification]
) -> dict[str, list[Hypothesis]]:
    """Each model gets those whose names it has. One that suits no model is an error."""
    found: dict[str, list[Hypothesis]] = {name: [] for name in specs}
    for text in texts_of(given):
        errors = []
        for name, spec in specs.items():
            try:
                (hypothesis,) = parse_hypotheses(text, spec)
            except InputError as error:
                errors.append(error)
                continue
            if max(hypothesis.indices) >= len(spec.coefficients.scalars):
                raise InputError(
                    f"The hypothesis '{text}' is about one random effect, which each replicate "
                    "draws anew. Name rows of summary()."
                )
            found[name].append(hypothesis)
        if len(errors) == len(specs):
            raise errors[0]
    return found


def _prior_of(hypothesis: Hypothesis, spec: Specification) -> PriorSide:
    side = prior_side(hypothesis, JointPrior(spec), 0)
    if math.isnan(side.value):
        raise InputError(
            f"'{hypothesis.text}' has no Savage–Dickey ratio, because the prior's density at that "
            "point is 0, infinite or too small to estimate. Choose another prior, or ask whether "
            "the value is small, as in abs(x) < 0.1."
        )
    if defaults := default_priors(spec.coefficients, hypothesis):
        notify(
            f"The Bayes factors for '{hypothesis.text}' rest on the default prior {defaults}. Give "
            "the model the priors= that you will use for your data."
        )
    return side


def _row(
    cell: list[Replicate], hypothesis: Hypothesis, least: Mapping[str, float]
) -> dict[str, Any]:
    indices = list(hypothesis.indices)
    relation = hypothesis.relation
    prior = _prior_of(hypothesis, cell[0].source.spec) if relation == "=" else None
    count = 0
    for replicate in cell:
        values = differences(hypothesis, _unpacked(replicate)[:, indices])
        if prior is None:
            supports = probability(relation, equally_weighted(values)) >= least["probability"]
        else:
            factor = prior.factor(posterior_draws(values[None]))
            supports = not factor.bound and factor.value >= least["bayes_factor"]
        if supports:
            count += 1
    truths = hypothesis.values(np.array([one.record["truth"] for one in cell])[:, indices])
    holds = {">": truths > 0, "<": truths < 0, "=": np.isclose(truths, 0, atol=1e-12)}[relation]
    if 0 < holds.mean() < 1:
        notify(
            f"'{hypothesis.text}' is true in only some replicates, since true values are drawn "
            "from the priors. For the power at one size of effect, give values= (--value)."
        )
    total = len(cell)
    exact = stats.binomtest(count, total).proportion_ci(0.95, method="exact")  # Clopper–Pearson
    criterion = "probability" if prior is None else "bayes_factor"
    return {
        "criterion": f"{criterion} >= {least[criterion]:g}",
        "power": count / total,
        "lower": exact.low,
        "upper": exact.high,
        "true": holds.mean(),
    }


def power_table(
    replicates: Sequence[Replicate], given: Hypotheses, probability: float, bayes_factor: float
) -> pd.DataFrame:
    if not (isinstance(probability, float) and 0.5 < probability < 1):
        raise InputError(
            f"probability must lie between 0.5 and 1, such as 0.95, not {probability!r}."
        )
    if not (isinstance(bayes_factor, int | float) and bayes_factor > 1):
        raise InputError(f"bayes_factor must be a number above 1, such as 3, not {bayes_factor!r}.")
    names = list(dict.fromkeys(one.index["model"] for one in replicates))
    finished = [one for one in replicates if "error" not in one.record]
    if failed := len(replicates) - len(finished):
        notify(f"The power leaves out {counted(failed, 'replicate')} that failed.")
    least = {"probability": probability, "bayes_factor": bayes_factor}
    rows = []
    # The indices of the scalars are the same at every size.
    hypotheses = hypotheses_by_model(given, {x.index["model"]: x.source.spec for x in finished})
    keys = ("model", *SIZE)
    for index, members in itertools.groupby(finished, lambda x: {k: x.index[k] for k in keys}):
        cell = list(members)
        own = names.index(index["model"])
        counts = {
            "fits": len(cell),
            "unconverged": sum(not one.record["fits"][own]["converged"] for one in cell),
        }
        for hypothesis in hypotheses[index["model"]]:
            rows.append(
                index | {"hypothesis": hypothesis.text} | counts | _row(cell, hypothesis, least)
            )
    return pd.DataFrame(rows)

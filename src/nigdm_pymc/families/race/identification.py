"""What the formulas of a model with several accumulators must satisfy."""

import numpy as np

from ...formulas.links import to_link
from ...specification.specification import Specification
from ...support.arrays import Floats
from ...support.errors import InputError, listing, notify

_MOST_ROWS = 2_000  # only a continuous predictor gives more, and some of its values will do
_STEP = 1e-5
_FLAT = 1e-7


def note_equal_accumulators(spec: Specification) -> None:
    """Give a notice if no formula lets the accumulators differ as the task needs."""
    used = {*spec.predictor_columns, *spec.factor_columns}
    stimulus = spec.task.stimulus
    if "match" in used or any(map(spec.learns, spec.names)):
        return
    v = spec.given("v")
    if stimulus and not {"accumulator", stimulus[0]} <= used:
        notify(
            "No formula names match, so the correct response has no advantage, and the model "
            f"predicts an accuracy of chance. v is '{v}'. For a condition that changes the "
            "evidence, write v='match * condition'."
        )
    elif "accumulator" not in used:
        notify(
            "No formula names accumulator, so the model takes all responses to be equally likely. "
            f"v is '{v}'. Add accumulator to it, or give stimulus= (--stimulus) and add match."
        )


def _some_coefficients(spec: Specification) -> Floats:
    """A reported vector with no special relation among its values."""
    coefficients = spec.coefficients
    rng = np.random.default_rng(0)
    working = np.zeros(coefficients.size)
    for k, scalar in enumerate(coefficients.scalars):
        working[k] = to_link(scalar.link, scalar.density.quantile(rng.uniform(0.52, 0.7)))
    return coefficients.reported(working)


def _slopes(
    spec: Specification, names: tuple[str, ...], indices: list[int]
) -> tuple[Floats, Floats]:
    """For a step in each coefficient, the change in every row's scale, and in its ratios."""
    coefficients = spec.coefficients
    whole = spec.predictors(spec.rows, []).only(names)
    rows = np.random.default_rng(0).permutation(whole.distinct_rows(len(spec.rows))[0])
    steps = np.zeros((len(indices), coefficients.size))
    steps[np.arange(len(indices)), indices] = [
        _STEP * coefficients.scalars[k].scale for k in indices
    ]
    rows = rows[:_MOST_ROWS]
    middle = _some_coefficients(spec)
    ends = []
    with np.errstate(all="ignore"):
        for sign in (1, -1):
            found = whole.on_rows(rows).values(middle + sign * steps @ coefficients.from_working.T)
            values = np.stack([found[x] + np.zeros((len(indices), len(rows))) for x in names], 1)
            size = np.linalg.norm(values, axis=1, keepdims=True)
            ends.append(np.concatenate([np.log(size), values / size], axis=1))
        changes = np.nan_to_num(ends[0] - ends[1])
    changes /= np.maximum(np.linalg.norm(changes, axis=(1, 2), keepdims=True), _STEP**2)
    return changes[:, 0], changes[:, 1:].reshape(len(indices), -1)


def require_fixed_scale(spec: Specification, names: tuple[str, ...]) -> None:
    """Refuse a model in which some coefficients can change the parameters but not their ratios."""
    fixed_effects = spec.coefficients.fixed_effects
    sources = dict.fromkeys(x for name in names for x in spec.sources_of(name))
    indices = [k for name in sources for k in fixed_effects.get(name, ())]
    if not indices:
        return
    scales, ratios = _slopes(spec, names, indices)
    rank_of_ratios = np.linalg.matrix_rank(ratios, _FLAT)
    rank_of_both = np.linalg.matrix_rank(np.hstack([scales, ratios]), _FLAT)
    if rank_of_ratios < rank_of_both:
        raise InputError(
            f"The scale of this model is not fixed: {listing(names)} can all be multiplied by one "
            "number with no change in the likelihood. Fix sv with the number sv=1 (--fix sv=1). To "
            "estimate sv for the matching accumulator and keep it at 1 for the others, write "
            "sv='0 + I(match)'."
        )

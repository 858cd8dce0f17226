"""What the formulas of a model with several accumulators must satisfy."""

import numpy as np

from ..arrays import Floats
from ..errors import InputError, listing
from ..regression.links import to_link
from .specification import Specification

_MOST_ROWS = 2_000  # only a continuous predictor gives more, and some of its values will do
_STEP, _FLAT = 1e-5, 1e-7


def require_one_value_for_a_trial(spec: Specification) -> None:
    own = spec.family.by_accumulator
    for name in (name for name in spec.family.parameters if name not in own):
        for column in (x for x in spec.added_columns if x in spec.depends_on(name)):
            raise InputError(
                f"{name} belongs to the whole trial, so it cannot depend on {column}. Only "
                f"{listing(own)} can differ between the accumulators."
            )


def _some_coefficients(spec: Specification) -> Floats:
    """A reported vector with no special relation among its values."""
    c, rng = spec.coefficients, np.random.default_rng(0)
    working = np.zeros(c.size)
    for k, x in enumerate(c.scalars):
        working[k] = to_link(x.link, x.density.quantile(rng.uniform(0.52, 0.7)))
    return c.reported(working)


def _rank(slopes: Floats, sizes: Floats) -> int:
    return int((np.linalg.svd(slopes / sizes[:, None], compute_uv=False) > _FLAT).sum())


def require_fixed_scale(spec: Specification) -> None:
    """Refuse a model in which some coefficients can change the parameters but not their ratios."""
    names, c = spec.family.scaled, spec.coefficients
    sources = dict.fromkeys(x for name in names for x in spec.sources_of(name))
    if not (places := [k for name in sources for k in c.common.get(name, ())]):
        return
    whole = spec.predictors(spec.design, []).only(names)
    first = whole.distinct_rows(len(spec.design))[0]
    first = np.random.default_rng(0).permutation(first)[:_MOST_ROWS]
    steps = np.zeros((len(places), c.size))
    steps[np.arange(len(places)), places] = [_STEP * c.scalars[k].scale for k in places]
    vectors = (
        _some_coefficients(spec)
        + np.concatenate([c.from_working @ x.T for x in (steps, -steps)], axis=1).T
    )
    with np.errstate(all="ignore"):
        found = whole.on_rows(first).values(vectors)
        values = np.stack(
            [np.broadcast_to(found[x], (len(vectors), len(first))) for x in names], -1
        )
        ratios = values / np.linalg.norm(values, axis=-1, keepdims=True)
    changes, in_ratios = (
        np.nan_to_num(np.subtract(*np.split(x, 2))).reshape(len(places), -1)
        for x in (np.log(np.linalg.norm(values, axis=-1)), ratios)
    )
    changes = np.hstack([changes, in_ratios])
    sizes = np.maximum(np.linalg.norm(changes, axis=1), _STEP**2)
    if _rank(in_ratios, sizes) < _rank(changes, sizes):
        raise InputError(
            f"The scale of this model is not fixed: {listing(names)} can all be multiplied by one "
            "number with no change in the likelihood. Fix sv with the number sv=1 (--fix sv=1). To "
            "estimate sv for the matching accumulator and keep it at 1 for the others, write "
            "sv='0 + I(match)'."
        )

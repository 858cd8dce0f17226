"""Many draws from a model's joint prior, which leaves out what would break a limit on any trial.

A limit such as st ≤ 2·t, or a range that a link does not keep, cuts that prior. So its density is
the product of the stated priors, divided by the share of their draws that are within the limits.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..formulas import partial_correlations
from ..formulas.coefficients import Coefficients
from ..formulas.links import REACH, to_link
from ..support.arrays import Floats, Indices, Mask
from ..support.errors import InputError, listing
from .specification import Specification

_DRAWS = 40_000
_LEAST_DRAWS = 4_000
_WORK = 200_000_000  # values of the limited parameters, past which fewer draws must do
_BATCH_VALUES = 2_000_000
_LEAST_BATCH = 8
_TRIAL_DRAWS = 1000
_MOST_SPREAD_CORRELATIONS = 6
_LEAST_SHARE = 0.005  # of the draws that must be within the limits


class Share(NamedTuple):
    log: float
    se: float


class _Route(NamedTuple):
    """How one reported number follows from the draws of a few working scalars."""

    sources: list[int]
    value: Callable[[Mapping[int, Floats]], Floats]


def _route_of_correlation(indices: Indices, pair: int) -> _Route:
    row, column = (indices[part].tolist() for part in partial_correlations.behind(pair))

    def value(drawn: Mapping[int, Floats]) -> Floats:
        return partial_correlations.one_from_partial(
            [drawn[k] for k in row], [drawn[k] for k in column]
        )

    return _Route(row + column, value)


def _short_route(c: Coefficients, index: int) -> _Route | None:
    """A random effect has none, nor has a spread whose prior is at the predictors' means."""
    if index >= len(c.scalars) or any(index in each.moved for each in c.covariances):
        return None
    for each in c.covariances:
        if index in each.correlations:
            return _route_of_correlation(each.correlations, index - each.correlations[0])
    weights = c.from_working[[index]]
    sources = weights.indices.tolist()
    return _Route(sources, lambda drawn: weights.data @ np.array([drawn[k] for k in sources]))


def _behind_parameters(c: Coefficients, names: Collection[str]) -> set[int]:
    """The scalars on which the prior of those parameters' values depends."""
    found = {k for name in names for k in c.fixed_effects[name].tolist()}
    for each in c.covariances:
        own = [each.sds[each.columns_of(x)] for x in each.blocks if x.parameter in names]
        sds = [k for part in own for k in part.tolist()]
        # One effect alone is normal with its SD, whatever its correlations with others are.
        found.update(sds, each.correlations.tolist() if len(sds) > 1 else ())
    return found


class JointPrior:
    def __init__(self, spec: Specification, limited: Sequence[str] | None = None) -> None:
        self._spec = spec
        self._limited = _limited(spec) if limited is None else limited
        whole = spec.predictors(spec.rows).only(self._limited)
        first, _ = whole.distinct_rows(len(spec.rows))
        self._predictors = whole.on_rows(first)
        self._rows = len(first)
        self._limiting = _behind_parameters(spec.coefficients, whole.estimated.keys())

    @property
    def affordable(self) -> int:
        """How many draws to take, where the number is ours to choose."""
        return int(np.clip(_WORK // self._rows, _LEAST_DRAWS, _DRAWS))

    def sample(
        self,
        count: int,
        indices: Sequence[int],
        rng: np.random.Generator,
        instead: Mapping[int, Any] | None = None,
    ) -> Floats:
        """Those indices of reported vectors. `instead` has other densities for some scalars."""
        c = self._spec.coefficients
        instead = instead or {}
        routes = [_short_route(c, index) for index in indices]
        wanted = {k for index in indices for k in c.priors_behind(index)}
        short = [route for route in routes if route is not None]
        sources = {k for route in short for k in route.sources}
        if len(short) == len(routes) and not sources & self._limiting:
            drawn = self._scalars(count, sorted(sources), rng, instead)
            return np.column_stack([route.value(drawn) for route in short])
        effects = max(indices) >= len(c.scalars)
        parts = []
        found = 0
        for vectors, allowed in self._batches(count, wanted, effects, rng, instead):
            parts.append(vectors[:, indices][allowed])
            if (found := found + len(parts[-1])) >= count:
                break
        return np.concatenate(parts)[:count]

    def share_within_limits(self, rng: np.random.Generator) -> Share:
        if not self._limited:
            return Share(0.0, 0.0)
        found = tried = 0
        for _, allowed in self._batches(self.affordable, set(), False, rng, {}):
            found = found + int(allowed.sum())
            tried = tried + len(allowed)
            if found >= _LEAST_DRAWS and tried >= self.affordable:
                break
        return Share(math.log(found / tried), math.sqrt(1 / found - 1 / tried))

    def ever_leaves_limits(self) -> bool:
        """Whether any of some draws does. A share too small to show there changes no result."""
        tried = 0
        for _, allowed in self._batches(_TRIAL_DRAWS, set(), False, np.random.default_rng(0), {}):
            if not allowed.all() or (tried := tried + len(allowed)) >= _TRIAL_DRAWS:
                break
        return not allowed.all()

    def _batches(
        self,
        count: int,
        wanted: set[int],
        effects: bool,
        rng: np.random.Generator,
        instead: Mapping[int, Any],
    ) -> Iterator[tuple[Floats, Mask]]:
        """Reported vectors from the stated priors, and which are within the limits.

        Only the `wanted` scalars and those behind the limits are drawn, and the others are 0.
        """
        c = self._spec.coefficients
        needed = self._predictors.estimated.keys()
        drawn = [x for x in c.covariances if effects or needed & {b.parameter for b in x.blocks}]
        reported = [x for x in c.covariances if wanted & {*x.sds, *x.correlations}]
        size = c.size if effects or self._limited else len(c.scalars)
        batch = max(_LEAST_BATCH, _BATCH_VALUES // max(size, self._rows))
        found = 0
        tried = 0
        while tried < _LEAST_DRAWS or found >= _LEAST_SHARE * tried:
            scalars = np.zeros((min(count, _BATCH_VALUES // len(c.scalars)), len(c.scalars)))
            which = sorted(wanted | self._limiting)
            for k, column in self._scalars(len(scalars), which, rng, instead).items():
                scalars[:, k] = column
            for part in np.array_split(scalars, -(-len(scalars) // batch)):
                working = np.pad(part, [(0, 0), (0, size - len(c.scalars))])
                for each in drawn:
                    normal = rng.standard_normal((len(part), *each.effects.shape))
                    working[:, each.effects] = normal @ each.working_cholesky(part).mT
                vectors = c.reported(working, reported)
                allowed = self._allowed(vectors)
                found = found + int(allowed.sum())
                tried = tried + len(part)
                yield vectors, allowed
        raise InputError(
            f"Only {found:,} of {tried:,} draws from the priors keep {listing(self._limited)} "
            "within their limits on every trial. Choose priors and links that keep them in range."
        )

    def _scalars(
        self, count: int, which: Sequence[int], rng: np.random.Generator, instead: Mapping[int, Any]
    ) -> dict[int, Floats]:
        """A Latin hypercube, in which each prior's quantiles are evenly spread.

        Those of a Beta distribution are slow, so many partial correlations are plain draws.
        """
        c = self._spec.coefficients
        partial = {k for each in c.covariances for k in each.correlations.tolist()} & {*which}
        plain = partial - instead.keys() if len(partial) > _MOST_SPREAD_CORRELATIONS else set()
        columns = {}
        for k in which:
            scalar = c.scalars[k]
            if k in plain:
                columns[k] = 2 * rng.beta(*scalar.density.arguments[:2], count) - 1
                continue
            shares = (rng.permutation(count) + rng.random(count)) / count
            columns[k] = to_link(scalar.link, instead.get(k, scalar.density).quantile(shares))
        return columns

    def _allowed(self, vectors: Floats) -> Mask:
        allowed = np.ones(len(vectors), dtype=bool)
        if self._limited:
            with np.errstate(all="ignore"):
                values = self._spec.own_units(self._predictors.values(vectors))
                for _, _, holds in self._spec.ranges.requirements(values):
                    allowed &= np.atleast_1d(holds).all(axis=-1)
        return allowed


def _limited(spec: Specification) -> list[str]:
    """The parameters that their priors and links alone may not keep within limits."""
    regressions = spec.coefficients.regressions
    names = set[str]()
    for name, r in regressions.items():
        lower, upper = REACH[r.link]
        if not r.is_bare and (lower < r.parameter.lower or upper > r.parameter.upper):
            names.add(name)
    widths = {width.constraint.names: width for width in spec.process.widths}
    for constraint in spec.ranges.constraints:
        width = widths.get(constraint.names)
        if width is None or not (spec.fixed.get(width.name) == 0 or width == spec.share):
            names.update(constraint.names)
    if spec.share and names & {*spec.share.constraint.names}:
        names.update(spec.share.constraint.names)
    # An expression has a value for every trial, which is costly, and most are always in range.
    doubtful = (name for name in spec.expressions if name not in names)
    names.update([name for name in doubtful if JointPrior(spec, [name]).ever_leaves_limits()])
    return [name for name in spec.names if name in names and name not in spec.fixed]

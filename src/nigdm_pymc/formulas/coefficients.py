"""Everything that a model estimates, laid out in one vector, with names and priors.

The vector holds the scalars (coefficients, SDs, correlations), then the random effects.
It has two forms. Results use the *reported* form, in which a coefficient means what it does in
lme4. Priors apply to the *working* form, in which coefficients and correlated effects stand at the
means of the continuous predictors, and correlations are partial.
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..support import limits
from ..support.arrays import Floats, Indices
from ..support.errors import InputError
from ..support.limits import require_within
from . import partial_correlations as correlations
from .blocks import Block, Covariance, check_tags, effect_names, moves, prefix
from .centring import inverse_of
from .defined import with_scales
from .design_matrix import DesignMatrix
from .links import REACH, slope_at, to_link
from .prior_keys import AT_MEANS, Choice, GivenPriors
from .priors import COLUMN_MEANS, MEANS, Density, Prior, parse_prior
from .regression import RandomTerm, Regression

_DEFAULT_CORRELATION = Prior("LKJ", (2.0,))


@dataclass(frozen=True)
class Scalar:
    """A number with a prior of its own. The prior describes its inverse `link`."""

    choice: Choice
    density: Density
    link: str
    start: float  # a plausible value, before the link
    scale: float  # a plausible change
    even: bool = False

    @property
    def prior(self) -> Prior:
        return self.choice.prior

    @property
    def bounds(self) -> tuple[float, float]:
        lower, upper = to_link(self.link, np.array([self.density.lower, self.density.upper]))
        return float(lower), float(upper)


@dataclass(frozen=True)
class Variable:
    """A named part of the vector, as it appears in the posterior."""

    name: str
    kind: str  # "fixed", "sd", "corr" or "effect"
    coords: dict[str, tuple[str, ...]]
    indices: Indices

    @property
    def labels(self) -> list[str]:
        cells = itertools.product(*self.coords.values())
        return [f"{self.name}[{', '.join(cell)}]" if cell else self.name for cell in cells]


class _Term(NamedTuple):
    """A random-effect term whose effects have no indices yet. `sds` has a row for each part."""

    parameter: str
    random_term: RandomTerm
    sds: Indices
    to_means: Floats


def _to_means(design: DesignMatrix, whole: Floats, scalars: Sequence[Scalar]) -> Floats:
    """The rows of `whole` for the priors that stand at the means. The others stay as they are."""
    matrix = np.eye(len(whole))
    for k, prior in enumerate(scalar.prior for scalar in scalars):
        if prior.at == COLUMN_MEANS:
            matrix[k] += design.moments()[0]
        elif prior.at == MEANS or prior.own_units:
            matrix[k] = whole[k]
    return matrix


def _netcdf_safe(name: str) -> str:
    return name.replace("/", "÷")


class Coefficients:
    """`bare_names` renames a parameter whose formula is "1", if that is not in its own units."""

    def __init__(
        self,
        regressions: Sequence[Regression],
        priors: Mapping[str, object],
        bare_names: Mapping[str, str],
    ) -> None:
        check_tags(regressions)
        self.bare_names = bare_names
        self._given = GivenPriors(priors)
        self.regressions = {r.parameter.name: with_scales(r, self._given) for r in regressions}
        self.scalars: list[Scalar] = []
        self.variables: list[Variable] = []
        self.fixed_effects: dict[str, Indices] = {}
        self._to_means: list[Floats] = []  # of each parameter's fixed effects
        terms, joined = self._add_scalars()
        self.size = len(self.scalars)
        self.blocks = [self._add_effects(x.parameter, x.random_term, x.to_means) for x in terms]
        self.covariances = [
            Covariance(tuple(self.blocks[k] for k in own), part, sds, joined[own][part])
            for own in sorted(joined)
            for part, sds in enumerate(np.hstack([terms[k].sds for k in own]))
        ]
        self.labels = [""] * self.size
        for variable in self.variables:
            for index, text in zip(variable.indices.flat, variable.labels, strict=True):
                self.labels[index] = text
        self._check_names()
        self.to_working = self._linear_map(np.asarray)
        self.from_working = self._linear_map(inverse_of)
        self._given.check_remarks((s.choice, self.remark(k)) for k, s in enumerate(self.scalars))

    def _check_names(self) -> None:
        self._given.check_keys()
        for names in (self.labels, [variable.name for variable in self.variables]):
            twice = [name for name, count in Counter(names).items() if count > 1]
            if twice:
                raise InputError(
                    f"Two terms would both be called {twice[0]}. Use a column either as a "
                    "predictor or as a grouping factor, or rename it."
                )
        if not self.scalars:
            raise InputError(
                "The model estimates nothing. Give at least one parameter a formula, such as '1'."
            )
        require_within(limits.COEFFICIENTS, len(self.scalars), "The model has", "Use fewer terms.")

    def _append(self, name: str, scalar: Scalar, lower: float, upper: float) -> None:
        """Add a scalar, with its prior cut to the range that it can take."""
        whole = scalar.density
        density = dataclasses.replace(
            whole, lower=max(whole.lower, lower), upper=min(whole.upper, upper)
        )
        cut = (density.lower, density.upper) != (whole.lower, whole.upper)
        if density.lower >= density.upper or (cut and density.mass < 1e-6):
            raise InputError(
                f"The prior {scalar.prior} has almost no mass where {name} can lie, from "
                f"{lower:g} to {upper:g}. Choose a prior for that range."
            )
        self.scalars.append(dataclasses.replace(scalar, density=density))

    def _variable(self, name: str, kind: str, labels: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Declare a variable at the end of the scalars, and give its name and each [element]."""
        name = _netcdf_safe(name)
        count = len(self.scalars)
        indices = np.arange(count, count + len(labels)) if labels else np.array(count)
        variable = Variable(name, kind, {f"{name}_dim": tuple(labels)} if labels else {}, indices)
        self.variables.append(variable)
        return ((name, text.removeprefix(name)) for text in variable.labels)

    def _add_fixed_effects(self, regression: Regression, bare_name: str) -> Indices:
        parameter = regression.parameter
        design = regression.fixed_effects
        link = regression.link
        first = len(self.scalars)
        baseline = design.baseline
        centring = design.centring()
        moved = moves(centring.matrix)
        effect = _on_link(regression, parameter.effect)
        lower = max(parameter.lower, REACH[link][0])
        upper = min(parameter.upper, REACH[link][1])
        start = (
            parameter.start
            if lower < parameter.start < upper
            else lower + min(1, (upper - lower) / 2)
        )
        for term in design.terms:
            name = bare_name if regression.is_bare else f"{parameter.name}_{term.name}"
            keys = self._variable(name, "fixed", term.labels)
            for k, key in zip(term.columns, keys, strict=True):
                if k not in baseline:
                    scale = effect / float(centring.units[k])
                    choice = self._given.choose(*key, _default("Normal", 0.0, scale), moved[k])
                    scale = scale or choice.prior.density.width
                    self.scalars.append(
                        Scalar(choice, choice.prior.density, "identity", 0.0, scale)
                    )
                    continue
                default = (
                    None
                    if parameter.is_defined
                    else parse_prior(parameter.name, parameter.prior, True)
                )
                choice = self._given.choose(*key, default, moved[k], bare_name)
                density = choice.prior.density
                scale = effect if parameter.is_defined else 1.0
                if regression.is_bare:
                    scale = density.width if parameter.is_defined else start or 1.0
                    scalar = Scalar(choice, density, "identity", start, scale, parameter.even)
                    self._append(parameter.name, scalar, lower, upper)
                elif choice.prior.own_units:
                    self._append(
                        parameter.name, Scalar(choice, density, link, start, scale), lower, upper
                    )
                else:
                    self.scalars.append(
                        Scalar(choice, density, "identity", to_link(link, start), scale)
                    )
        self._to_means.append(_to_means(design, centring.matrix, self.scalars[first:]))
        return np.arange(first, len(self.scalars))

    def _add_sds(self, regression: Regression, random_term: RandomTerm) -> _Term:
        parameter = regression.parameter
        design = random_term.design
        # Uncorrelated effects are so where the predictors are 0, and moving them would change that.
        centring = design.centring(move=random_term.correlated)
        moved = moves(centring.matrix)
        sds = np.empty((len(random_term.by_levels) or 1, len(design.names)), dtype=np.intp)
        for term in design.terms:
            name = f"{prefix(parameter.name, term)}_sd_{random_term.name}"
            keys = self._variable(name, "sd", _in_each_part(random_term, term.labels))
            cells = itertools.product(range(len(sds)), term.columns)
            for (part, column), key in zip(cells, keys, strict=True):
                scale = _on_link(regression, parameter.spread) / float(centring.sizes[column])
                default = _default("HalfNormal", scale)
                if parameter.least_spread and column in design.baseline:
                    least = _on_link(regression, parameter.least_spread)
                    default = Prior("TruncatedNormal", (0.0, scale, least, np.inf))
                choice = self._given.choose(*key, default, moved[column])
                scale = scale or choice.prior.density.width
                sds[part, column] = len(self.scalars)
                scalar = Scalar(choice, choice.prior.density, "identity", scale / 2, scale)
                self._append("".join(key), scalar, 0, np.inf)
        each = [_to_means(design, centring.matrix, [self.scalars[k] for k in row]) for row in sds]
        if np.ptp(each, axis=0).any():
            raise InputError(
                f"The priors of the SDs of {parameter.name} stand at the predictors' means for one "
                f"{random_term.by}, and where they are 0 for another. Give all of them keys that "
                f"end in {AT_MEANS}, or none."
            )
        return _Term(parameter.name, random_term, sds, each[0])

    def _add_correlations(
        self, name: str, random_term: RandomTerm, effects: Sequence[str]
    ) -> Indices:
        """Their indices, with a row for each part."""
        first = len(self.scalars)
        size = len(effects)
        parts = len(random_term.by_levels) or 1
        pairs = [(k, j) for k in range(size) for j in range(k)]
        if pairs:
            labels = _in_each_part(random_term, [f"{effects[j]}, {effects[k]}" for k, j in pairs])
            name, _ = next(self._variable(name, "corr", labels))
            choice = self._given.choose(name, "", _DEFAULT_CORRELATION, moves=False)
            for _, (_, j) in itertools.product(range(parts), pairs):
                shape = correlations.partial_shape(choice.prior.arguments[0], size, j)
                self.scalars.append(
                    Scalar(choice, Prior("LKJ", (shape,)).density, "identity", 0, 1)
                )
        return np.arange(first, len(self.scalars)).reshape(parts, len(pairs))

    def _add_scalars(self) -> tuple[list[_Term], dict[tuple[int, ...], Indices]]:
        """The random-effect terms, and the correlations of each set that shares a matrix."""
        terms = list[_Term]()
        joined = dict[tuple[int, ...], Indices]()
        tagged: dict[tuple[str, str, str], list[int]] = {}
        for name, regression in self.regressions.items():
            self.fixed_effects[name] = self._add_fixed_effects(
                regression, self.bare_names.get(name, name)
            )
            for k, random_term in enumerate(regression.random_terms, len(terms)):
                terms.append(self._add_sds(regression, random_term))
                if random_term.tag:
                    key = (random_term.tag, random_term.name, random_term.written)
                    tagged.setdefault(key, []).append(k)
                    continue
                effects = random_term.design.names if random_term.correlated else []
                joined[k,] = self._add_correlations(
                    f"{name}_corr_{random_term.name}", random_term, effects
                )
        for (tag, factor, _), own in tagged.items():
            is_only = [key[1] for key in tagged].count(factor) == 1
            effects = [
                x for k in own for x in effect_names(terms[k].parameter, terms[k].random_term)
            ]
            name = f"corr_{factor}" if is_only else f"corr_{tag}_{factor}"
            joined[tuple(own)] = self._add_correlations(name, terms[own[0]].random_term, effects)
        return terms, joined

    def _add_effects(self, parameter: str, random_term: RandomTerm, to_means: Floats) -> Block:
        width = len(to_means)
        indices = self.size + np.arange(len(random_term.levels) * width).reshape(-1, width)
        self.size += indices.size
        taken = random_term.name in ("chain", "draw", *self.regressions)
        factor = {_netcdf_safe(random_term.name) + ("_level" if taken else ""): random_term.levels}
        for term in random_term.design.terms:
            name = _netcdf_safe(f"{prefix(parameter, term)}_{random_term.name}")
            coords = factor | ({f"{name}_dim": term.labels} if term.labels else {})
            own = indices[:, term.columns if term.labels else term.columns[0]]
            self.variables.append(Variable(name, "effect", coords, own))
        return Block(parameter, random_term, indices, to_means)

    def _linear_map(self, of: Callable[[Floats], Floats]) -> sparse.csr_array:
        """The linear part of the map between the two forms. `of` picks its direction."""
        parts = []
        done = 0
        for matrix, indices in zip(self._to_means, self.fixed_effects.values(), strict=True):
            if len(indices):
                parts += [sparse.eye_array(indices[0] - done), sparse.coo_array(of(matrix))]
                done = indices[-1] + 1
        parts.append(sparse.eye_array(len(self.scalars) - done))
        for block in self.blocks:
            each = sparse.coo_array(of(block.to_means))
            parts.append(sparse.kron(sparse.eye_array(len(block.effects)), each, format="coo"))
        return sparse.csr_array(sparse.block_diag(parts))

    @property
    def sd_indices(self) -> Indices:
        """At each effect's index, the index of its SD."""
        indices = np.zeros(self.size, dtype=np.intp)
        for each in self.covariances:
            indices[each.effects] = each.sds
        return indices

    def reported(self, working: Floats, only: Sequence[Covariance] | None = None) -> Floats:
        """Convert vectors, which lie along the last axis. They may end after the scalars.

        With `only`, the SDs and correlations of the other covariances are left as they are.
        """
        size = working.shape[-1]
        matrix = self.from_working if size == self.size else self.from_working[:size, :size]
        vectors = (matrix @ working.reshape(-1, size).T).T.reshape(working.shape)
        for each in self.covariances if only is None else only:
            sds = working[..., each.sds]
            pairs = correlations.from_partial(working[..., each.correlations])
            if len(each.moved):
                sds, pairs = correlations.mapped(inverse_of(each.to_means), sds, pairs)
            vectors[..., each.sds] = sds
            vectors[..., each.correlations] = pairs
        return vectors

    def at_means(self, reported: Floats) -> Floats:
        """The working form, but with whole correlations."""
        size = reported.shape[-1]
        matrix = self.to_working if size == self.size else self.to_working[:size, :size]
        vectors = (matrix @ reported.reshape(-1, size).T).T.reshape(reported.shape)
        for each in self.covariances:
            if len(each.moved):
                vectors[..., each.sds], vectors[..., each.correlations] = correlations.mapped(
                    each.to_means, reported[..., each.sds], reported[..., each.correlations]
                )
        return vectors

    def working(self, reported: Floats) -> Floats:
        vectors = self.at_means(reported)
        for indices in (each.correlations for each in self.covariances):
            vectors[..., indices] = correlations.to_partial(vectors[..., indices])
        return vectors

    @property
    def spreads_at_means(self) -> dict[str, Variable]:
        """The SDs and correlations that have the priors, by the name of their reported form."""
        moved = [index for each in self.covariances for index in each.moved]
        return {
            variable.name: dataclasses.replace(variable, name=variable.name + AT_MEANS)
            for variable in self.variables
            if variable.kind in ("sd", "corr") and np.isin(variable.indices, moved).any()
        }

    def priors_behind(self, index: int) -> list[int]:
        """The scalars whose priors make up that of one reported number."""
        for each in self.covariances:
            spread = [*each.sds.tolist(), *each.correlations.tolist()]
            if index in each.sds and index not in each.moved:
                return [index]
            if index in each.correlations and index not in each.moved:
                return each.correlations.tolist()
            if index in spread or index in each.effects:
                return spread
        return sorted(self.from_working[[index]].nonzero()[1].tolist())

    def remark(self, index: int) -> str:
        """What a reader needs to know of a scalar's prior, besides its key."""
        scalar = self.scalars[index]
        remarks = []
        whole = scalar.prior.density
        cut = scalar.density
        if (whole.lower, whole.upper) != (cut.lower, cut.upper):
            remarks.append(f"cut to ({cut.lower:g}, {cut.upper:g})")
        if scalar.link != "identity":
            remarks.append("in own units")
        moved = np.diff(self.to_working.indptr[index : index + 2])[0] > 1
        if moved or any(index in each.moved for each in self.covariances):
            remarks.append("at the predictors' means")
        return ", ".join(remarks)


def _in_each_part(random_term: RandomTerm, labels: Sequence[str]) -> list[str]:
    if not (random_term.by_levels and labels):
        return [*random_term.by_levels, *labels]
    return [f"{level}, {text}" for level in random_term.by_levels for text in labels]


def _default(family: str, *arguments: float) -> Prior | None:
    """A defined parameter has no scale, and so no defaults, unless its baseline gives it one."""
    return Prior(family, arguments) if arguments[-1] else None


def _on_link(regression: Regression, scale: float) -> float:
    """What a scale under the default link amounts to under the link that was chosen."""
    parameter = regression.parameter
    ratio = 1.0
    if parameter.link != regression.link:
        start = parameter.start or 1.0
        ratio = slope_at(parameter.link, start) / slope_at(regression.link, start)
    return float(f"{scale * ratio:.2g}")

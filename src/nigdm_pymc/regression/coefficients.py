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
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Floats, Indices
from ..errors import InputError
from . import correlations
from .centring import inverse_of
from .design import Design, Term
from .links import REACH, slope_at, to_link
from .prior_keys import AT_MEANS, Choice, GivenPriors
from .priors import COLUMN_MEANS, MEANS, Density, Prior, parse_prior
from .regression import Group, Regression

MOST_SCALARS = 2_000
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
    kind: str  # "common", "sd", "corr" or "effect"
    coords: dict[str, tuple[str, ...]]
    places: Indices

    @property
    def labels(self) -> list[str]:
        cells = itertools.product(*self.coords.values())
        return [f"{self.name}[{', '.join(cell)}]" if cell else self.name for cell in cells]


@dataclass(frozen=True)
class Block:
    """The places of a random-effect term's numbers. `effects` has a row for each level.

    `to_means` takes one level's effects from the reported form to the working one.
    """

    parameter: str
    group: Group
    sds: Indices
    correlations: Indices
    effects: Indices
    to_means: Floats

    @property
    def moved(self) -> Indices:
        """The places of the SDs and correlations that differ between the two forms."""
        sds = self.sds[_moves(self.to_means)]
        return np.concatenate([sds, self.correlations]) if len(sds) else sds

    @property
    def name(self) -> str:
        return f"{self.parameter}_{self.group.name}"

    def cholesky(self, reported: Floats) -> Floats:
        matrix = correlations.as_matrix(reported[..., self.correlations], len(self.sds))
        return reported[..., self.sds, None] * np.linalg.cholesky(matrix)

    def working_cholesky(self, working: Floats) -> Floats:
        """The same for the working form of the effects. Vectors lie along the last axis."""
        size, partial = len(self.sds), working[..., self.correlations]
        factor = correlations.cholesky_of_partial(partial, size) if partial.size else np.eye(size)
        return working[..., self.sds, None] * factor


def _moves(to_means: Floats) -> Any:
    return np.count_nonzero(to_means, axis=1) > 1


def _to_means(design: Design, whole: Floats, scalars: Sequence[Scalar]) -> Floats:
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
        self.regressions = {r.parameter.name: r for r in regressions}
        self.scalars: list[Scalar] = []
        self.variables: list[Variable] = []
        self.common: dict[str, Indices] = {}
        self.blocks: list[Block] = []
        self.bare_names, self._given = bare_names, GivenPriors(priors)
        self._to_means: list[Floats] = []  # of each parameter's common terms
        spreads = []
        for name, regression in self.regressions.items():
            self.common[name] = self._add_common(regression, bare_names.get(name, name))
            spreads += [(name, g, *self._add_spread(regression, g)) for g in regression.groups]
        self.size = len(self.scalars)
        for spread in spreads:
            self._add_effects(*spread)
        self.labels = [""] * self.size
        for variable in self.variables:
            for place, text in zip(variable.places.flat, variable.labels, strict=True):
                self.labels[place] = text
        self._check_names()
        self.to_working = self._linear_map(np.asarray)
        self.from_working = self._linear_map(inverse_of)
        self._given.check_remarks((s.choice, self.remark(k)) for k, s in enumerate(self.scalars))

    def _check_names(self) -> None:
        self._given.check_keys()
        for names in (self.labels, [variable.name for variable in self.variables]):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(
                    f"Two terms would both be called {twice[0]}. Use a column either as a "
                    "predictor or as a grouping factor, or rename it."
                )
        if not 0 < len(self.scalars) <= MOST_SCALARS:
            raise InputError(
                f"A model must estimate from 1 to {MOST_SCALARS:,} coefficients, and this one has "
                f"{len(self.scalars):,}. Give at least one parameter a formula, such as '1'."
            )

    def _append(self, name: str, scalar: Scalar, lower: float, upper: float) -> None:
        """Add a scalar, with its prior cut to the range that it can take."""
        d = scalar.density
        density = dataclasses.replace(d, lower=max(d.lower, lower), upper=min(d.upper, upper))
        cut = (density.lower, density.upper) != (d.lower, d.upper)
        if density.lower >= density.upper or (cut and density.mass < 1e-6):
            raise InputError(
                f"The prior {scalar.prior} has almost no mass where {name} can lie, from "
                f"{lower:g} to {upper:g}. Choose a prior for that range."
            )
        self.scalars.append(dataclasses.replace(scalar, density=density))

    def _variable(self, name: str, kind: str, labels: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Declare a variable at the end of the scalars, and give its name and each [element]."""
        name, count = _netcdf_safe(name), len(self.scalars)
        places = np.arange(count, count + len(labels)) if labels else np.array(count)
        variable = Variable(name, kind, {f"{name}_dim": tuple(labels)} if labels else {}, places)
        self.variables.append(variable)
        return ((name, text.removeprefix(name)) for text in variable.labels)

    def _add_common(self, regression: Regression, bare_name: str) -> Indices:
        p, design, link = regression.parameter, regression.common, regression.link
        first, baseline, centring = len(self.scalars), design.baseline, design.centring()
        moves, effect = _moves(centring.matrix), _on_link(regression, p.effect)
        lower, upper = max(p.lower, REACH[link][0]), min(p.upper, REACH[link][1])
        start = p.start if lower < p.start < upper else lower + min(1, (upper - lower) / 2)
        for term in design.terms:
            name = bare_name if regression.is_bare else f"{p.name}_{term.name}"
            for k, key in zip(
                term.columns, self._variable(name, "common", term.labels), strict=True
            ):
                if k not in baseline:
                    scale = effect / float(centring.units[k])
                    choice = self._given.choose(*key, Prior("Normal", (0.0, scale)), moves[k])
                    self.scalars.append(
                        Scalar(choice, choice.prior.density, "identity", 0.0, scale)
                    )
                    continue
                default = parse_prior(p.name, p.prior, True)
                choice = self._given.choose(*key, default, moves[k], bare_name)
                density = choice.prior.density
                if regression.is_bare:
                    scalar = Scalar(choice, density, "identity", start, start or 1.0, p.even)
                    self._append(p.name, scalar, lower, upper)
                elif choice.prior.own_units:
                    self._append(p.name, Scalar(choice, density, link, start, 1.0), lower, upper)
                else:
                    self.scalars.append(
                        Scalar(choice, density, "identity", to_link(link, start), 1)
                    )
        self._to_means.append(_to_means(design, centring.matrix, self.scalars[first:]))
        return np.arange(first, len(self.scalars))

    def _add_spread(self, regression: Regression, group: Group) -> tuple[Indices, Indices, Floats]:
        p, design, first = regression.parameter, group.design, len(self.scalars)
        # Uncorrelated effects are so where the predictors are 0, and moving them would change that.
        centring = design.centring(move=group.correlated)
        moves = _moves(centring.matrix)
        for term in design.terms:
            name = f"{_prefix(p.name, term)}_sd_{group.name}"
            for k, key in zip(term.columns, self._variable(name, "sd", term.labels), strict=True):
                scale = _on_link(regression, p.spread) / float(centring.sizes[k])
                choice = self._given.choose(*key, Prior("HalfNormal", (scale,)), moves[k])
                scalar = Scalar(choice, choice.prior.density, "identity", scale / 2, scale)
                self._append("".join(key), scalar, 0, np.inf)
        middle, size = len(self.scalars), len(design.names)
        to_means = _to_means(design, centring.matrix, self.scalars[first:])
        if group.correlated:
            pairs = list(zip(*np.tril_indices(size, -1), strict=True))
            labels = [f"{design.names[j]}, {design.names[k]}" for k, j in pairs]
            name, _ = next(self._variable(f"{p.name}_corr_{group.name}", "corr", labels))
            choice = self._given.choose(name, "", _DEFAULT_CORRELATION, moves=False)
            for _, j in pairs:
                shape = correlations.partial_shape(choice.prior.arguments[0], size, int(j))
                self.scalars.append(
                    Scalar(choice, Prior("LKJ", (shape,)).density, "identity", 0, 1)
                )
        return np.arange(first, middle), np.arange(middle, len(self.scalars)), to_means

    def _add_effects(
        self, parameter: str, group: Group, sds: Indices, pairs: Indices, to_means: Floats
    ) -> None:
        places = self.size + np.arange(len(group.levels) * len(sds)).reshape(-1, len(sds))
        self.size += places.size
        self.blocks.append(Block(parameter, group, sds, pairs, places, to_means))
        taken = group.name in ("chain", "draw", *self.regressions)
        factor = {_netcdf_safe(group.name) + ("_level" if taken else ""): group.levels}
        for term in group.design.terms:
            name = _netcdf_safe(f"{_prefix(parameter, term)}_{group.name}")
            coords = factor | ({f"{name}_dim": term.labels} if term.labels else {})
            own = places[:, term.columns if term.labels else term.columns[0]]
            self.variables.append(Variable(name, "effect", coords, own))

    def _linear_map(self, of: Callable[[Floats], Floats]) -> sparse.csr_array:
        """The linear part of the map between the two forms. `of` picks its direction."""
        spreads = dict.fromkeys(self.regressions, 0)
        for block in self.blocks:
            spreads[block.parameter] += len(block.sds) + len(block.correlations)
        parts = []
        for matrix, count in zip(self._to_means, spreads.values(), strict=True):
            parts += [sparse.coo_array(of(matrix)), sparse.eye_array(count)]
        for block in self.blocks:
            each = sparse.coo_array(of(block.to_means))
            parts.append(sparse.kron(sparse.eye_array(len(block.effects)), each, format="coo"))
        return sparse.csr_array(sparse.block_diag(parts))

    def reported(self, working: Floats) -> Floats:
        """Convert vectors, which lie along the last axis. They may end after the scalars."""
        size = working.shape[-1]
        matrix = self.from_working if size == self.size else self.from_working[:size, :size]
        vectors = (matrix @ working.reshape(-1, size).T).T.reshape(working.shape)
        for block in self.blocks:
            sds = working[..., block.sds]
            pairs = correlations.from_partial(working[..., block.correlations])
            if len(block.moved):
                sds, pairs = correlations.mapped(inverse_of(block.to_means), sds, pairs)
            vectors[..., block.sds], vectors[..., block.correlations] = sds, pairs
        return vectors

    def at_means(self, reported: Floats) -> Floats:
        """The working form, but with whole correlations."""
        vectors = (self.to_working @ reported.reshape(-1, self.size).T).T.reshape(reported.shape)
        for block in (block for block in self.blocks if len(block.moved)):
            vectors[..., block.sds], vectors[..., block.correlations] = correlations.mapped(
                block.to_means, reported[..., block.sds], reported[..., block.correlations]
            )
        return vectors

    def working(self, reported: Floats) -> Floats:
        vectors = self.at_means(reported)
        for places in (block.correlations for block in self.blocks):
            vectors[..., places] = correlations.to_partial(vectors[..., places])
        return vectors

    @property
    def spreads_at_means(self) -> dict[str, Variable]:
        """The SDs and correlations that have the priors, by the name of their reported form."""
        moved = [place for block in self.blocks for place in block.moved]
        return {
            variable.name: dataclasses.replace(variable, name=variable.name + AT_MEANS)
            for variable in self.variables
            if variable.kind in ("sd", "corr") and np.isin(variable.places, moved).any()
        }

    def priors_behind(self, place: int) -> list[int]:
        """The scalars whose priors make up that of one reported number."""
        for block in self.blocks:
            spread = [*block.sds.tolist(), *block.correlations.tolist()]
            if place in block.sds and place not in block.moved:
                return [place]
            if place in block.correlations and place not in block.moved:
                return block.correlations.tolist()
            if place in spread or place in block.effects:
                return spread
        return sorted(self.from_working[[place]].nonzero()[1].tolist())

    def remark(self, place: int) -> str:
        """What a reader needs to know of a scalar's prior, besides its key."""
        scalar, remarks = self.scalars[place], []
        whole, cut = scalar.prior.density, scalar.density
        if (whole.lower, whole.upper) != (cut.lower, cut.upper):
            remarks.append(f"cut to ({cut.lower:g}, {cut.upper:g})")
        if scalar.link != "identity":
            remarks.append("in own units")
        moved = np.diff(self.to_working.indptr[place : place + 2])[0] > 1
        if moved or any(place in block.moved for block in self.blocks):
            remarks.append("at the predictors' means")
        return ", ".join(remarks)


def _prefix(parameter: str, term: Term) -> str:
    return parameter if term.name == "Intercept" else f"{parameter}_{term.name}"


def _on_link(regression: Regression, scale: float) -> float:
    """What a scale under the default link amounts to under the link that was chosen."""
    p = regression.parameter
    ratio = slope_at(p.link, p.start or 1.0) / slope_at(regression.link, p.start or 1.0)
    return float(f"{scale * ratio:.2g}")

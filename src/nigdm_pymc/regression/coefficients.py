"""Everything that a model estimates, laid out in one vector, with names and priors.

The vector holds the scalars (coefficients, group SDs, correlations), then the group effects.
It has two forms. Results use the *reported* form. Priors apply to the *working* form, in which
a baseline stands at the mean of the continuous predictors, and correlations are partial.
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..diffusion.jit import Floats, Indices
from ..errors import InputError, choices
from . import correlations
from .design import Term
from .links import REACH, slope_at, to_link
from .priors import Density, Prior, parse_prior
from .regression import Group, Regression

MOST_SCALARS = 2_000
_DEFAULT_CORRELATION = Prior("LKJ", (2.0,))


@dataclass(frozen=True)
class Scalar:
    """A number with a prior of its own. The prior describes its inverse `link`."""

    prior: Prior
    density: Density
    link: str
    start: float  # a plausible value, before the link
    scale: float  # a plausible change
    even: bool = False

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
    """The places of a group term's numbers. `effects` has a row for each level."""

    parameter: str
    group: Group
    sds: Indices
    correlations: Indices
    effects: Indices

    @property
    def name(self) -> str:
        return f"{self.parameter}_{self.group.name}"

    def cholesky(self, reported: Floats) -> Floats:
        matrix = correlations.as_matrix(reported[self.correlations], len(self.sds))
        return reported[self.sds, None] * np.linalg.cholesky(matrix)


def _rounded(x: float) -> float:
    return float(f"{x:.2g}")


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
        self._given, self._keys = dict(priors), dict[str, None]()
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
        self.from_working = self._baseline_shift()

    def _check_names(self) -> None:
        if unknown := [key for key in self._given if key not in self._keys]:
            known = choices(unknown[0], self._keys)
            raise InputError(
                f"There is a prior for '{unknown[0]}', which is not estimated. {known}"
            )
        for names in (self.labels, [variable.name for variable in self.variables]):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(
                    f"Two terms would both be called {twice[0]}. Use a column either as a "
                    "predictor or as a group, or rename it."
                )
        if not 0 < len(self.scalars) <= MOST_SCALARS:
            raise InputError(
                f"A model must estimate from 1 to {MOST_SCALARS:,} coefficients, and this one has "
                f"{len(self.scalars):,}. Give at least one parameter a formula, such as '1'."
            )

    def _prior(self, keys: Sequence[str], default: Prior, own_units_key: str = "") -> Prior:
        """The user's prior under the first of these keys that has one."""
        keys = [*keys, own_units_key] if own_units_key else keys
        self._keys |= dict.fromkeys(keys[::-1])
        key = next((key for key in keys if key in self._given), None)
        if key is None:
            return default
        given = self._given[key]
        prior = given if isinstance(given, Prior) else parse_prior(key, given, key == own_units_key)
        if (prior.family == "LKJ") != (default.family == "LKJ"):
            raise InputError(
                f"The prior for {key} is {prior}. Correlations take LKJ, and only they."
            )
        return prior

    def _append(self, name: str, scalar: Scalar, lower: float, upper: float) -> None:
        """Add a scalar, with its prior cut to the range that it can take."""
        d = scalar.density
        density = dataclasses.replace(d, lower=max(d.lower, lower), upper=min(d.upper, upper))
        cut = (density.lower, density.upper) != (d.lower, d.upper)
        if density.lower >= density.upper or (
            cut and np.diff(d.uncut().cdf([density.lower, density.upper]))[0] < 1e-6
        ):
            raise InputError(
                f"The prior {scalar.prior} has almost no mass where {name} can lie, from "
                f"{lower:g} to {upper:g}. Choose a prior for that range."
            )
        self.scalars.append(dataclasses.replace(scalar, density=density))

    def _variable(self, name: str, kind: str, labels: Sequence[str]) -> Iterator[list[str]]:
        """Declare a variable at the end of the scalars, and give the keys of each element."""
        name, count = _netcdf_safe(name), len(self.scalars)
        places = np.arange(count, count + len(labels)) if labels else np.array(count)
        variable = Variable(name, kind, {f"{name}_dim": tuple(labels)} if labels else {}, places)
        self.variables.append(variable)
        return ([text, name] for text in variable.labels)

    def _add_common(self, regression: Regression, bare_name: str) -> Indices:
        p, design, link = regression.parameter, regression.common, regression.link
        first, baseline, (_, sds) = len(self.scalars), design.baseline, design.moments()
        lower, upper = max(p.lower, REACH[link][0]), min(p.upper, REACH[link][1])
        start = p.start if lower < p.start < upper else lower + min(1, (upper - lower) / 2)
        for term in design.terms:
            name = bare_name if regression.is_bare else f"{p.name}_{term.name}"
            for k, keys in zip(
                term.columns, self._variable(name, "common", term.labels), strict=True
            ):
                if k not in baseline:
                    scale = _rounded(p.effect * _link_units(regression) / sds[k])
                    prior = self._prior(keys, Prior("Normal", (0.0, scale)))
                    self.scalars.append(Scalar(prior, prior.density, "identity", 0.0, scale))
                    continue
                prior = self._prior(keys, parse_prior(p.name, p.prior, True), bare_name)
                if regression.is_bare:
                    scalar = Scalar(prior, prior.density, "identity", start, start or 1.0, p.even)
                    self._append(p.name, scalar, lower, upper)
                elif prior.own_units:
                    self._append(
                        p.name, Scalar(prior, prior.density, link, start, 1.0), lower, upper
                    )
                else:
                    scalar = Scalar(prior, prior.density, "identity", to_link(link, start), 1.0)
                    self.scalars.append(scalar)
        return np.arange(first, len(self.scalars))

    def _add_spread(self, regression: Regression, group: Group) -> tuple[Indices, Indices]:
        p, design = regression.parameter, group.design
        first, sizes = len(self.scalars), np.hypot(*design.moments())
        for term in design.terms:
            name = f"{_prefix(p.name, term)}_sd_{group.name}"
            for k, keys in zip(term.columns, self._variable(name, "sd", term.labels), strict=True):
                scale = _rounded(p.spread * _link_units(regression) / sizes[k])
                prior = self._prior(keys, Prior("HalfNormal", (scale,)))
                scalar = Scalar(prior, prior.density, "identity", scale / 2, scale)
                self._append(keys[0], scalar, 0, np.inf)
        middle, size = len(self.scalars), len(design.names)
        if group.correlated:
            pairs = list(zip(*np.tril_indices(size, -1), strict=True))
            labels = [f"{design.names[j]}, {design.names[k]}" for k, j in pairs]
            name = next(self._variable(f"{p.name}_corr_{group.name}", "corr", labels))[1]
            prior = self._prior([name], _DEFAULT_CORRELATION)
            for _, j in pairs:
                shape = correlations.partial_shape(prior.arguments[0], size, int(j))
                self.scalars.append(Scalar(prior, Prior("LKJ", (shape,)).density, "identity", 0, 1))
        return np.arange(first, middle), np.arange(middle, len(self.scalars))

    def _add_effects(self, parameter: str, group: Group, sds: Indices, pairs: Indices) -> None:
        places = self.size + np.arange(len(group.levels) * len(sds)).reshape(-1, len(sds))
        self.size += places.size
        self.blocks.append(Block(parameter, group, sds, pairs, places))
        taken = group.name in ("chain", "draw", *self.regressions)
        factor = {_netcdf_safe(group.name) + "_level" * taken: group.levels}
        for term in group.design.terms:
            name = _netcdf_safe(f"{_prefix(parameter, term)}_{group.name}")
            coords = factor | ({f"{name}_dim": term.labels} if term.labels else {})
            own = places[:, term.columns if term.labels else term.columns[0]]
            self.variables.append(Variable(name, "effect", coords, own))

    def _baseline_shift(self) -> sparse.csr_array:
        """The linear part of the map from the working form to the reported one."""
        shift = sparse.eye_array(self.size, format="lil")
        for name, regression in self.regressions.items():
            places, means = self.common[name], regression.common.moments()[0]
            for baseline in places[regression.common.baseline]:
                if self.scalars[baseline].prior.own_units and means.any():
                    shift[baseline, places[means != 0]] = -means[means != 0]
        return shift.tocsr()

    def reported(self, working: Floats) -> Floats:
        """Convert vectors, which lie along the last axis."""
        vectors = (self.from_working @ working.reshape(-1, self.size).T).T.reshape(working.shape)
        for block in self.blocks:
            vectors[..., block.correlations] = correlations.from_partial(
                working[..., block.correlations]
            )
        return vectors

    def working(self, reported: Floats) -> Floats:
        flat = reported.reshape(-1, self.size)
        vectors = (2 * flat - (self.from_working @ flat.T).T).reshape(reported.shape)
        for block in self.blocks:
            vectors[..., block.correlations] = correlations.to_partial(
                reported[..., block.correlations]
            )
        return vectors


def _prefix(parameter: str, term: Term) -> str:
    return parameter if term.name == "Intercept" else f"{parameter}_{term.name}"


def _link_units(regression: Regression) -> float:
    """What a unit of the default link amounts to under the link that was chosen."""
    p = regression.parameter
    return slope_at(p.link, p.start or 1.0) / slope_at(regression.link, p.start or 1.0)

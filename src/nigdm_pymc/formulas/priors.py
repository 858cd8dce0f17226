"""Priors, written as text such as "Normal(0, 1)"."""

import functools
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from ..support.errors import InputError, choices

# Names and arguments are PyMC's, except that a half distribution's scale is always its last.
FAMILIES = {
    "Normal": ("mu", "sigma"),
    "HalfNormal": ("sigma",),
    "TruncatedNormal": ("mu", "sigma", "lower", "upper"),
    "StudentT": ("nu", "mu", "sigma"),
    "HalfStudentT": ("nu", "sigma"),
    "Cauchy": ("alpha", "beta"),
    "HalfCauchy": ("beta",),
    "Exponential": ("lam",),
    "Gamma": ("alpha", "beta"),
    "LogNormal": ("mu", "sigma"),
    "Beta": ("alpha", "beta"),
    "Uniform": ("lower", "upper"),
    "LKJ": ("eta",),
}
FLAT, NORMAL, STUDENT, GAMMA, LOG_NORMAL, BETA, SIGNED_BETA = range(7)
# A printed model may add a remark to a prior, such as ", cut to (0, 1)".
_TEXT = re.compile(r"\s*(\w+)\s*\(([^)]*\)??)\)\s*(?:,\s*(.*?))?\s*", re.DOTALL)
# Where the continuous predictors stand for a prior. Format 1 took the means of a design's columns.
MEANS = "means"
COLUMN_MEANS = "column means"
ONE_SD_APART = np.array([0.1587, 0.8413])


@dataclass(frozen=True)
class Density:
    """One of a few shapes, cut to a range. Every family is a case of these."""

    shape: int
    arguments: tuple[float, float, float]
    lower: float = -math.inf
    upper: float = math.inf

    @property
    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        """SciPy's distribution, and its shapes, location and scale.

        It is not frozen, which would take a millisecond for each of a model's coefficients.
        """
        first, second, third = self.arguments
        if self.shape == FLAT:
            return stats.uniform, (self.lower, self.upper - self.lower)
        if self.shape == NORMAL:
            return stats.norm, (first, second)
        if self.shape == STUDENT:
            return stats.t, (third, first, second)
        if self.shape == GAMMA:
            return stats.gamma, (first, 0.0, 1 / second)
        if self.shape == LOG_NORMAL:
            return stats.lognorm, (second, 0.0, math.exp(first))
        lowest, highest = self.support
        return stats.beta, (first, second, lowest, highest - lowest)

    def cdf(self, x: Any) -> Any:
        """Of the shape before it is cut to its range."""
        distribution, arguments = self._scipy
        return distribution.cdf(x, *arguments)

    def log_density(self, x: Any) -> Any:
        """Of the shape before it is cut to its range."""
        distribution, arguments = self._scipy
        return distribution.logpdf(x, *arguments)

    @functools.cached_property
    def _cdf_at_ends(self) -> tuple[float, float]:
        if (self.lower, self.upper) == self.support:
            return 0.0, 1.0
        below, above = self.cdf([self.lower, self.upper])
        return float(below), float(above)

    @property
    def support(self) -> tuple[float, float]:
        """The range of the shape itself."""
        ends = {GAMMA: (0, math.inf), LOG_NORMAL: (0, math.inf), BETA: (0, 1), SIGNED_BETA: (-1, 1)}
        return ends.get(self.shape, (-math.inf, math.inf))

    @property
    def _mirrored(self) -> "Density | None":
        """Its mirror image, if it is cut to an upper tail, where `cdf` would round to 1."""
        if self.shape not in (NORMAL, STUDENT) or self.lower <= self.arguments[0]:
            return None
        location, scale, degrees = self.arguments
        return Density(self.shape, (-location, scale, degrees), -self.upper, -self.lower)

    @property
    def mass(self) -> float:
        """The share of the shape that lies within the range."""
        below, above = (self._mirrored or self)._cdf_at_ends
        return above - below

    @property
    def mode(self) -> float:
        """Of the shape before it is cut. Without a single peak it is the middle."""
        first, second, _ = self.arguments
        if self.shape in (NORMAL, STUDENT):
            return first
        if self.shape == LOG_NORMAL:
            return math.exp(first - second**2)
        if self.shape == GAMMA:
            return max(first - 1, 0) / second
        if self.shape == FLAT:
            return self.lower + (self.upper - self.lower) / 2
        rise = max(first - 1, 0)
        fall = max(second - 1, 0)
        share = rise / (rise + fall) if rise + fall else 0.5
        lowest, highest = self.support
        return lowest + (highest - lowest) * share

    def quantile(self, share: Any) -> Any:
        """Of the density as it is cut."""
        if mirrored := self._mirrored:
            return -mirrored.quantile(1 - share)
        below, above = self._cdf_at_ends
        distribution, arguments = self._scipy
        return distribution.ppf(below + share * (above - below), *arguments)

    @property
    def width(self) -> float:
        """Half the range of its middle 68%, which for a normal density is the SD."""
        return float(np.ptp(self.quantile(ONE_SD_APART)) / 2)

    @property
    def smooth_at_zero(self) -> bool:
        """Whether it starts at 0, and has no kink there when it is mirrored."""
        level = self.shape == FLAT or (self.shape in (NORMAL, STUDENT) and self.arguments[0] == 0)
        return level and self.lower == 0


@dataclass(frozen=True)
class Stretched:
    """A density whose distances from its mode are `factor` times as large, cut as it was.

    It shows how much a Bayes factor owes to the width of a prior.
    """

    density: Density
    factor: float

    def _back(self, x: Any) -> Any:
        return self.density.mode + (x - self.density.mode) / self.factor

    @property
    def _source(self) -> Density:
        """The part of the unstretched shape that lands within the range."""
        ends = np.array([self.density.lower, self.density.upper])
        lower, upper = np.clip(self._back(ends), *self.density.support)
        return replace(self.density, lower=float(lower), upper=float(upper))

    def quantile(self, share: Any) -> Any:
        return self.density.mode + self.factor * (self._source.quantile(share) - self.density.mode)

    def log_ratio(self, x: Any) -> Any:
        """Of its density to the unstretched one, up to a constant."""
        source = self._source
        back = self._back(x)
        with np.errstate(all="ignore"):
            ratio = source.log_density(back) - self.density.log_density(x)
        return np.where((source.lower < back) & (back < source.upper), ratio, -np.inf)


@dataclass(frozen=True)
class Prior:
    """A family and its arguments.

    With `own_units` it describes the inverse link of a baseline, at the predictors' means. Any
    other prior describes its coefficient where they are 0, unless `at` says otherwise.
    """

    family: str
    arguments: tuple[float, ...]
    own_units: bool = False
    at: str = ""

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{x:.6g}' for x in self.arguments)})"

    def resembles(self, other: "Prior") -> bool:
        """Equal but for rounding, in which a default's scale can differ between machines."""
        rest = replace(self, arguments=other.arguments)
        return rest == other and all(map(math.isclose, self.arguments, other.arguments))

    @property
    def density(self) -> Density:
        words: list[Any] = [self.family, *self.arguments]
        match words:
            case "Normal", mu, sigma:
                return Density(NORMAL, (mu, sigma, 1))
            case "HalfNormal", sigma:
                return Density(NORMAL, (0, sigma, 1), 0)
            case "TruncatedNormal", mu, sigma, lower, upper:
                return Density(NORMAL, (mu, sigma, 1), lower, upper)
            case "StudentT", nu, mu, sigma:
                return Density(STUDENT, (mu, sigma, nu))
            case "HalfStudentT", nu, sigma:
                return Density(STUDENT, (0, sigma, nu), 0)
            case "Cauchy", centre, width:
                return Density(STUDENT, (centre, width, 1))
            case "HalfCauchy", width:
                return Density(STUDENT, (0, width, 1), 0)
            case "Exponential", rate:
                return Density(GAMMA, (1, rate, 1), 0)
            case "Gamma", shape, rate:
                return Density(GAMMA, (shape, rate, 1), 0)
            case "LogNormal", mu, sigma:
                return Density(LOG_NORMAL, (mu, sigma, 1), 0)
            case "Beta", alpha, beta:
                return Density(BETA, (alpha, beta, 1), 0, 1)
            case "Uniform", lower, upper:
                return Density(FLAT, (0, 1, 1), lower, upper)
        return Density(SIGNED_BETA, (self.arguments[0], self.arguments[0], 1), -1, 1)


def _arguments(text: str, names: tuple[str, ...]) -> tuple[float, ...]:
    given = {}
    for position, part in enumerate(text.split(",")):
        name, _, number = part.rpartition("=")
        key = name.strip() or (names[position] if position < len(names) else "")
        if key not in names or key in given:
            raise ValueError
        given[key] = float(number.replace("−", "-"))
    if len(given) < len(names):
        raise ValueError
    return tuple(given[name] for name in names)


def remark_of(text: object) -> str:
    """What follows a prior's closing bracket, if anything does."""
    match = _TEXT.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        return ""
    return match[3] or ""


def _is_proper(prior: Prior) -> bool:
    density = prior.density
    has_location = density.shape in (NORMAL, STUDENT, LOG_NORMAL, FLAT)
    must_be_positive = density.arguments[1:] if has_location else density.arguments
    must_be_finite = prior.arguments if density.shape == FLAT else density.arguments
    return (
        all(map(math.isfinite, must_be_finite))
        and min(must_be_positive) > 0
        and density.lower < density.upper
    )


def parse_prior(key: str, text: object, own_units: bool = False) -> Prior:
    """The prior that a text gives. `key` names it in errors."""
    match = _TEXT.fullmatch(text) if isinstance(text, str) else None
    if not match:
        raise InputError(f'The prior for {key} must be text such as "Normal(0, 1)", not {text!r}.')
    family = next((name for name in FAMILIES if name.lower() == match[1].lower()), None)
    if family is None:
        known = choices(match[1], FAMILIES)
        raise InputError(f"The prior for {key} has an unknown family, '{match[1]}'. {known}")
    form = f"{family}({', '.join(FAMILIES[family])})"
    try:
        prior = Prior(family, _arguments(match[2], FAMILIES[family]), own_units)
    except ValueError:
        raise InputError(f"Write the prior for {key} as {form}, with numbers: {text}") from None
    if not _is_proper(prior):
        raise InputError(
            f"The prior for {key}, {text}, is not a distribution. In {form} the numbers must be "
            "finite, scales and shapes above 0, and a lower end below an upper one."
        )
    return prior

"""The table of `Fit.hypothesis`, and what a reader must be told of it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.coefficients import Coefficients
from ..formulas.links import to_own
from ..formulas.priors import FLAT, Stretched
from ..specification.prior import JointPrior
from ..specification.specification import Specification
from ..support.arrays import Floats, interval
from ..support.errors import InputError, counted, listing, notify
from .bayes_factors import AT_MOST, Draws, PriorSide, posterior_draws, probability
from .hypotheses import Hypothesis
from .hypothesis_meaning import cautions

_WIDTHS = {"half_prior": 0.5, "double_prior": 2.0}
_LEAST_REWEIGHTED = 0.05  # the share of the effective draws that importance weights must leave
_FEW_DRAWS = 10  # odds that rest on fewer are uncertain by a factor of 2
_SENSITIVE = 1.5  # a change in the Bayes factor of an inequality that is worth a notice
_ROUNDING = 1e-12
_BY_EVIDENCE = (
    "fit the model with and without that term, keeping any random slope for it in both, and use "
    'compare(method="evidence")'
)


def differences(hypothesis: Hypothesis, columns: Floats) -> Floats:
    """Left minus right in posterior draws, from a column for each name."""
    values = hypothesis.values(columns)
    if count := np.count_nonzero(~np.isfinite(values)):
        raise InputError(
            f"The hypothesis '{hypothesis.text}' is not a finite number in "
            f"{counted(count, 'draw')}. Avoid the log or the root of what can be negative, and "
            "division by 0."
        )
    if np.ptp(values) <= _ROUNDING * np.ptp(columns, axis=0).min():
        raise InputError(
            f"The two sides of '{hypothesis.text}' differ by the same amount in every draw, so "
            "the data say nothing about it. Check its names."
        )
    return values


def prior_side(
    hypothesis: Hypothesis, prior: JointPrior, seed: int, instead: Mapping[int, Any] | None = None
) -> PriorSide:
    """One seed gives the same random numbers to every width, so they differ by the width alone."""
    rng = np.random.default_rng(seed)
    values = hypothesis.values(prior.sample(prior.affordable, hypothesis.indices, rng, instead))
    values = np.clip(values, -1e300, 1e300)
    # Where the prior allows the log of a negative number, the hypothesis has no prior odds.
    return PriorSide(hypothesis.relation, np.ones(1) if np.isnan(values).any() else values)


def _behind(coefficients: Coefficients, hypothesis: Hypothesis) -> list[int]:
    """The scalars whose priors make up that of the hypothesis."""
    return sorted({k for index in hypothesis.indices for k in coefficients.priors_behind(index)})


def default_priors(coefficients: Coefficients, hypothesis: Hypothesis) -> str:
    """In words, those of its priors that are defaults."""
    choices = (coefficients.scalars[k].choice for k in _behind(coefficients, hypothesis))
    return listing(dict.fromkeys(f"{x.key} ~ {x.prior}" for x in choices if x.is_default), 4)


def _reweighted(draws: Draws, log_weights: Floats) -> Draws | None:
    """The posterior under another prior, unless too few of the draws lie where that would be."""
    if not np.isfinite(log_weights).any():
        return None
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    efficiency = 1 / (len(weights) * weights @ weights)
    if efficiency > _LEAST_REWEIGHTED:
        return Draws(draws.values, weights, efficiency * draws.effective)
    return None


class _Tester:
    def __init__(self, spec: Specification, vectors: Floats, seed: int, has_prior: bool) -> None:
        self.coefficients = spec.coefficients
        self.vectors = vectors
        self.seed = seed
        self.spec = spec
        self.prior = JointPrior(spec) if has_prior else None
        self.working = self.coefficients.working(vectors).reshape(-1, self.coefficients.size)

    def row(self, hypothesis: Hypothesis, prob: float) -> dict[str, Any]:
        columns = self.vectors[..., hypothesis.indices].reshape(len(self.working), -1)
        values = differences(hypothesis, columns)
        draws = posterior_draws(values.reshape(len(self.vectors), -1))
        estimate = interval(values, prob)
        factor = math.nan
        bound = ""
        others = dict.fromkeys(_WIDTHS, math.nan)
        if self.prior:
            factor, bound = prior_side(hypothesis, self.prior, self.seed).factor(draws)
        if not math.isnan(factor):
            others = {
                name: self._stretched(hypothesis, draws, width, bound)
                for name, width in _WIDTHS.items()
            }
        is_point = hypothesis.relation == "="
        chance = factor / (1 + factor) if is_point else probability(hypothesis.relation, draws)
        row = {
            "hypothesis": hypothesis.text,
            **{name: float(estimate[name]) for name in ("mean", "lower", "upper")},
            "probability": chance,
            "bayes_factor": factor,
            "bound": bound,
            **others,
        }
        defaults = default_priors(self.coefficients, hypothesis)
        of_factor = _remarks(row, is_point, len(values), defaults) if self.prior else ()
        if remarks := " ".join([*cautions(self.spec, hypothesis), *of_factor]):
            notify(f"For '{hypothesis.text}': {remarks}")
        return row | {"default_prior": bool(defaults)}

    def _stretched(self, hypothesis: Hypothesis, draws: Draws, width: float, bound: str) -> float:
        """The Bayes factor if its priors were `width` times as wide, or NaN."""
        scalars = {k: self.coefficients.scalars[k] for k in _behind(self.coefficients, hypothesis)}
        # A wider uniform prior would reach values at which the posterior has no draws.
        if not self.prior or any(scalar.density.shape == FLAT for scalar in scalars.values()):
            return math.nan
        instead = {k: Stretched(scalar.density, width) for k, scalar in scalars.items()}
        ratios = [
            instead[k].log_ratio(to_own(s.link, self.working[:, k])) for k, s in scalars.items()
        ]
        weighted = _reweighted(draws, np.sum(ratios, axis=0))
        if weighted is None:
            return math.nan
        found = prior_side(hypothesis, self.prior, self.seed, instead).factor(weighted)
        return found.value if found.bound in (bound, "") else math.nan


def _figure(value: float, bound: str) -> str:
    """A Bayes factor, to the digits that its estimate deserves."""
    if math.isnan(value):
        return "unknown"
    rounded = float(f"{value:.2g}")
    return f"{bound} {rounded:,.10g}".strip()


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its Bayes factors as text, each after the words that make it a bound."""
    shown = table.drop(columns=["bound", "default_prior"])
    for name in ("bayes_factor", *_WIDTHS):
        shown[name] = list(map(_figure, table[name], table["bound"]))
    # An equality's probability follows from its bound. An inequality's is then just 0 or 1.
    bounds = table["bound"].where(~table["probability"].isin([0, 1]), "")
    shares = (f"{x:.3f}" if np.isfinite(x) else "unknown" for x in table["probability"])
    return shown.assign(
        probability=[f"{a} {b}".strip() for a, b in zip(bounds, shares, strict=True)]
    )


def _remarks(row: dict[str, Any], is_point: bool, draws: int, defaults: str) -> Iterator[str]:
    factor = row["bayes_factor"]
    bound = row["bound"]
    share = row["probability"]
    if math.isnan(factor):
        yield (
            "There is no Savage–Dickey ratio, because the prior's density at that point is 0, "
            f"infinite or too small to estimate. Choose another prior, or {_BY_EVIDENCE}."
            if is_point
            else "There is no Bayes factor, because the priors decide it or leave it undefined."
        )
        return
    few = 0 if is_point else round(min(share, 1 - share) * draws)
    if is_point and bound == AT_MOST:
        yield (
            "The point lies too far in the posterior's tail, or the draws near it are too few, for "
            f"its density to be estimated. The Bayes factor, like the probability, is only a "
            f"bound: {_figure(factor, bound)}. For its value, {_BY_EVIDENCE}."
        )
    elif 0 < few < _FEW_DRAWS:
        yield f"The Bayes factor rests on {counted(few, 'draw')} on the rarer side, so it is rough."
    half, double = (row[name] for name in _WIDTHS)
    moves = any(max(x / factor, factor / x) > _SENSITIVE for x in (half, double))
    if defaults and (is_point or (moves and not bound)):
        shown = [_figure(x, bound) for x in (factor, half, double)]
        yield (
            f"The Bayes factor, {shown[0]}, rests on the default prior {defaults}. It would be "
            f"{shown[1]} with a prior half as wide, and {shown[2]} with one twice as wide. Set "
            "priors= (--prior) to the effects that you expect before you report it."
        )


def hypothesis_table(
    spec: Specification,
    vectors: Floats,
    hypotheses: list[Hypothesis],
    prob: float,
    rng: np.random.Generator,
    edited: bool,
) -> pd.DataFrame:
    if edited:
        notify(
            "This fit's pymc_model was edited, so its priors are not known here, and the Bayes "
            "factors are left out."
        )
    tester = _Tester(spec, vectors, int(rng.integers(2**63)), has_prior=not edited)
    return pd.DataFrame([tester.row(hypothesis, prob) for hypothesis in hypotheses])

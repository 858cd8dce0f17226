"""Proposition 2: can drift and noise drawn within trials be told from those drawn between them?"""

import math
from dataclasses import dataclass, fields

import pandas as pd

from ..families.diffusion.nig import Belief
from ..support import limits
from ..support.arrays import Seed, generator
from ..support.cores import available_cores
from ..support.errors import InputError, listing, require_count
from . import comparisons
from .closed_forms import numbers, one_belief
from .comparisons import band
from .inference import infer
from .setting import SCHEMES, Setting, in_threads

LEAST_TRIALS = 100
MOST_FITTED = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Equivalence:
    """The results of `equivalence`. Printing it gives the verdicts.

    In every table, the scheme "exact" is "between" with no grid. A column `exact` is a closed
    form for the NIGDM, and `on_grid` is the same with its boundaries moved out by the overshoot.
    """

    setting: Setting
    n: int
    margin: float
    tests: pd.DataFrame  # each within-trial scheme against "between", with the verdict
    summary: pd.DataFrame  # choice shares, moments and quantiles
    laplace: pd.DataFrame  # equation 21
    histogram: pd.DataFrame  # densities of signed times; those of "exact" are not simulated
    posteriors: pd.DataFrame  # one model fitted to each scheme, against the truth and "between"
    diagnostics: pd.DataFrame  # whether each fit converged, and its count of misfits
    predictions: pd.DataFrame  # each fit's predictive check
    steps: pd.DataFrame  # distances to the exact distributions as dt shrinks
    thresholds: pd.DataFrame  # choice shares as the threshold grows

    @property
    def verdicts(self) -> dict[str, str]:
        """For each within-trial scheme: "equivalent", "different" or "undecided"."""
        return dict(zip(self.tests["scheme"], self.tests["verdict"], strict=True))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by name."""
        return {name: getattr(self, name) for name in self.table_names()}

    @classmethod
    def table_names(cls) -> list[str]:
        """The keys of `tables`."""
        return [field.name for field in fields(cls) if field.type is pd.DataFrame]

    def __repr__(self) -> str:
        lines = [
            f"Sampling within trials against sampling between them, {self.n:,} trials each",
            f"at {self.setting}, with a margin of {self.margin:g}:",
        ]
        lines += [
            f"  {row.scheme:<12} {row.verdict:<11} KS distance {row.ks:.4f}, "
            f"95% bounds {row.lower:.4f} to {row.upper:.4f}, p = {row.p_ks:.2g}"
            for row in self.tests.itertuples()
        ]
        if "undecided" in self.verdicts.values():
            # Bounds half a margin wide leave the other half for the observed distance.
            enough = math.ceil((4 * band(1, 0.025) / self.margin) ** 2 / 1000) * 1000
            lines.append(
                f"More trials narrow the bounds. Equal distributions need about {enough:,}."
                if enough > self.n
                else "The distance is close to the margin. More trials narrow the bounds."
            )
        if self.verdicts["independent"] == "equivalent":
            lines.append(
                "The control was not detected: this setting cannot tell the schemes apart."
            )
        return "\n".join([*lines, "", *self._inference_lines()])

    def _inference_lines(self) -> list[str]:
        table = self.posteriors
        states = self.diagnostics.set_index("scheme")
        rows = {"truth": {row.parameter: f"{row.truth:.3g}" for row in table.itertuples()}}
        for row in table.itertuples():
            rows.setdefault(str(row.scheme), {})[row.parameter] = f"{row.mean:#.3g} ({row.sd:.2g})"
        lines = [
            f"One model fitted to {states['n'].iloc[0]:,} trials of each: posterior mean (SD)",
            pd.DataFrame(rows).T.to_string(),
        ]
        for scheme in self.verdicts:
            gaps = table[table["scheme"] == scheme].set_index("parameter")["from_between"].abs()
            lines.append(
                f"  {scheme:<12} is at most {gaps.max():.1f} SD from between, in {gaps.idxmax()}"
            )
        failed = states.index[~states["converged"]]
        if len(failed):
            lines.append(f"Not converged, so do not trust: {listing(failed)}. See the diagnostics.")
        flagged = listing(states.index[states["misfits"] > 0]) or "no scheme"
        return [*lines, f"Predictive checks flag {flagged}."]


def equivalence(
    *,
    mu: float = 1.0,
    kappa: float = 1.0,
    alpha: float = 4.0,
    beta: float = 4.0,
    a: float = 1.5,
    z: float = 0.5,
    dt: float = 0.001,
    n: int = 100_000,
    margin: float = 0.02,
    cores: int | None = None,
    random_seed: Seed = None,
) -> Equivalence:
    """Simulate `n` trials by each scheme, for one NIG, threshold and step, and compare them.

    A scheme is "equivalent" to "between" when the upper 95% bound on their KS distance is below
    `margin`, "different" when the lower bound is above it, and otherwise "undecided".
    "independent" is the control, which the same test should find different. The tables of
    limits use a half of `n` at each step and a fifth at each threshold. The fits use a twentieth,
    but at least 100 and at most 20,000. The results do not depend on `cores`, by default all.
    """
    require_count("n", n, LEAST_TRIALS, limits.EQUIVALENCE_TRIALS.most)
    cores = available_cores() if cores is None else cores
    require_count("cores", cores, 1, 1024)
    a, z, dt, margin = numbers(a=a, z=z, dt=dt, margin=margin)
    if dt == 0:
        raise InputError("dt must be above 0: the within-trial schemes need a grid.")
    setting = Setting(one_belief(Belief(mu, kappa, alpha, beta)), a, z, dt)
    # Each part has its own stream, so that its results do not depend on the others.
    for_steps, for_thresholds, for_samples, for_fits = generator(random_seed).spawn(4)
    # The limits take many runs but give no verdict, so they get fewer trials. The finest grid
    # goes first, since it may be refused.
    steps = comparisons.steps(setting, n // 2, for_steps, cores)
    drawn = in_threads(
        lambda scheme, rng: setting.draw(scheme, n, rng), SCHEMES, for_samples, cores
    )
    samples = dict(zip(SCHEMES, drawn, strict=True))
    fitted = min(max(n // 20, LEAST_TRIALS), MOST_FITTED)
    return Equivalence(
        setting,
        n,
        margin,
        tests=comparisons.tests(samples, margin),
        summary=comparisons.summary(samples),
        laplace=comparisons.laplace(samples, setting),
        histogram=comparisons.histogram(samples, setting),
        **infer(setting, fitted, for_fits, cores)._asdict(),
        steps=steps,
        thresholds=comparisons.thresholds(setting, n // 5, for_thresholds, cores),
    )

"""Simulation-based calibration: is the posterior that we compute the model's own?

If true values come from the prior and the inference is right, each one's rank among posterior
draws is uniform (Talts et al., 2018). The log-likelihood is ranked too, since the parameters'
ranks alone would pass a posterior that ignored the data (Modrák et al., 2023).
"""

import functools
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..inference.log_likelihood import Likelihood
from ..inference.settings import Draws, least_draws
from ..models.base import BaseModel
from ..results.fit import Fit
from ..support import limits
from ..support.arrays import Floats, Indices
from ..support.console import printable
from ..support.errors import InputError, counted, require_count
from ..support.files import Location
from .bands import RankTest, cumulative_counts
from .sizes import sizes_of
from .store import Record
from .study import SIZE, Plan, convergence_note, require_model, run_study

KEPT_DRAWS = 99  # so that a rank takes 100 values
JOINT_PROB = 0.99
_LEAST_REPLICATES = 10
_MOST_FAILED = 0.05


def _tested(model: BaseModel) -> list[int]:
    """The scalars, and the random effects of each term's first level, which stands for the rest."""
    coefficients = model.coefficients
    return [
        *range(len(coefficients.scalars)),
        *(int(k) for block in coefficients.blocks for k in block.effects[0]),
    ]


def ranks_among(draws: Floats, truth: Floats, rng: np.random.Generator) -> Indices:
    """How many draws lie below each true value. Ties are broken at random."""
    return (draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1)


def _measure(
    fits: list[Fit[BaseModel]], source: int, truth: Floats, rng: np.random.Generator
) -> Record:
    model = fits[source].model
    draws = fits[source].vectors().reshape(-1, len(truth))
    vectors = np.vstack([truth, draws[np.linspace(0, len(draws) - 1, KEPT_DRAWS).astype(int)]])
    likelihood = Likelihood(model.spec)
    log_likelihood = [likelihood(working)[0] for working in model.coefficients.working(vectors)]
    quantities = np.column_stack([vectors[:, _tested(model)], log_likelihood])
    return {
        "truth": quantities[0].tolist(),
        "rank": ranks_among(quantities[1:], quantities[0], rng).tolist(),
    }


def _pattern(ranks: Indices) -> str:
    """The likelier reading of ranks that are not uniform: a shift, or the wrong spread."""
    centred = (ranks + 0.5) / (KEPT_DRAWS + 1) - 0.5
    # Each is in units of its SD under uniformity.
    shift = centred.mean() * 12**0.5
    spread = (np.mean(centred**2) - 1 / 12) * 180**0.5
    if abs(shift) > abs(spread):
        return "too low" if shift > 0 else "too high"
    return "too narrow" if spread > 0 else "too wide"


@dataclass(frozen=True, repr=False, eq=False)
class Calibration:
    """The ranks of true values among posterior draws, and a verdict: `.ok` and `.problems`.

    `ranks` has a row for each replicate and quantity, and `fits` one for each replicate.
    """

    ranks: pd.DataFrame
    fits: pd.DataFrame
    seed: int

    @functools.cached_property
    def _by_quantity(self) -> dict[str, Indices]:
        groups = self.ranks.groupby("parameter", sort=False)["rank"]
        return {str(name): ranks.to_numpy() for name, ranks in groups}

    @functools.cached_property
    def _test(self) -> RankTest:
        return RankTest(self.ranks["replicate"].nunique(), KEPT_DRAWS + 1)

    @functools.cached_property
    def ecdf(self) -> pd.DataFrame:
        """For each quantity, the `observed` share of ranks up to each `expected` one, and a band.

        The bands hold at 99% jointly over all ranks and all quantities.
        """
        test = self._test
        lower, upper = test.band(1 - (1 - JOINT_PROB) / len(self._by_quantity))
        curves = [
            pd.DataFrame(
                {
                    "parameter": name,
                    "expected": np.arange(1, test.bins) / test.bins,
                    "observed": cumulative_counts(ranks, test.bins) / test.count,
                    "lower": lower / test.count,
                    "upper": upper / test.count,
                }
            )
            for name, ranks in self._by_quantity.items()
        ]
        return pd.concat(curves, ignore_index=True)

    def summary(self) -> pd.DataFrame:
        """Whether each quantity is `inside` its band, and if not, how its `posterior` errs.

        `p_value` is for that quantity alone. `mean_rank` is a share, and should be near 0.5.
        """
        within = self.ecdf["observed"].between(self.ecdf["lower"], self.ecdf["upper"])
        inside = within.groupby(self.ecdf["parameter"]).all()
        rows = [
            {
                "parameter": name,
                "mean_rank": ranks.mean() / KEPT_DRAWS,
                "p_value": self._test.p_value(ranks),
                "inside": inside[name],
                "posterior": "" if inside[name] else _pattern(ranks),
            }
            for name, ranks in self._by_quantity.items()
        ]
        return pd.DataFrame(rows)

    @functools.cached_property
    def problems(self) -> tuple[str, ...]:
        """Each reason to doubt the calibration, in words."""
        found = [
            f"The ranks of {row.parameter} leave their band: its posterior is {row.posterior}."
            for row in self.summary().itertuples()
            if not row.inside
        ]
        short = int((self.fits["ess"] < KEPT_DRAWS).sum())
        if found and short:
            found.append(
                f"In {counted(short, 'fit')} the effective sample size is below the {KEPT_DRAWS} "
                "draws that are ranked, which can bend the ranks. Try more draws= first."
            )
        if self.fits["failed"].mean() > _MOST_FAILED:
            found.append(
                f"More than {_MOST_FAILED:.0%} of the fits failed, so part of the prior is "
                "untested. Narrow the priors to values that give usable data."
            )
        return tuple(found)

    @property
    def ok(self) -> bool:
        """Whether there are no problems."""
        return not self.problems

    def __repr__(self) -> str:
        table = self.summary()
        headline = (
            f"{'No sign of miscalibration' if self.ok else 'Not calibrated'}: "
            f"{table['inside'].sum()} of {len(table)} quantities stay inside bands that hold at "
            f"{JOINT_PROB:.0%} jointly, over {counted(self._test.count, 'replicate')}."
        )
        lines = [headline, *(f"- {p}" for p in self.problems), convergence_note(self.fits)]
        text = table.to_string(index=False, float_format="{:.3g}".format)
        return printable("\n".join([text, "", *lines]))


def calibrate(
    model: BaseModel,
    *,
    replicates: int = 200,
    trials: int | None = None,
    subjects: int | None = None,
    draws: Draws = 1000,
    tune: int | None = None,
    chains: int = 4,
    target_accept: float | None = None,
    executor: Executor | None = None,
    out: Location | None = None,
    progressbar: bool = True,
    random_seed: int | None = None,
) -> Calibration:
    """Simulate from the model's priors, refit, and test that the true values' ranks are uniform.

    The arguments are those of `recover`, for one model at one size.
    """
    require_count("replicates", replicates, _LEAST_REPLICATES, limits.REPLICATES.most)
    sizes = sizes_of(trials, subjects)
    if len(sizes) > 1:
        raise InputError("calibrate takes one number of trials and of subjects. Call it for each.")
    sampler = {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}
    models = {"model": require_model(model)}
    plan = Plan("calibrate", models, {"model": {}}, sizes, replicates, sampler, _measure)
    if least_draws(draws, chains) < KEPT_DRAWS:
        raise InputError(f"Ranks need at least {KEPT_DRAWS} draws over all chains. Raise draws.")
    done, fits, seed = run_study(plan, executor, out, random_seed, progressbar)
    source = done[0].source
    names = [*(source.coefficients.labels[k] for k in _tested(source)), "log_likelihood"]
    rows = []
    for one in done:
        if "error" in one.record:
            continue
        converged = one.record["fits"][0]["converged"]
        for name, truth, rank in zip(names, one.record["truth"], one.record["rank"], strict=True):
            rows.append((one.index["replicate"], name, truth, rank, converged))
    ranks = pd.DataFrame(rows, columns=["replicate", "parameter", "truth", "rank", "converged"])
    return Calibration(ranks, fits.drop(columns=["model", "fitted", *SIZE]), seed)

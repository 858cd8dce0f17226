"""Measure the paper's claims, and draw the figures of docs/evidence/claims.md.

    python validation/claims.py [distributions] [limits] [fits] [race] [experiment]

It prints each table, writes the figures to docs/figures, and exits with 1 on a miss.
"""

import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import main
from matplotlib.figure import Figure
from numpy.random import Generator
from scipy import stats

from nigdm_pymc import Belief, Model, from_nig, simulate, theory
from nigdm_pymc.report.style import COLOURS
from nigdm_pymc.theory.comparisons import band, gap, two_sample
from nigdm_pymc.theory.figures import STYLES, plot_equivalence, plot_inference, plot_laplace
from nigdm_pymc.theory.inference import infer
from nigdm_pymc.theory.race import race_inputs
from nigdm_pymc.theory.setting import Setting

SEED, N, MARGIN = 2019, 100_000, 0.02
# Equal sizes would leave the KS statistic few values, and its p-value far from continuous.
REPEATS, REPEAT_SIZES = 200, (500, 509)
UNIFORM = 0.001  # the level of the test that p-values are uniform
AGREES = 1e-4  # the level of each of about fifty tests of a share against its closed form
REACHED = 0.005  # how near its limit a share must be at the highest threshold
APART = 3.5  # two posterior means differ when they are this many SDs of their difference apart
FITTED, OPTIMISED = 5000, 200_000
FIGURES = Path(__file__).parents[1] / "docs" / "figures"

BELIEF = Belief(1, 1, 4, 4)
OPTIONS = Belief(1, 2, 3, 2), Belief(0.4, 6, 5, 4)
FOUR = Belief(3, 4, 4, 4), Belief(2.7, 1, 3, 3), Belief(2.5, 2, 6, 9), Belief(2, 0.5, 5, 4)
SETTINGS = (
    Setting(BELIEF, 1.5, 0.5, 0.001),
    Setting(BELIEF, 30, 0.5, 0.05),
    Setting(Belief(0, 0.25, 2, 2), 2, 0.3, 0.002),
    Setting(Belief(-2, 4, 1.2, 0.6), 1, 0.7, 0.002),
    Setting(Belief(0.5, 0.1, 30, 120), 6, 0.5, 0.01),
    Setting(Belief(0.3, 20, 3, 0.75), 0.8, 0.2, 0.002),
    Setting(Belief(1.5, 2, 6, 6), 3, 0.6, 0.25),
)


def compare(setting: Setting, scheme: str, rng: Generator) -> dict[str, object]:
    """One large comparison with "between", and the uniformity of many small ones' p-values."""
    large = [setting.draw(name, N, rng)["signed"] for name in (scheme, "between")]
    small = [
        setting.draw(name, REPEATS * size, rng)["signed"].to_numpy().reshape(REPEATS, size)
        for name, size in zip((scheme, "between"), REPEAT_SIZES, strict=True)
    ]
    p_values = stats.ks_2samp(*small, axis=1, method="exact").pvalue
    uniform = stats.kstest(p_values, "uniform").pvalue
    return {"setting": str(setting)} | two_sample(*large, MARGIN) | {"p_uniform": uniform}


def conditioned(rng: Generator) -> pd.DataFrame:
    table = pd.DataFrame([compare(setting, "conditioned", rng) for setting in SETTINGS])
    return table.assign(met=(table["verdict"] == "equivalent") & (table["p_uniform"] > UNIFORM))


def independent(rng: Generator) -> pd.DataFrame:
    table = pd.DataFrame([compare(setting, "independent", rng) for setting in SETTINGS[:2]])
    return table.assign(met=(table["verdict"] == "different") & (table["p_uniform"] < UNIFORM))


def wiener_limit(rng: Generator) -> pd.DataFrame:
    """The distance must fall at each finer step, and end below the margin with its error."""
    rows, n = [], N // 2
    for dt in 0.016 / 4.0 ** np.arange(5):
        setting = replace(SETTINGS[0], dt=dt)
        signed = setting.draw("independent", n, rng)["signed"]
        rows.append(
            {"dt": dt, "to_wiener": gap(signed, setting.wiener_parameters)}
            | {"to_exact": gap(signed, setting.parameters), "error": band(n)}
        )
    table = pd.DataFrame(rows)
    ends_close = table["to_wiener"].iloc[-1] + band(n) < MARGIN
    return table.assign(met=~(table["to_wiener"].diff() >= 0) & ends_close)


def share(a: float, trials: pd.DataFrame, exact: float, limit: float) -> dict[str, float]:
    upper = int((trials["response"] == 1).sum())
    p = stats.binomtest(upper, len(trials), exact).pvalue
    return {"a": a, "share": upper / len(trials), "exact": exact, "limit": limit, "p": p}


def judged(rows: list[dict[str, float]]) -> pd.DataFrame:
    """Each share must agree with its closed form, and the last must have reached the limit."""
    table = pd.DataFrame(rows)
    reached = abs(rows[-1]["share"] - rows[-1]["limit"]) < REACHED
    return table.assign(met=(table["p"] > AGREES) & reached)


def lemma_1(rng: Generator) -> pd.DataFrame:
    rows, rewards = [], {"means": (0.2, 0), "sds": (1, 1)}
    for a in (2, 4, 8, 16, 32, 64, 128):
        exact = theory.reward_walk(**rewards, a=a)
        walks = theory.simulate_reward_walk(N, **rewards, a=a, random_seed=rng)
        upward, steps = walks["upward"].sum(), walks["steps"].sum()
        rows.append(
            share(a, walks, exact.upper, 1)
            | {"mean_step": 2 * upward / steps - 1, "2P-1": exact.mean_step, "P": exact.step_up}
            | {"p_step": stats.binomtest(upward, steps, exact.step_up).pvalue}
        )
    table = judged(rows)
    return table.assign(met=table.pop("met") & (table["p_step"] > AGREES))


def proposition_1(rng: Generator) -> pd.DataFrame:
    rows, drift, noise, z = [], 0.5, 1.3, 0.3
    for a in 2.0 ** np.arange(-1, 7):
        trials = simulate(N, v=drift / noise, a=a / noise, z=z, t=0, random_seed=rng)
        rows.append(share(a, trials, 1 - theory.lower_probability(drift, noise, a, z), 1))
    return judged(rows)


def proposition_3(rng: Generator, sampling: str = "between") -> pd.DataFrame:
    rows, limit = [], theory.thompson_probability(BELIEF)
    for a in 2.0 ** np.arange(-1, 7):
        dt = None if sampling == "between" else 0.001 * a**2
        options = {"sampling": sampling, "dt": dt, "max_time": math.inf} if dt else {}
        trials = simulate(N, **from_nig(*BELIEF, a), t=0, random_seed=rng, **options)
        rows.append(share(a, trials, theory.choice_probability(BELIEF, a=a, dt=dt or 0), limit))
    return judged(rows)


def two_options(rng: Generator) -> pd.DataFrame:
    rows, limit = [], theory.thompson_probability(*OPTIONS)
    mu, kappa, alpha, beta = np.transpose(OPTIONS)
    for a in 2.0 ** np.arange(-1, 7):
        variances = beta / rng.gamma(alpha, size=(N, 2))
        means, noise = rng.normal(mu, np.sqrt(variances / kappa)), np.sqrt(variances.sum(axis=1))
        v = (means[:, 0] - means[:, 1]) / noise
        trials = simulate(N, v=v, a=a / noise, t=0, random_seed=rng)
        rows.append(share(a, trials, theory.choice_probability(*OPTIONS, a=a), limit))
    return judged(rows)


def race_shares(beliefs: list[Belief], rng: Generator) -> pd.DataFrame:
    """Simulated shares beside the race's integral, and their distance from Thompson sampling."""
    rows, limit = [], theory.thompson_probabilities(FOUR)
    for a in 4.0 ** np.arange(-1, 6):
        process, inputs = race_inputs(beliefs, a)
        responses = process.draws.many(rng, process.rows(inputs, 2 * N))[:, 1].astype(int)
        counts, exact = (
            np.bincount(responses, minlength=5)[1:],
            theory.race_probabilities(beliefs, a=a),
        )
        tests = (stats.binomtest(k, counts.sum(), p) for k, p in zip(counts, exact, strict=True))
        shares = counts / counts.sum()
        rows.append(
            {"a": a, **dict(enumerate(shares, 1)), "p": min(x.pvalue for x in tests)}
            | {"distance": np.abs(shares - limit).max()}
        )
    return pd.DataFrame(rows)


def four_options(rng: Generator) -> pd.DataFrame:
    table = race_shares(list(FOUR), rng)
    return table.assign(met=(table["p"] > AGREES) & (table["distance"].iloc[-1] < REACHED))


def four_without_draws(rng: Generator) -> pd.DataFrame:
    """The control: each accumulator has its belief's mean drift and mean squared noise."""
    certain = [Belief(x.mu, 1e16, 1e16, 1e16 * x.beta / (x.alpha - 1)) for x in FOUR]
    table = race_shares(certain, rng)
    return table.assign(met=(table["p"] > AGREES) & (table["distance"].iloc[-1] > 20 * REACHED))


def plot_race(tables: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    titles = "each trial draws from the beliefs", "the control, with no draws"
    grid, limits = figure.subplots(1, 2, sharey=True), theory.thompson_probabilities(FOUR)
    for axes, title, table in zip(grid, titles, tables.values(), strict=True):
        for k, (limit, colour) in enumerate(zip(limits, COLOURS, strict=False), 1):
            axes.axhline(limit, color=colour, linestyle=":", linewidth=0.9)
            axes.plot(table["a"], table[k], "o-", color=colour, linewidth=1, label=f"option {k}")
        axes.set(xscale="log", xlabel="threshold a")
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0].set_ylabel("share of responses")
    grid[0].legend(frameon=False, fontsize=9, loc="upper left")
    return figure


def same_fits(rng: Generator) -> pd.DataFrame:
    """How far each posterior mean of "conditioned" is from that of "between"."""
    rows = []
    for setting in SETTINGS[1:4]:
        fits = infer(setting, FITTED, rng, os.cpu_count() or 1, ("between", "conditioned"))
        table = fits.posteriors.query("scheme == 'conditioned'").set_index("parameter")
        apart, converged = table["from_between"], fits.diagnostics["converged"].all()
        rows.append(
            {"setting": str(setting), **apart, "converged": converged}
            | {"met": converged and apart.abs().max() < APART}
        )
    return pd.DataFrame(rows)


def grid_bias(rng: Generator) -> pd.DataFrame:
    """The bias in a must fall by two standard errors at each finer step.

    It is small beside a posterior's width, so it is measured by maximum likelihood on many trials.
    """
    rows = []
    for scheme in ("between", "conditioned"):
        for dt in (0.016, 0.004, 0.001):
            setting = replace(SETTINGS[0], dt=dt)
            trials = setting.draw(scheme, OPTIMISED, rng)
            model = Model(trials.assign(rt=trials["signed"].abs()), t=0, z="1", lapse=0)
            best = model.optimize(prior=False, random_seed=rng).estimates.set_index("parameter")
            bias = best.loc["a", "estimate"] - setting.parameters["a"]
            rows.append({"scheme": scheme, "dt": dt, "bias": bias, "se": best.loc["a", "se"]})
    table = pd.DataFrame(rows).assign(overshoot=lambda x: 1.17 * np.sqrt(x["dt"]))
    before = table.groupby("scheme")[["bias", "se"]].shift()
    fell = before["bias"] - table["bias"].abs() > 2 * np.hypot(before["se"], table["se"])
    return table.assign(met=fell | (table["dt"] == table["dt"].max()))


def plot_convergence(tables: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    panels = {
        "Lemma 1": {"Lemma 1": "walk"},
        "Proposition 1": {"Proposition 1": "fixed drift and noise"},
        "Proposition 3": {"Proposition 3": "one NIG", "Proposition 3, two options": "two options"},
    }
    for axes, (title, series) in zip(
        figure.subplots(1, 3, sharey=True), panels.items(), strict=True
    ):
        for (name, label), style in zip(series.items(), list(STYLES.values())[1:], strict=False):
            table, colour = tables[name], style["color"]
            axes.axhline(table["limit"].iloc[0], color=colour, linestyle=":", linewidth=0.9)
            axes.plot(table["a"], table["exact"], color=colour, linewidth=1)
            axes.plot(table["a"], table["share"], style["marker"], color=colour, label=label)
        axes.set(xscale="log", xlabel="threshold a")
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=9, loc="lower right")
    figure.axes[0].set_ylabel("share of upper responses")
    return figure


TABLES = {
    "distributions": {
        "conditioned against between": conditioned,
        "independent against between": independent,
        "independent against its Wiener limit": wiener_limit,
    },
    "limits": {
        "Lemma 1": lemma_1,
        "Proposition 1": proposition_1,
        "Proposition 3": proposition_3,
        "Proposition 3, conditioned": lambda rng: proposition_3(rng, "conditioned"),
        "Proposition 3, two options": two_options,
    },
    "fits": {"conditioned less between, in SDs": same_fits, "the grid's bias in a": grid_bias},
    "race": {"four options": four_options, "four options, the control": four_without_draws},
}


def show(name: str, table: pd.DataFrame) -> None:
    print(f"\n{name}\n{table.to_string(index=False, float_format='{:.4g}'.format)}", flush=True)


def measure(study: str) -> bool:
    """Each table has its own stream, whichever studies are run."""
    names = [name for group in TABLES.values() for name in group]
    streams = dict(zip(names, np.random.default_rng(SEED).spawn(len(names)), strict=True))
    tables = {}
    for name, make in TABLES[study].items():
        tables[name] = make(streams[name])
        show(name, tables[name])
    if study == "limits":
        plot_convergence(tables).savefig(FIGURES / "convergence.png", dpi=100)
    if study == "race":
        plot_race(tables).savefig(FIGURES / "race.png", dpi=100)
    return all(table["met"].all() for table in tables.values())


def experiment() -> bool:
    """The default experiment. Fits of "independent" must put sv and sn nearer 0 than the truth."""
    result = theory.equivalence(random_seed=1)
    print(result)
    for name in ("summary", "laplace", "steps", "posteriors", "diagnostics"):
        show(name, result.tables[name])
    plot_equivalence(result).savefig(FIGURES / "equivalence.png", dpi=110)
    plot_laplace(result).savefig(FIGURES / "laplace.png", dpi=100)
    plot_inference(result).savefig(FIGURES / "inference.png", dpi=100)
    fits = result.posteriors.set_index(["scheme", "parameter"])
    spreads = fits.loc["independent"].loc[["sv", "sn"]]
    return bool(
        result.diagnostics["converged"].all()
        and (fits.loc["conditioned", "from_between"].abs() < APART).all()
        and ((spreads["mean"] < spreads["truth"] / 2) & (spreads["upper"] < spreads["truth"])).all()
    )


if __name__ == "__main__":
    main({study: partial(measure, study) for study in TABLES} | {"experiment": experiment})

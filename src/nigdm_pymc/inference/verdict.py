"""Whether a fit's draws can be trusted, and what to try if not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..formulas.coefficients import Coefficients
from ..formulas.links import to_own
from ..pymc_backend.edits import EDITED
from ..specification.faults import fault_beyond
from ..specification.specification import Specification
from ..support import html
from ..support.arrays import Floats
from ..support.errors import counted, listing
from .diagnostics import Diagnostics
from .mixing import HIGHEST_R_HAT, LEAST_ESS, Exceptions, exceptions, r_hat_limits, unmixed
from .sampler_statistics import DEEPEST, ENERGY_CHANGE, least_bfmi, tally, with_arviz_names
from .tree import run_record, vectors_of

LEAST_BFMI = 0.3  # Betancourt (2016)
# A posterior whose quartiles are this share of the prior's apart has learnt little.
_HARDLY_NARROWER = 0.8
_MOST_VALUES = 5_000_000  # a large study's draws are thinned to these for its notes
_LARGE_LAPSE = 0.15
_FAR_APART_R_HAT = 1.1  # above this, the chains may be at different modes
_MOST_DEEP = 0.01  # the share of the draws that may reach the greatest tree depth
USUAL_DEPTH = 10  # the greatest, for a sampler that does not say when it reached its own
_FOR_DIVERGENCES = (
    "to 0.95 or 0.99. If that does not help, fix a parameter that the data say little about, or "
    "narrow its prior."
)


@dataclass(frozen=True)
class Problem:
    """A reason not to trust the draws: its `cause`, and a `remedy` to try."""

    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `diagnose` returns: whether the draws can be trusted.

    `problems` are reasons not to trust them, and `notes` bear on how to read them. `r_hat` is the
    largest R-hat, `ess` the least bulk or tail effective sample size, and `divergences` counts the
    divergent transitions. `slowest` names the quantity that mixed worst. If all has converged but
    the effects of a few subjects or other levels, `unconverged_levels` names those.
    """

    problems: tuple[Problem, ...]
    notes: tuple[str, ...]
    r_hat: float
    ess: float
    divergences: int
    slowest: str
    unconverged_levels: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether there are no problems."""
        return not self.problems

    @property
    def headline(self) -> str:
        """The verdict in one line."""
        state = "Converged" if self.ok else "Not converged, so do not trust these estimates yet"
        if self.unconverged_levels:
            state = f"Converged, except for {listing(self.unconverged_levels, 4)}"
        return (
            f"{state}: largest R-hat {self.r_hat:.3f}, "
            f"least effective sample size {self.ess:,.0f}, "
            f"{counted(self.divergences, 'divergence')}."
        )

    def as_html(self) -> str:
        """The verdict as a box, for a notebook."""
        lines = [*self.problems, *(f"Note: {note}" for note in self.notes)]
        return html.box(self.ok, html.heading(self.headline), html.bullets(lines))

    def _repr_html_(self) -> str:
        return html.whole(self.as_html())

    def __repr__(self) -> str:
        lines = [*(f"- {p}" for p in self.problems), *(f"Note: {note}" for note in self.notes)]
        return "\n".join([self.headline, *lines])


@dataclass(frozen=True)
class Sample:
    """What sampling gives: the draws, the verdict on them, and the diagnostics behind that.

    `spec` is the model that was sampled, which may have a finer grid than the one asked for.
    """

    spec: Specification
    idata: xr.DataTree
    verdict: Verdict
    diagnostics: Diagnostics


def _named(values: pd.Series, form: str) -> str:
    return listing((f"{name} ({value:{form}})" for name, value in values.items()), 4)


def _at_quantile(spec: Specification, vectors: Floats, share: float) -> Floats:
    """The reported vector with every coefficient at about that quantile."""
    coefficients = spec.coefficients
    working = coefficients.working(vectors[:, :: 1 + vectors.size // _MOST_VALUES])
    return coefficients.reported(np.quantile(working, share, axis=(0, 1)))


def divergence_remedy(spec: Specification, vectors: Floats) -> str:
    """What to do if no step would be small enough to prevent divergences, or nothing."""
    if fault := fault_beyond(spec, vectors):
        return f"The draws lie at the edge of what is possible. Just beyond them, {fault}"
    return spec.advice(_at_quantile(spec, vectors, 0.75)).for_divergences


def _convergence_problems(
    table: pd.DataFrame, limits: Floats | float, chains: int, longer: str
) -> Iterator[Problem]:
    # A NaN passes no threshold, so it counts as a problem.
    high = table["r_hat"][~(table["r_hat"] <= limits)]
    if chains == 1:
        yield Problem("With one chain there is no R-hat.", "Run four chains.")
    elif len(high):
        remedy = longer
        if high.max() > _FAR_APART_R_HAT:
            remedy += (
                " The chains may have found different solutions: look at the traces, and simplify "
                "the model."
            )
        names = _named(high.sort_values(ascending=False), ".3f")
        yield Problem(f"R-hat is above {HIGHEST_R_HAT} for {names}.", remedy)
    for kind in ("bulk", "tail"):
        ess = table[f"ess_{kind}"]
        low = ess[~(ess >= LEAST_ESS)]
        if len(low):
            names = _named(low.sort_values(), ".0f")
            yield Problem(
                f"The {kind} effective sample size is below {LEAST_ESS} for {names}.", longer
            )


def _sampler_problems(
    stats: xr.Dataset, for_divergences: str, for_energy: str
) -> Iterator[Problem]:
    divergences, transitions = tally(stats, "diverging")
    if divergences:
        yield Problem(
            f"{divergences:,} of {transitions:,} draws diverged, so part of the "
            "posterior may have been missed.",
            for_divergences,
        )
    deep = tally(stats, DEEPEST).flagged / transitions
    if deep > _MOST_DEEP:
        yield Problem(
            f"{deep:.0%} of the draws reached the greatest tree depth.",
            "Some parameters trade off almost exactly. Leave out a term, or centre the predictors.",
        )
    bfmi = least_bfmi(stats)
    if bfmi < LEAST_BFMI:
        yield Problem(
            f"The energy's BFMI is {bfmi:.2f}, below {LEAST_BFMI}, so the tails are explored "
            "slowly.",
            for_energy,
        )


def _hardly_informed(coefficients: Coefficients, vectors: Floats) -> Iterator[str]:
    """The scalars whose posterior is about as wide as their prior."""
    shares = np.array([0.25, 0.75])
    working = coefficients.working(np.concatenate(vectors[..., : len(coefficients.scalars)]))
    for k, scalar in enumerate(coefficients.scalars):
        posterior_width = np.ptp(to_own(scalar.link, np.quantile(working[:, k], shares)))
        if posterior_width > _HARDLY_NARROWER * np.ptp(scalar.density.quantile(shares)):
            yield coefficients.labels[k]


def _notes_on_the_estimates(spec: Specification, vectors: Floats) -> Iterator[str]:
    values = spec.predictors(spec.rows).values(_at_quantile(spec, vectors, 0.5))
    advice = spec.family.advise(spec, values)
    if advice.caution:
        yield advice.caution
    if vague := list(_hardly_informed(spec.coefficients, vectors)):
        yield (
            f"The posterior is hardly narrower than the prior for {listing(vague, 6)}, "
            "so these data say little about that."
        )
    yield from advice.notes
    lapse = np.mean(values["lapse"]) if "lapse" in spec.coefficients.regressions else 0.0
    if lapse > _LARGE_LAPSE:
        yield (
            f"{lapse:.0%} of the trials are taken for guesses, which the model does "
            "not explain. Check the times' unit, the fixed values and the priors."
        )


def _with_its_level(spec: Specification, label: str) -> str:
    """A random effect's name, and whose it is in words."""
    coefficients = spec.coefficients
    is_named = np.array(coefficients.labels) == label
    for block in coefficients.blocks:
        for row in np.flatnonzero(is_named[block.effects].any(axis=1)):
            term = block.random_term
            return f"{label} ({block.parameter} for {term.name} {term.levels[row]})"
    return label


def _notes_on_the_run(
    spec: Specification, run: Mapping[str, Any], stats: xr.Dataset
) -> Iterator[str]:
    if run.get("edited"):
        yield EDITED
    if spec.outdated:
        yield spec.outdated_notice
    yield from run["misfits"]
    if run.get("rough"):
        yield run["rough"]
    if run.get("second_mode"):
        yield run["second_mode"]
    if slowest := run.get("held_up_by"):
        yield f"The chains were lengthened because {slowest} mixed slowly."
    if run.get("interrupted"):
        yield "Further sampling was stopped by Ctrl-C, and these are the draws that were finished."
    if run.get("thinning", 1) > 1 and ENERGY_CHANGE not in stats:
        yield (
            "An earlier release thinned these draws, so their energy (BFMI) looks better than it "
            "was. extend() measures it anew."
        )


def _of_some_levels(odd: Exceptions, problems: list[Problem], longer: str) -> Problem:
    """In place of `problems`, which concern those levels alone."""
    whose = f"{odd.factor} {listing(odd.levels, 10)}"
    return Problem(
        f"The chains have not converged for {whose}. {' '.join(x.cause for x in problems)}",
        f"The population's estimates have converged and can be trusted, as can those of the other "
        f"{odd.among - len(odd.levels):,} levels of {odd.factor}. Do not use the estimates for "
        f"{whose} yet. Look at those trials: very fast responses or many guesses often allow two "
        f"explanations. {longer}",
    )


def judge(spec: Specification, vectors: Floats, table: pd.DataFrame, stats: xr.Dataset) -> Verdict:
    """The verdict on the quantities in a table of diagnostics, without notes."""
    longer = "Sample for longer, with draws= (--draws: a number, or auto) or fit.extend()."
    remedy = divergence_remedy(spec, vectors) if stats["diverging"].any() else ""
    limits = r_hat_limits(spec.coefficients, table, len(vectors))
    problems = [*_convergence_problems(table, limits, len(vectors), longer)]
    of_sampler = [
        *_sampler_problems(
            stats,
            remedy or f"Raise target_accept= (--target-accept) {_FOR_DIVERGENCES}",
            "Narrow the priors of the random effects' SDs, or leave centred= at its default.",
        )
    ]
    failed = unmixed(table, limits)
    odd = None if of_sampler else exceptions(spec.coefficients, table.index[failed])
    if odd:
        problems = [_of_some_levels(odd, problems, longer)]
    verdict = _verdict(
        [*problems, *of_sampler], [], table, tally(stats, "diverging").flagged, limits
    )
    return replace(
        verdict,
        slowest=_with_its_level(spec, verdict.slowest),
        unconverged_levels=tuple(f"{odd.factor} {level}" for level in odd.levels) if odd else (),
    )


def _notes_on_chance(spec: Specification, table: pd.DataFrame, chains: int) -> Iterator[str]:
    r_hat = table["r_hat"]
    excused = (r_hat > HIGHEST_R_HAT) & (r_hat <= r_hat_limits(spec.coefficients, table, chains))
    if excused.any():
        effects = spec.coefficients.size - len(spec.coefficients.scalars)
        yield (
            f"R-hat is just above {HIGHEST_R_HAT} for {excused.sum():,} of {effects:,} random "
            f"effects (up to {r_hat[excused].max():.3f}), which is within chance for so many."
        )


def _of_added_variables(
    spec: Specification, posterior: xr.Dataset, diagnostics: Diagnostics
) -> Iterator[pd.DataFrame]:
    """The diagnostics of what the user added to `pymc_model`, where it varies."""
    own = {variable.name for variable in spec.coefficients.variables}
    for name, array in posterior.drop_vars(own).items():
        draws = array.to_numpy().reshape(*array.shape[:2], -1).astype(float)
        varying = draws[..., np.ptp(draws, axis=(0, 1)) > 0]
        if varying.size:
            yield diagnostics.table(varying, [str(name)] * varying.shape[-1])


def diagnose(
    spec: Specification, idata: xr.DataTree, diagnostics: Diagnostics, vectors: Floats | None = None
) -> Verdict:
    """The whole verdict on a specification's draws, with the random effects and the notes.

    Whoever has the draws as `vectors` spares a copy of them.
    """
    run = run_record(idata)
    posterior = idata["posterior"].to_dataset()
    stats = idata["sample_stats"].to_dataset()
    if vectors is None:
        vectors = vectors_of(spec.coefficients, posterior)
    table = diagnostics.table(vectors, spec.coefficients.labels)
    if run.get("edited"):
        table = pd.concat([table, *_of_added_variables(spec, posterior, diagnostics)])
    verdict = judge(spec, vectors, table, stats)
    if run.get("inaccurate"):
        problems = (*verdict.problems, Problem(*run["inaccurate"]))
        verdict = replace(verdict, problems=problems, unconverged_levels=())
    is_trusted = verdict.ok or verdict.unconverged_levels
    notes = (
        *_notes_on_the_run(spec, run, stats),
        *(_notes_on_chance(spec, table, len(vectors)) if is_trusted else ()),
        *_notes_on_the_estimates(spec, vectors),
    )
    return replace(verdict, notes=notes)


def judged(
    spec: Specification, idata: xr.DataTree, diagnostics: Diagnostics, vectors: Floats | None = None
) -> Sample:
    """The draws, with the verdict on them."""
    return Sample(spec, idata, diagnose(spec, idata, diagnostics, vectors), diagnostics)


def judge_foreign(table: pd.DataFrame, chains: int, stats: xr.Dataset) -> Verdict:
    """Of what `pm.sample` gave, by any of its samplers."""
    problems = [*_convergence_problems(table, HIGHEST_R_HAT, chains, "Give pm.sample more draws.")]
    if not {"diverging", "energy"} <= {*stats}:
        note = "The draws have no statistics of NUTS, so divergences could not be looked for."
        return _verdict(problems, [note], table, 0)
    stats = with_arviz_names(stats)
    deep = stats.get("tree_depth", xr.zeros_like(stats["diverging"])) >= USUAL_DEPTH
    problems += _sampler_problems(
        stats.assign({DEEPEST: stats.get(DEEPEST, deep)}).transpose("chain", "draw", ...),
        f"Raise target_accept in pm.sample {_FOR_DIVERGENCES}",
        "Narrow the priors of the random effects' SDs, or write those effects as non-centred.",
    )
    return _verdict(problems, [], table, tally(stats, "diverging").flagged)


def _verdict(
    problems: list[Problem],
    notes: list[str],
    table: pd.DataFrame,
    divergences: int,
    limits: Floats | float = HIGHEST_R_HAT,
) -> Verdict:
    ess = table[["ess_bulk", "ess_tail"]].to_numpy().min(axis=1)
    r_hat = table["r_hat"].max()
    excess = table["r_hat"] - limits
    worst = excess.argmax() if excess.max() > 0 else ess.argmin()
    return Verdict(
        problems=tuple(problems),
        notes=tuple(notes),
        r_hat=float(r_hat),
        ess=float(ess.min()),
        divergences=divergences,
        slowest=str(table.index[int(worst)]),
    )

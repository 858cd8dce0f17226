"""A paragraph for a paper's methods, in which every statement is read from the fit."""

import math
from collections.abc import Iterator, Sequence

from .. import __version__
from ..inference.mixing import HIGHEST_R_HAT
from ..inference.retry import AMPLE_ESS, first_round
from ..inference.verdict import Verdict
from ..likelihood.contaminants import SHAPE
from ..results.fit import Fit
from ..results.pymc_fit import PymcFit
from ..specification.design import Design
from ..specification.learning_in_words import description
from ..specification.specification import Specification
from ..support.errors import counted, listing

_SAMPLERS = {
    "walnuts": "of this package, a variant of WALNUTS (Bou-Rabee et al., 2025, arXiv:2506.18746)",
    "nutpie": "of nutpie",
    "numpyro": "of NumPyro",
    "pymc": "of PyMC",
}
_TESTS = (
    "The Bayes factor for an equality is the Savage–Dickey density ratio, and that for an "
    "inequality is its posterior odds over its prior odds."
)


def methods(fit: Fit, verdict: Verdict, tested: bool = False) -> str:
    spec = fit.spec
    parts = [*_data(fit), *_parameters(spec), *_task(spec), *_sampling(fit, verdict)]
    if tested:
        parts.append(_TESTS)
    return " ".join(parts)


def pymc_methods(fit: PymcFit, verdict: Verdict) -> str:
    """What can be said of a model whose structure only its author can describe."""
    own = fit.design
    run = fit.run
    sizes = fit.idata["posterior"].sizes
    sampler = " ".join(
        str(run[x]) for x in ("inference_library", "inference_library_version") if x in run
    )
    tuning = f" after {run['tuning_steps']:,} tuning steps" if "tuning_steps" in run else ""
    parts = [
        f"We fitted a model written in PyMC to {_trials(own)}, with the {own.process.name} "
        f"distribution of nigdm-pymc {__version__} as its likelihood.",
        *_task(own),
        f"We sampled the posterior{f' with {sampler}' if sampler else ''}, and kept "
        f"{counted(sizes['chain'], 'chain')} of {counted(sizes['draw'], 'draw')}{tuning}.",
    ]
    return " ".join([*parts, *_convergence(verdict, sizes["chain"])])


def _trials(spec: Design) -> str:
    trials = counted(len(spec.trials), "trial")
    if not spec.subject:
        return trials
    return f"{trials} from {counted(spec.table[spec.subject].nunique(), 'participant')}"


def _joined(items: Sequence[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _data(fit: Fit) -> Iterator[str]:
    spec = fit.spec
    version = fit.run["versions"]["nigdm-pymc"]
    title, _, methods = description(spec)
    yield f"We fitted {title} to {_trials(spec)}, with nigdm-pymc {version}."
    yield from methods


def _parameters(spec: Specification) -> Iterator[str]:
    regressed = []
    single = []
    computed = []
    for name in spec.in_results:
        if name in spec.fixed:
            continue
        parameter = spec.parameters[name]
        called = name if parameter.is_defined else f"{name} ({parameter.meaning})"
        if name in spec.expressions:
            computed.append(f"{called} was {spec.expressions[name].text}")
            continue
        regression = spec.coefficients.regressions[name]
        if regression.is_bare:
            single.append(called)
            continue
        link = f"the {regression.link} link"
        if spec.share and spec.share.name == name:
            link += f" of its share of {spec.share.most}"
        regressed.append(f"{called} as {regression.formula.text}, with {link}")
    if computed:
        yield f"On each trial, {_joined(computed)}."
    if regressed:
        yield f"In lme4's notation, we modelled {'; '.join(regressed)}."
    if spec.coefficients.blocks:
        yield "Random effects were normal on the scale of the link."
    for each in spec.coefficients.covariances:
        if not each.part and len(each.blocks) > 1:
            yield (
                f"The effects of {each.random_term.name} on {_joined(each.names)} were jointly "
                "normal, and their correlations were estimated."
            )
    for by in dict.fromkeys(block.random_term.by for block in spec.coefficients.blocks):
        if by:
            yield f"In the terms with by={by}, each {by} had its own SDs and correlations."
    if single:
        yield f"One value{' each' if len(single) > 1 else ''} was estimated for {_joined(single)}."
    if fixed := [f"{x} = {spec.fixed[x]:g}" for x in spec.in_results if x in spec.fixed]:
        yield f"We fixed {_joined(fixed)}."
    if spec.fixed.get("lapse") != 0:
        either = "either" if len(spec.task.responses.codes) == 2 else "any"
        yield (
            f"With probability lapse a trial was a guess: {either} response, at a time uniform "
            f"between 0 and {spec.lapse_max:g} s."
        )
    if "fast_guess" in spec.task.contaminants:
        yield (
            "With probability fast_guess a trial was a fast guess: each response equally often, at "
            f"a log-logistic time with the median guess_time and the shape {SHAPE}."
        )
    if spec.task.omits:
        yield "With probability omission a trial got no response, whatever the decision."
    yield "The priors are listed in the accompanying table."


def _task(spec: Design) -> Iterator[str]:
    task = spec.task
    untimed = int((spec.table["response"] == 0).sum())
    each = isinstance(task.deadline, str)
    deadline = f"each trial's deadline ({task.deadline})" if each else f"{task.deadline or 0:g} s"
    if task.no_go:
        by = "" if task.deadline is None else f" by {deadline}"
        yield (
            f"The {task.responses.name_of(task.no_go)} {task.responses.noun} was the no-go "
            f"response, and {counted(untimed, 'trial')} with no go response{by} entered the "
            "likelihood by the probability of that event."
        )
    elif task.deadline is not None and not task.censored_at:
        yield f"Responses were censored at {deadline}, which affected {counted(untimed, 'trial')}."
    if task.censored_at:
        earlier = "" if task.deadline is None else f", or at {deadline} if that came first"
        if task.censored_by:
            earlier += f", or at {task.earlier_limits}"
        affected = "" if task.no_go else f", which affected {counted(untimed, 'trial')}"
        yield f"Responses were censored at {task.censored_at:g} s{earlier}{affected}."
        if task.censored_at != task.window[1]:
            yield (
                "That limit was taken from the slowest responses, and a time far beyond all "
                "others counted as no response."
            )
    low, high = task.window
    high = math.inf if task.censored_at else high
    if low > 0 or high < math.inf:
        window = f"from {low:g} s" + (f" to {high:g} s" if high < math.inf else " upwards")
        yield f"Only times {window} were kept, and the likelihood was renormalised to that range."


def _sampling(fit: Fit, verdict: Verdict) -> Iterator[str]:
    run = fit.run
    sizes = fit.idata["posterior"].sizes
    yield (
        f"We sampled the posterior by the No-U-Turn Sampler {_SAMPLERS[run['sampler']]}, and "
        f"kept {counted(sizes['chain'], 'chain')} of {counted(sizes['draw'], 'draw')} after "
        f"{'at least ' if run.get('by_level') else ''}{run['tune']:,} tuning steps."
    )
    if run.get("by_level"):
        yield (
            "That sampler moved the shared parameters, and took turns with a Hamiltonian Monte "
            f"Carlo step for the random effects of each {run['by_level']}."
        )
    if run.get("jumps"):
        yield "Random effects that mixed slowly also had Metropolis–Hastings steps."
    runs = run.get("thinning", 1)
    if runs > 1:
        yield f"Each chain was run {runs} times as long as that, and thinned by {runs}."
    if added := sum(step["draws"] for step in run.get("extensions", ())):
        how = "" if run["sampler"] == "walnuts" else f", by the sampler {_SAMPLERS['walnuts']}"
        yield f"The last {added:,} draws of each chain were added after a first look{how}."
    if run.get("auto_draws"):
        yield (
            f"The number of draws was set by the diagnostics: from {first_round(run['chains']):,} "
            f"a chain, it grew towards an R-hat of at most {HIGHEST_R_HAT} and effective sample "
            f"sizes of at least {AMPLE_ESS:.0f}."
        )
    yield from _convergence(verdict, sizes["chain"])


def _convergence(verdict: Verdict, chains: int) -> Iterator[str]:
    r_hat = f"the largest R-hat was {verdict.r_hat:.3f}, " if chains > 1 else ""
    yield (
        f"Over all coefficients, {r_hat}the least effective sample size was {verdict.ess:,.0f}, "
        f"and {counted(verdict.divergences, 'transition')} diverged."
    )
    if verdict.ok and verdict.r_hat > HIGHEST_R_HAT:
        yield (
            f"Only random effects had an R-hat above {HIGHEST_R_HAT}, and none beyond chance for "
            "their number."
        )
    if verdict.unconverged_levels:
        whose = listing(verdict.unconverged_levels, 10)
        yield f"The criteria of convergence were met, except by the effects of {whose}."
    elif not verdict.ok:
        yield "The fit did not meet the criteria of convergence."
    yield "Estimates are posterior means with 95% equal-tailed intervals."

"""From a specification to its draws, by whichever sampler suits it."""

import datetime
import importlib.metadata
import itertools
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .. import __version__
from ..pymc_backend.edits import EDITED
from ..specification.specification import Specification
from ..support.arrays import Floats, Seed
from ..support.errors import notify, require_count, warn
from ..support.interrupts import sampling
from .chains import Chains, start_walnuts
from .diagnostics import Diagnostics
from .initialisation import Initialisation, initialise
from .levels import blocks_of_subjects
from .misfits import misfits
from .refinement import SMOOTHER, accuracy_at, accuracy_of_draws
from .retry import STOPPED, More, Rounds, Run, Started
from .sampler_statistics import aligned_energy, one_number_a_draw, with_arviz_names
from .settings import Settings, seed_number
from .tree import build_tree
from .verdict import Sample, judged

_LIBRARIES = ("nutpie", "pymc", "pytensor", "numba", "numpy", "arviz", "formulaic", "pandas")
# tune and target_accept
_DEFAULTS = {"walnuts": (150, 0.8), "nutpie": (500, 0.85)}
_THROUGH_PYMC = (1000, 0.85)
_SEED_STRIDE = 2**40  # so that a second run is not the first run of the next seed


def run_nuts(initial: Initialisation, options: Mapping[str, Any]) -> Run:
    """Working vectors by chain and draw from nutpie's NUTS, and its statistics."""
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

    posterior = initial.posterior
    size = posterior.size
    # This class is how nutpie takes a pair of C functions. Nothing in it needs PyMC.
    compiled = CompiledPyMCModel(
        dims={},
        compiled_logp_func=posterior,
        compiled_expand_func=posterior.expander,
        initial_point_func=initial.start,
        shared_data={},
        shared_var_keys={},
        user_data=posterior.table,
        n_expanded=size,
        shape_info=(["vector"], [slice(0, size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"vector": (size,)},
        _coords={},
    )
    # A blocking call would swallow Ctrl-C, and return the unfinished chains as if they were whole.
    running = nutpie.sample(compiled, **{**options, "save_warmup": False, "blocking": False})
    try:
        tree = running.wait()
    except BaseException:
        running.cancel()
        raise
    statistics = with_arviz_names(one_number_a_draw(tree["sample_stats"].to_dataset()))
    # Its energy holds a constant from each chain's mass matrix, which would set two runs apart.
    statistics["energy"] = aligned_energy(statistics["energy"], statistics["lp"], size)
    return np.asarray(tree["posterior"]["vector"]), statistics


def _why_pymc_is_needed(spec: Specification, is_edited: bool) -> str:
    if spec.samples_trial_effects:
        return "trial_effects='sampled'"
    return "an edited pymc_model" if is_edited else ""


def _seed(settings: Settings, random_seed: Seed) -> int:
    """nutpie's own name for the seed, among the options, comes before ours."""
    seed = seed_number(random_seed)
    chosen = settings.options.get("seed")
    if chosen is None:
        return seed
    require_count("The seed in sampler_options", chosen, 0, 2**63 - 1)
    return int(chosen)


class _Sampling:
    """One call of `sample`. `run` has the settings that both the sampler and the record take."""

    def __init__(
        self, spec: Specification, settings: Settings, random_seed: Seed, edited_model: Any
    ) -> None:
        self.began = time.perf_counter()
        self.spec = spec
        self.settings = settings
        self.edited_model = edited_model
        self.chains: Chains | None = None  # if they are ours
        needs_pymc = _why_pymc_is_needed(spec, edited_model is not None)
        self.sampler = settings.chosen_sampler(needs_pymc)
        self.is_compiled = self.sampler in _DEFAULTS and not needs_pymc
        # The seed is left out of the options, since a second run must get another.
        self.options = {name: x for name, x in settings.options.items() if name != "seed"}
        tune, target_accept = _DEFAULTS[self.sampler] if self.is_compiled else _THROUGH_PYMC
        self.run: dict[str, Any] = {
            "draws": settings.draws,
            "tune": int(settings.tune or tune),
            "chains": int(settings.chains),
            "target_accept": settings.target_accept or target_accept,
            "seed": _seed(settings, random_seed),
        }
        for name in self.run.keys() & self.options.keys():
            self.run[name] = np.asarray(self.options[name]).item()
        self.length = settings.length(self.run["draws"], self.run["chains"], spec.coefficients.size)
        self.run["draws"] = self.length.first
        self.seeds = itertools.count(self.run["seed"], _SEED_STRIDE)

        if edited_model is not None:
            notify(EDITED)
        if spec.outdated:
            notify(spec.outdated_notice)
        self.finer: Specification | None = None  # if the draws show that this one is needed
        self.initial = initialise(spec, settings.used_cores)
        while edited_model is None and (at_mode := accuracy_at(spec, self.initial.mode)).finer:
            notify(f"{at_mode.finding} The fit takes the finer grid, which is slower.")
            self.spec = spec = at_mode.finer
            self.initial = initialise(spec, settings.used_cores)
        self.misfits = misfits(spec, self.initial.mode)
        for misfit in self.misfits:
            warn(misfit)
        if self.initial.second_mode:
            notify(self.initial.second_mode)

    def on_the_compiled_posterior(self) -> Sample:
        target_accept = self.run["target_accept"]
        chose_target = self.settings.target_accept is not None or "target_accept" in self.options
        is_patient = self.settings.retry and self.length.most > self.length.first
        restart = self._start if is_patient and not chose_target else None
        rounds = Rounds(self.spec, self.length, self._start(target_accept), target_accept, restart)
        try:
            rounds.go_on()
            draws, facts = rounds.kept()
            return judged(self.spec, self._tree(draws, facts), rounds.diagnostics, draws[0])
        except KeyboardInterrupt:
            notify(STOPPED)
            draws, facts = rounds.kept()
            tree = self._tree(draws, facts | {"interrupted": True})
            return judged(self.spec, tree, rounds.diagnostics)

    def through_pymc(self) -> Sample:
        from ..pymc_backend.model import build_pymc_model
        from .pymc_sampling import run_pymc

        cores = min(self.settings.used_cores, self.run["chains"])
        extra = {"cores": cores, "progressbar": self.settings.progressbar}
        options = self.run | extra | self.options
        with sampling():
            model = build_pymc_model(self.spec) if self.edited_model is None else self.edited_model
            vectors, statistics, groups = run_pymc(
                self.spec, model, self.initial, self.sampler, options
            )
        tree = self._tree((vectors, statistics), {"thinning": 1}, **groups)
        return judged(self.spec, tree, Diagnostics())

    def _start(self, target_accept: float) -> Started:
        """New chains, which give reported vectors."""
        begin = self._walnuts if self.sampler == "walnuts" else self._nutpie
        with sampling():
            working = begin(target_accept)

            def reported(count: int) -> Run:
                vectors, statistics = working(count)
                for chain in vectors:  # in place, since a large study's draws fill much memory
                    chain[:] = self.spec.coefficients.reported(chain)
                return vectors, statistics

            return Started(reported(self.length.first), reported)

    def _walnuts(self, target_accept: float) -> More:
        more, self.chains = start_walnuts(
            self.spec,
            self.initial,
            self.run["chains"],
            self.run["tune"],
            target_accept,
            next(self.seeds),
            self.settings.used_cores,
            self.settings.progressbar,
        )
        return more

    def _nutpie(self, target_accept: float) -> More:
        """Its chains cannot go on, so each further run is a new one of the first length."""
        ours = self.run | {
            "adaptation": "low_rank",
            "cores": min(self.settings.used_cores, self.run["chains"]),
            "progress_bar": self.settings.progressbar,
            "target_accept": target_accept,
        }
        return lambda _: run_nuts(self.initial, ours | {"seed": next(self.seeds)} | self.options)

    def _tree(self, draws: Run, facts: dict[str, Any], **groups: xr.Dataset) -> xr.DataTree:
        libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        record = self.run | facts
        record |= {
            "sampler": self.sampler,
            "auto_draws": self.length.auto,
            "seconds": round(time.perf_counter() - self.began, 1),
            "date": datetime.date.today().isoformat(),
            "misfits": [str(misfit) for misfit in self.misfits],
            "edited": self.edited_model is not None,
            "notices": [str(notice) for notice in self.spec.notices],
            "versions": {"nigdm-pymc": __version__, **libraries},
        }
        if self.initial.second_mode:
            record["second_mode"] = self.initial.second_mode
        if self.chains and self.chains.tuning.by_level:
            record["by_level"] = blocks_of_subjects(self.spec)[0].random_term.name
        if self.chains and self.chains.tuning.has_jumps:
            record["jumps"] = True
        vectors, statistics = draws
        record |= self._check_accuracy(vectors, "interrupted" in facts)
        return build_tree(self.spec, vectors, {"sample_stats": statistics, **groups}, record)

    def _check_accuracy(self, vectors: Floats, is_interrupted: bool) -> dict[str, Any]:
        """What the record says of a grid that is too coarse, unless a finer one is to be tried."""
        finer, finding, is_usable = accuracy_of_draws(self.spec, vectors)
        if not finding:
            return {}
        if finer and self.edited_model is None and not is_interrupted:
            notify(f"{finding} The fit is repeated on the finer grid, which is slower.")
            self.finer = finer
            return {}
        remedy = (
            "Make the model with a higher resolution=, and fit it again." if finer else SMOOTHER
        )
        if not is_usable:
            return {"inaccurate": [finding, remedy]}
        notify(rough := f"{finding} That is too little to move the estimates. {remedy}")
        return {"rough": rough}


def sample(
    spec: Specification, settings: Settings, random_seed: Seed, edited_model: Any = None
) -> Sample:
    """Draws from the posterior of `spec`, or else from the user's edit of its `pm.Model`.

    Once the compiled posterior's first run is finished, Ctrl-C gives the draws so far.
    """
    call = _Sampling(spec, settings, random_seed, edited_model)
    drawn = call.on_the_compiled_posterior() if call.is_compiled else call.through_pymc()
    return drawn if call.finer is None else sample(call.finer, settings, random_seed)

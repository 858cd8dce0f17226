"""The peers' side of each comparison. It runs in their environment, one job to a process."""

import time
from typing import Any

import numpy as np
import pandas as pd
from timing import best_seconds, serve


def _cavanagh(path: str) -> pd.DataFrame:
    trials = pd.read_csv(path)
    return trials.assign(response=np.where(trials["response"] > 0, 1.0, -1.0))


def density(path: str) -> dict[str, float]:
    """HSSM's plain model by its fastest route, JAX's gradient of its graph."""
    import jax
    import pytensor.tensor as pt
    from hssm.likelihoods.analytical import logp_ddm
    from pymc.sampling.jax import get_jaxified_graph

    data = _cavanagh(path)[["rt", "response"]].to_numpy()
    inputs = [pt.dvector(name) for name in "vazt"]
    logp = get_jaxified_graph(inputs, [logp_ddm(data, *inputs).sum()])
    function = jax.jit(jax.value_and_grad(lambda values: logp(*values)[0]))
    values = [jax.numpy.full(len(data), value) for value in (0.4, 1.0, 0.49, 0.35)]
    return {"seconds": best_seconds(lambda: jax.block_until_ready(function(values))) / len(data)}


def lba(path: str, count: int, jax: bool) -> dict[str, float]:
    """HSSM's LBA, whose sv is 0.1. That of four responses exists only in JAX."""
    import jax as jx
    import pytensor
    import pytensor.tensor as pt
    from hssm.likelihoods import analytical
    from pymc.sampling.jax import get_jaxified_graph

    trials, logp = pd.read_csv(path), getattr(analytical, f"logp_lba{count}")
    data = np.column_stack([trials["rt"], trials["response"] - 1])
    drifts = [np.where(trials["target"] == k, 0.3, 0.1) for k in range(count)]
    values = [np.full(len(data), 0.06), np.full(len(data), 0.16), *drifts]
    inputs = [pt.dvector() for _ in values]
    if not jax:
        total = logp(data, *inputs).sum()
        function = pytensor.function(inputs, [total, *pytensor.grad(total, inputs)])
        return {"seconds": best_seconds(lambda: function(*values)) / len(data)}
    if count < 4:
        graph = get_jaxified_graph(inputs, [logp(data, *inputs).sum()])
    both = jx.value_and_grad(lambda x: graph(*x)[0] if count < 4 else logp(data, *x).sum())
    function, values = jx.jit(both), [*map(jx.numpy.asarray, values)]
    return {"seconds": best_seconds(lambda: jx.block_until_ready(function(values))) / len(data)}


def full_density(path: str) -> dict[str, float]:
    """hddm-wfpt's value alone, with the integration settings that HDDM uses."""
    from hddm_wfpt import wfpt

    trials = _cavanagh(path)
    signed = (trials["rt"] * trials["response"]).to_numpy().copy()
    parameters = {"v": 0.4, "sv": 0.5, "a": 2.0, "z": 0.49, "sz": 0.1, "t": 0.35, "st": 0.15}
    settings = {"err": 1e-4, "n_st": 2, "n_sz": 2, "use_adaptive": 1, "simps_err": 1e-3}
    arguments = [*parameters.values()]
    seconds = best_seconds(lambda: wfpt.wiener_like(signed, *arguments, **settings))
    return {"seconds": seconds / len(signed)}


def simulate(n: int) -> dict[str, float]:
    from ssms.basic_simulators.simulator import simulator

    theta = {"v": 1.0, "a": 0.75, "z": 0.5, "t": 0.3}
    return {"seconds": best_seconds(lambda: simulator(theta, model="ddm", n_samples=n)) / n}


def fit(
    path: str,
    *,
    chains: int,
    tune: int,
    draws: int,
    sampler: str | None = None,
    centred: bool = False,
    log_links: bool = False,
    predict: int = 0,
    seed: int = 1,
    options: dict[str, Any] | None = None,
) -> dict[str, float]:
    """The plain fit. `cpu` and `sampling` cover the call that compiles and samples."""
    import arviz as az
    import hssm

    formulas = {"v": "stim + (1|subj_idx)", "a": "1 + (1|subj_idx)", "t": "1 + (1|subj_idx)"}
    model = hssm.HSSM(
        _cavanagh(path),
        include=[{"name": name, "formula": f"{name} ~ {f}"} for name, f in formulas.items()],
        noncentered=not centred,
        link_settings="log_logit" if log_links else None,
    )
    start, began = time.process_time(), time.perf_counter()
    tree = model.sample(
        sampler=sampler,
        chains=chains,
        cores=1,
        tune=tune,
        draws=draws,
        random_seed=seed,
        progressbar=False,
        idata_kwargs={"log_likelihood": False},
        **(options or {}),
    )
    result = {"cpu": time.process_time() - start, "sampling": time.perf_counter() - began}
    names = [name for name in tree.posterior.data_vars if not name.endswith("_offset")]
    result["ess"] = min(float(x.min()) for x in az.ess(tree, var_names=names).data_vars.values())
    result["steps"] = float(tree.sample_stats["n_steps"].mean())
    result["divergences"] = int(tree.sample_stats["diverging"].sum())
    if predict:
        start = time.perf_counter()
        model.sample_posterior_predictive(draws=predict // chains)
        result["predict"] = time.perf_counter() - start
    return result


if __name__ == "__main__":
    serve({job.__name__: job for job in (density, lba, full_density, simulate, fit)})

"""HSSM's side of `stages.py`. It runs in the peers' environment."""

import json
from pathlib import Path

import numpy as np
from timing import best_seconds, peak_gb, serve

AT_ONCE = 223  # trials, a seventeenth of Krajbich's, since HSSM's gradient takes megabytes for each


def attention(path: str, values: dict[str, float]) -> dict[str, object]:
    """Its value and gradient under JAX, and each trial's log-likelihood. It needs t = 0."""
    import jax
    from hssm.addm.likelihoods.builder import make_addm_logp_func

    jax.config.update("jax_enable_x64", True)
    trials = json.loads(Path(path).read_text())
    counts = np.array([len(x) for x in trials["durations"]])
    onsets = np.zeros((len(counts), counts.max()))
    for row, durations in zip(onsets, trials["durations"], strict=True):
        row[1 : len(durations)] = np.cumsum(durations[:-1])
    data = np.column_stack([trials["rt"], trials["response"]])
    first_is_second = np.array(trials["first"]) - 1
    values_of_items = (np.array(trials[side], float) for side in ("left", "right"))
    columns = [data, *values_of_items, first_is_second, onsets, counts]
    parts = [[x[k : k + AT_ONCE] for x in columns] for k in range(0, len(data), AT_ONCE)]
    logp = make_addm_logp_func()

    def total(point, outcomes, *given):
        """Its a is half of ours, and its boundaries and start are not moved."""
        d, theta, a = point
        each = logp(outcomes, theta, d, a / 2, 0.0, 0.0, 0.0, *given, np.ones(1))
        return each.sum(), each

    function = jax.jit(jax.value_and_grad(total, has_aux=True))
    point = np.array([values[name] for name in ("d", "theta", "a")])

    def work():
        return [jax.block_until_ready(function(point, *part)) for part in parts]

    results = work()
    return {
        "seconds": best_seconds(work),
        "gb": peak_gb(),
        "each": np.concatenate([each for (_, each), _ in results]).tolist(),
        "gradient": np.sum([gradient for _, gradient in results], axis=0).tolist(),
    }


if __name__ == "__main__":
    serve({"attention": attention})

"""Time this package and its peers side by side, one process at a time.

python benchmarks/run.py [density] [simulate] [learning] [fit] [defaults]

The first run installs the peers in benchmarks/.peers, with uv. The status is 1 if a ratio misses.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nigdm_pymc as nigdm

HERE = Path(__file__).parent
PYTHONS = {"ours": Path(sys.executable), "peers": HERE / ".peers/bin/python"}
PEERS = ("hssm==0.5.0", "hddm-wfpt", "ssm-simulators", "nutpie")
WIENER = {"v": 0.4, "a": 2.0, "z": 0.49, "t": 0.35}
RATCLIFF = WIENER | {"sv": 0.5, "sz": 0.1, "st": 0.15}
HSSM = {
    "default": {"chains": 1, "tune": 250, "draws": 250},
    "best": {
        "chains": 1,
        "tune": 500,
        "draws": 1000,
        "sampler": "nutpie",
        "centred": True,
        "options": {
            "backend": "jax",
            "nuts": {"adaptation": "low_rank"},
            "compile_kwargs": {"gradient_backend": "jax"},
        },
    },
}
ENOUGH, MIXED, PREDICTED, SEEDS = 400, 200, 100, range(1, 6)

# what was timed, its unit, our cost, the peer's, and the least ratio that is expected
type Row = tuple[str, str, float, float, float]


def job(side: str, name: str, script: str = "", /, **arguments: Any) -> dict[str, Any]:
    """`script` is the file that serves the job, if that is not named after the side."""
    if not PYTHONS[side].exists():
        subprocess.run(["uv", "venv", "--python", "3.12", HERE / ".peers"], check=True)
        install = ["uv", "pip", "install", "--compile-bytecode", "--python", PYTHONS[side]]
        # Inside the checkout, uv would hold the peers to this package's pins.
        subprocess.run([*install, *PEERS], check=True, cwd=tempfile.gettempdir())
    began = time.perf_counter()
    command = [PYTHONS[side], HERE / f"{script or side}.py", name, json.dumps(arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1]) | {"wall": time.perf_counter() - began}
    shown = {key: x for key, x in result.items() if not isinstance(x, list)}
    print(f"  {side} {name}: {shown}", file=sys.stderr, flush=True)
    return result


def density(path: str) -> Iterator[Row]:
    def ours(parameters: dict[str, float], **fixed: float) -> float:
        return (
            1e9 * job("ours", "density", path=path, parameters=parameters, fixed=fixed)["seconds"]
        )

    hssm, hddm = (1e9 * job("peers", k, path=path)["seconds"] for k in ("density", "full_density"))
    noisy = WIENER | {"sv": 0.5, "sn": 0.3}
    plain, with_sn = ours(WIENER), ours(noisy)
    yield "density and gradient, sn = 0, against HSSM", "ns", plain, hssm, 40
    yield "the same, sn = 0.3", "ns", with_sn, hssm, 7
    yield "the same, with sv, sz and st, against hddm-wfpt's value", "ns", ours(RATCLIFF), hddm, 2
    yield "ours with st against ours without, sn = 0", "ns", ours(WIENER | {"st": 0.15}), plain, 0.1
    yield "the same, sn = 0.3", "ns", ours(noisy | {"st": 0.15}), with_sn, 0.1


def simulate(_: str) -> Iterator[Row]:
    ours, peer = (1e9 * job(side, "simulate", n=100_000)["seconds"] for side in PYTHONS)
    yield "a simulated trial, against ssm-simulators", "ns", ours, peer, 10


def learning(_: str) -> Iterator[Row]:
    seconds = job("ours", "learning")
    ours, scan = (1e3 * seconds[name] for name in ("ours", "scan"))
    yield "delta-rule density and gradient, against pytensor.scan", "ms", ours, scan, 20


def _mixed(path: str, predict: int, settings: dict[str, Any]) -> dict[str, float]:
    """HSSM's first run that mixes. A chain can stick at its start, which would flatter us."""
    for seed in SEEDS:
        run = job("peers", "fit", path=path, predict=predict, seed=seed, **settings)
        if run["ess"] >= MIXED:
            return run
    sys.exit(f"HSSM reached an effective sample size of {MIXED} with none of {len(SEEDS)} seeds.")


def _against_hssm(path: str, name: str, least: float, least_whole: float) -> Iterator[Row]:
    settings, predicted = HSSM[name], PREDICTED * (name == "best")
    job("ours", "fit", path=path, predict=1)  # the first run compiles
    ours = job("ours", "fit", path=path, predict=predicted)
    if name == "best":
        peer = _mixed(path, predicted, settings)
    else:
        peer = job("peers", "fit", path=path, **settings)
    costs = (1e3 * side["cpu"] / side["ess"] for side in (ours, peer))
    yield f"an effective draw, against HSSM's {name} sampler", "CPU ms", *costs, least
    # Only HSSM's draws are scaled to the effective size, and never its start or its tuning.
    share = settings["draws"] / (settings["draws"] + settings["tune"])
    more = peer["sampling"] * share * (ENOUGH / peer["ess"] - 1)
    own, whole = (side["wall"] - side.get("predict", 0) for side in (ours, peer))
    yield f"the whole process, against HSSM's {name}", "s", own, whole + more, least_whole
    if predicted:
        times = (side["predict"] for side in (ours, peer))
        yield f"{PREDICTED} predictive draws, against HSSM", "s", *times, 50


def fit(path: str) -> Iterator[Row]:
    return _against_hssm(path, "best", 60, 0)


def defaults(path: str) -> Iterator[Row]:
    return _against_hssm(path, "default", 100, 10)


def main() -> int:
    known = {part.__name__: part for part in (density, simulate, learning, fit, defaults)}
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(known)}.")
    warnings.simplefilter("ignore", nigdm.Notice)
    missed = False
    print("| work | unit | ours | peer | ratio | expected |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/cavanagh.csv"
        nigdm.load_example("cavanagh").to_csv(path, index=False)
        for name in sys.argv[1:] or known:
            for work, unit, ours, peer, least in known[name](path):
                missed |= peer / ours < least
                cells = [work, unit, *(f"{x:.4g}" for x in (ours, peer, peer / ours, least))]
                print(f"| {' | '.join(cells)} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())

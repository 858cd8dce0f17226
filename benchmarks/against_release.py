"""Time the working tree beside release 87477d8, which is installed in benchmarks/.release.

python benchmarks/against_release.py [--keep FOLDER] [gradients] [draws] [speed_acc] [readme]

Times are CPU seconds on one core. The release's fits take half an hour or more, so `--keep` stores
their results and takes them from there next time. The status is 1 if a ratio misses its target.
"""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).parent
ROOT, RELEASE = HERE.parent, HERE / ".release"
PYTHONS = {"release": RELEASE / ".venv/bin/python", "now": Path(sys.executable)}
COMMIT, TURNS, STARTS = "87477d8", 20, 3
GRADIENTS = {
    "default": 4,
    "st": 10,
    "st and a drift for each trial": 4,
    "st and sz": 8,
    "st and a deadline": 8,
    "st and rt_range": 8,
    "the distribution": 1,
    "the distribution with st": 1,
}
# The target and the seeds. Some seeds make the default fit sample twice, so its median needs many.
DRAWS = {"default": (3, range(1, 11)), "flanker": (8, [1]), "learner": (5, [1])}
SPEED_ACC = ["--query", "not censor and response != 'error'", "--upper", "word", "--subject", "id"]
SPEED_ACC += ["--v", "0 + frequency + (1|id)", "--st", "1"]
SPEED_ACC += ["--a", "condition + (1|id)", "--t", "condition + (1|id)"]
README = [ROOT / "data/hierarchical.csv", "--subject", "subject", "--fix", "st=0"]
README += ["--v", "condition + (1|subject)"]
AUTO = {"release": [], "now": ["--draws", "auto"]}

# what was timed, the two times, and the least ratio that is expected
type Row = tuple[str, float, float, float]


def install() -> None:
    if not PYTHONS["release"].exists():
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(RELEASE, filter="data")
        subprocess.run(["uv", "sync", "--no-dev"], cwd=RELEASE, check=True)


def _command(side: str, job: str, **arguments: Any) -> list[Any]:
    return [PYTHONS[side], HERE / "workloads.py", job, json.dumps(arguments)]


def job(side: str, name: str, /, **arguments: Any) -> dict[str, float]:
    output = subprocess.check_output(_command(side, name, **arguments), text=True)
    print(f"  {side} {name} {arguments}: {output.strip()}", file=sys.stderr, flush=True)
    return json.loads(output.splitlines()[-1])


def command_line(side: str, out: Path, *flags: Any) -> dict[str, float]:
    """A whole `nigdm fit`, which must converge."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [PYTHONS[side].with_name("nigdm"), "fit", *flags, *AUTO[side], "--seed", "1"]
    subprocess.run([*command, "--out", out, "--overwrite"], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"seconds": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}


def both(folder: Path, key: str, work: Callable[[str], dict[str, float]]) -> tuple[float, float]:
    if not (path := folder / f"{key}.json").exists():
        path.write_text(json.dumps(work("release")))
    return json.loads(path.read_text())["seconds"], work("now")["seconds"]


def _ask(process: Any, name: str) -> float:
    print(name, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def gradients(_: Path) -> Iterator[Row]:
    """A machine's speed drifts, so the sides take short turns."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    release, now = (subprocess.Popen(_command(side, "gradients"), **pipes) for side in PYTHONS)

    def turns(*asked: tuple[Any, str]) -> Iterator[float]:
        times = [[_ask(*each) for each in asked] for _ in range(TURNS)]
        return map(median, zip(*times, strict=True))

    with release, now:
        for name, least in GRADIENTS.items():
            yield f"gradient, {name}", *turns((release, name), (now, name)), least
        plain, cut = turns((now, "a predictor"), (now, "a predictor and rt_range"))
        yield "now alone: a predictor, without and with rt_range", plain, cut, 1 / 5
        for process in (release, now):
            process.communicate()


def draws(folder: Path) -> Iterator[Row]:
    for name, (least, seeds) in DRAWS.items():
        times = [
            both(folder, f"{name}-{seed}", lambda x: job(x, "effective_draw", name=name, seed=seed))  # noqa: B023
            for seed in seeds
        ]
        yield f"an effective draw, {name}", *map(median, zip(*times, strict=True)), least


def speed_acc(folder: Path) -> Iterator[Row]:
    flags = [Path(os.environ["NIGDM_DATA_DIR"], "speed_acc.RData"), *SPEED_ACC]
    whole = both(folder, "speed_acc", lambda side: command_line(side, folder / side, *flags))
    yield "speed_acc, from file to report", *whole, 20
    saved = str(folder / "release/fit.nc")
    yield "LOO of the release's fit", *both(folder, "loo", lambda x: job(x, "loo", path=saved)), 5


def readme(folder: Path) -> Iterator[Row]:
    def once(side: str) -> float:
        return command_line(side, folder / "readme", *README)["seconds"]

    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        cold, *warm = ([once(side) for side in PYTHONS] for _ in range(1 + STARTS))
        del os.environ["NUMBA_CACHE_DIR"]
    medians = [*map(median, zip(*warm, strict=True))]
    yield "the README's fit without st, warm", *medians, 2
    yield "compiling, as cold less warm", *map(float.__sub__, cold, medians), 1 / 1.2


def main() -> int:
    known = {part.__name__: part for part in (gradients, draws, speed_acc, readme)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(known))
    parser.add_argument("--keep", type=Path)
    options, missed = parser.parse_args(), False
    if unknown := set(options.parts) - set(known):
        parser.error(f"there is no part {min(unknown)}")
    install()
    if hasattr(os, "sched_setaffinity"):  # cores can differ in speed
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"| work | {COMMIT}, s | now, s | ratio | target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        for name in options.parts or known:
            for work, before, now, least in known[name](folder):
                missed |= before / now < least
                figures = (f"{x:.3g}" for x in (before, now, before / now, least))
                print(f"| {' | '.join([work, *figures])} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())

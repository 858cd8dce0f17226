"""How the cost of a fit grows with the number of people, and how it compares with a release's.

python benchmarks/large_studies.py [--against COMMIT] [PART ...]

Every fit has a process of its own, and one core unless its row says otherwise. A figure is the
median over the seeds. The public data are looked for in NIGDM_DATA_DIR. All parts take about an
hour, of which `guessers` and `gradients_for_a_draw` take over half.
"""

import argparse
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from against_commit import ROOT, Side, ask, check_out

SEEDS = (1, 2, 3)
SHORT_SEEDS = (1, 2, 3, 4, 5)
TURNS = 30


def _medians(
    sides: dict[str, tuple[Side, dict[str, Any]]], seeds: Iterable[int], job: str = "fit"
) -> pd.DataFrame:
    """A column for each side. They take turns, since a machine's speed drifts."""
    runs = [
        {"side": label, **side.run(job, **arguments, random_seed=seed)}
        for seed in seeds
        for label, (side, arguments) in sides.items()
    ]
    table = pd.DataFrame(runs).groupby("side", sort=False)
    medians = table.median()
    if "converged" in medians:
        medians["converged"] = table["converged"].mean()
    return medians.T


def _show(title: str, table: pd.DataFrame) -> None:
    ratios = table.assign(ratio=table.iloc[:, 0] / table.iloc[:, 1])
    print(f"\n## {title}\n{ratios.to_string(float_format='{:.4g}'.format)}", flush=True)


def _sizes(side: Side, name: str, sizes: tuple[int, int], seeds: Iterable[int]) -> None:
    sides = {f"{people} people": (side, {"name": name, "people": people}) for people in sizes}
    _show(name, _medians(sides, seeds))


def _both(
    before: Side, now: Side, seeds: Iterable[int], job: str = "fit", **arguments: Any
) -> None:
    sides = {"before": (before, arguments), "now": (now, arguments)}
    _show(str(arguments), _medians(sides, seeds, job))


def stroop(_before: Side, now: Side) -> None:
    _sizes(now, "stroop", (522, 52), SEEDS)


def gradients_for_a_draw(before: Side, now: Side) -> None:
    """The count does not depend on the length, so these chains are as short as "auto" begins."""
    _both(before, now, [1], name="stroop", people=522, draws=500)


def guessers(_before: Side, now: Side) -> None:
    _sizes(now, "guessers", (2000, 500), [1])


def flanker(before: Side, now: Side) -> None:
    for people in (8, 18):
        _both(before, now, SHORT_SEEDS, name="flanker", people=people)


def crossed(before: Side, now: Side) -> None:
    _both(before, now, [1], name="crossed", people=100, draws=500)


def hypothesis(before: Side, now: Side) -> None:
    _both(before, now, [1], "hypothesis", people=8)


def cores(_before: Side, now: Side) -> None:
    """It needs two idle cores."""
    one_chain = {"name": "stroop", "people": 522, "chains": 1, "draws": 500}
    sides = {f"{count} cores": (now, one_chain | {"cores": count}) for count in (1, 2)}
    _show("one chain", _medians(sides, SEEDS))
    whole = now.run("fit", name="stroop", people=522, cores=2, results=True, random_seed=1)
    print(f"\n## four chains on two cores, and their results\n{pd.Series(whole).to_string()}")


def gradients(before: Side, now: Side) -> None:
    models = [["stroop", 522]]
    models += [["race", kind, st] for kind in ("diffusion", "ballistic") for st in (0, "1")]
    with before.launch("gradients") as earlier, now.launch("gradients") as later:
        turns = [
            {"model": str(model), "before": ask(earlier, line), "now": ask(later, line)}
            for _ in range(TURNS)
            for model, line in zip(models, map(json.dumps, models), strict=True)
        ]
        earlier.communicate()
        later.communicate()
    _show("a gradient, in ms", 1000 * pd.DataFrame(turns).groupby("model", sort=False).median())


PARTS = {
    part.__name__: part
    for part in (
        stroop,
        gradients_for_a_draw,
        guessers,
        flanker,
        crossed,
        hypothesis,
        cores,
        gradients,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--against", default="c486753", metavar="COMMIT")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        check_out(options.against, folder / "checkout")
        before = Side(folder / "checkout", folder / "before", "large_workloads.py")
        before.install_missing_libraries()
        now = Side(ROOT, folder / "now", "large_workloads.py")
        for part in options.parts or PARTS:
            PARTS[part](before, now)


if __name__ == "__main__":
    main()

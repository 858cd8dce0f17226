"""Write the simulated data sets, and their true values: python data/make.py [folder]"""

import json
import sys
from pathlib import Path

import pandas as pd

import nigdm_pymc as nigdm

HIERARCHICAL = {
    "v_Intercept": 1.8,
    "v_condition[hard]": -1.0,
    "v_sd_subject": 0.3,
    "v_condition_sd_subject[hard]": 0.2,
    "a": 1.6,
    "a_sd_subject": 0.15,
    "t": 0.35,
    "t_sd_subject": 0.15,
    "sv": 0.8,
    "sn": 0.35,
    "lapse": 0.01,
}
# The NIG with mu = 1, kappa = 1 and alpha = beta = 4
SCHEMES = {"v": 1.0, "a": 1.5, "t": 0.3, "sv": 1.0, "sn": 0.5, "dt": 0.001}
LAPSE_MAX = 4.0


def main(folder: Path) -> None:
    rows = [(s, c) for s in range(1, 13) for c in ("easy", "hard") for _ in range(100)]
    design = pd.DataFrame(rows, columns=["subject", "condition"])
    formula = "condition + (condition||subject)"
    model = nigdm.Model(design, subject="subject", v=formula, lapse_max=LAPSE_MAX)
    tables = {"hierarchical": model.simulate(HIERARCHICAL, random_seed=1)}
    drawn = {name: round(x, 4) for name, x in tables["hierarchical"].attrs["truth"].items()}
    truth = {"hierarchical": {"v": formula, "lapse_max": LAPSE_MAX, **drawn}}
    for seed, scheme in enumerate(("between", "conditioned", "independent"), 2):
        tables[scheme] = nigdm.simulate(2000, sampling=scheme, random_seed=seed, **SCHEMES)
        truth[scheme] = SCHEMES
    for name, table in tables.items():
        table.round(3).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
    (folder / "truth.json").write_text(json.dumps(truth, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)

"""Public data sets, fetched from pinned addresses and checked against their checksums."""

import hashlib
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..support.errors import InputError, Notice, choices, counted, notify
from .read import read_trials

_HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class _Example:
    study: str
    file: str
    address: str  # repository, commit and path
    sha256: str
    options: dict[str, Any] = field(default_factory=dict)


_EXAMPLES = {
    "cavanagh": _Example(
        "Cavanagh et al. (2011), Nature Neuroscience 14: 1462",
        "cavanagh_theta_nn.csv",
        "hddm-devs/hddm/19feaa9849619931d306094b48d9803ef9c8d0bd/hddm/examples/cavanagh_theta_nn.csv",
        "52193c5a6f7a1712369dfa5d6df10007fa49d8b8d501a0cbc4a3c58046314706",
    ),
    "speed_acc": _Example(
        "Wagenmakers, Ratcliff, Gomez & McKoon (2008), Journal of Memory and Language 58: 140",
        "speed_acc.RData",
        "rtdists/rtdists/e2310c80f797151d0cd85da68e8deed13c42eca9/data/speed_acc.RData",
        "991429ecb0a6711dd32422ee4cff9eb7d3010c9de9434387aa36b8788e573f62",
        {"upper": "word", "query": "response != 'error'"},
    ),
    "fontanesi": _Example(
        "Fontanesi, Gluth, Spektor & Rieskamp (2019), Psychonomic Bulletin & Review 26: 1099",
        "fontanesi2019_data_experiment.csv",
        "laurafontanesi/rlssm/b8b8b590d31effee6b5309813196114f1c26fe27/data/data_experiment.csv",
        "f8e8be533d4cace8977882e3ded8b91de41f677c61da15350243361bef937c24",
        {"response": "accuracy"},
    ),
    "flanker": _Example(
        "Ulrich, Schröter, Leuthold & Birngruber (2015), Cognitive Psychology 78: 148",
        "ulrich2015_flankerData.txt",
        "igmmgi/DMCfun/8d13797b4b1a76317c9f21313a59bf712cd1b75f/data/flankerData.txt",
        "dd1351ec4cb294ce85a71c8676966e133814a0bb78958eb06442fd0dce5cfa72",
        {"response": "Error", "upper": 0},
    ),
    "roitman": _Example(
        "Roitman & Shadlen (2002), Journal of Neuroscience 22: 9475",
        "roitman_rts.csv",
        "mwshinn/PyDDM/a1345d1833bd1565e5def8a99bb540b698206b99/doc/downloads/roitman_rts.csv",
        "7ac2daa16e9631aa189ae146a89f9f29cc6fccd6c0f31b4d5849990a6cebbd4b",
        {"response": "correct", "upper": 1},
    ),
    "miletic": _Example(
        "Miletić, Boag, Trutti, Stevenson, Forstmann & Heathcote (2021), eLife 10: e63055",
        "miletic2021_exp1.RData",
        "StevenM1/rl_eam_tutorial/14cff16c2a0a04b9b7810ff3a3395f4b6238e342/data/data_exp1.RData",
        "5d04f41a824c709b0a2d748343d19ef34acd19f28c2068477e0fab8b959e2882",
        {"response": "choiceDirection", "upper": "left"},
    ),
    "law": _Example(
        "Law & Lee, unpublished; see Ng et al. (2021), Journal of Vision 21: 2487",
        "law_confidence.csv",
        "SeHellmann/dynConfiR_Paper/a6fc83935add7a58cc23085d30669ccf2339c57c/application_Law/data_Law_unpub.csv",
        "f9a215501c19bb15932ec4360516fdb21ac41143a7eb98fce41e0604bbd3ad73",
        {"rt": "RT_decConf", "response": "Response", "upper": 2},
    ),
    "krajbich": _Example(
        "Krajbich, Armel & Rangel (2010), Nature Neuroscience 13: 1292",
        "krajbich2010.mat",
        "DrugowitschLab/Optimal-policy-attention-modulated-decisions/db4a4481aa6522d990018a34c31683698da039cb/data/datastruct_aVBDM.mat",
        "ac62dc6d200d78afe53b7b2e494477784de80fd8d9f4a0a9468085ce489c768e",
        {"response": "choice", "upper": 1},
    ),
}


def load_example(name: str) -> pd.DataFrame:
    """A public data set, as `read_trials` returns it. `attrs["study"]` says whom to cite.

    - `"cavanagh"`: choices between learnt symbols, with EEG (Cavanagh et al., 2011).
    - `"speed_acc"`: lexical decisions under speed and accuracy instructions (Wagenmakers, Ratcliff,
      Gomez & McKoon, 2008). Presses of a wrong key are left out. The trials that the authors
      excluded are still there, marked by `censor`.
    - `"fontanesi"`: a bandit task (Fontanesi, Gluth, Spektor & Rieskamp, 2019). The upper boundary
      is the better option.
    - `"flanker"`: a flanker task (Ulrich, Schröter, Leuthold & Birngruber, 2015). The upper
      boundary is the correct response.
    - `"krajbich"`: choices between two snacks, with lists of fixations in `fixitem` and `fixdur`
      (Krajbich, Armel & Rangel, 2010). `element` is the subject, and item 1 the upper boundary.
    - `"roitman"`: two monkeys, which judge the motion of dots at a coherence `coh` (Roitman &
      Shadlen, 2002). The upper boundary is the correct response.
    - `"law"`: the direction of moving dots, with a `Confidence` of 1 to 4 from the same key (Law &
      Lee; see Ng et al., 2021). The upper response is 2, and `isCalibTrial` marks calibration.
    - `"miletic"`: learning which of two symbols pays more often (Miletić et al., 2021, Experiment
      1). The upper response is "left". `excl` marks the subjects whom the authors left out.

    The file is looked for in the folder `NIGDM_DATA_DIR`, and otherwise downloaded once and cached.
    """
    if not isinstance(name, str) or name not in _EXAMPLES:
        raise InputError(f"There is no example '{name}'. {choices(name, _EXAMPLES)}")
    example = _EXAMPLES[name]
    path = _local(example) or _downloaded(example)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)  # they speak of options that the user did not give
        trials = read_trials(path, **example.options)
    if "censor" in trials:
        notify(
            "Presses of a wrong key were left out, and 'word' is the upper boundary. The authors "
            f"also excluded the {counted(trials['censor'].sum(), 'trial')} marked by 'censor': "
            'drop them with .query("not censor").'
        )
    trials.attrs["study"] = example.study
    return trials


def _local(example: _Example) -> Path | None:
    folder = os.environ.get("NIGDM_DATA_DIR")
    if not folder:
        return None
    path = Path(folder, example.file).expanduser()
    if not path.is_file():
        return None
    if hashlib.sha256(path.read_bytes()).hexdigest() != example.sha256:
        raise InputError(
            f"{path} differs from the published file. Replace it with {_HOST}/{example.address}, "
            "or read your version with read_trials."
        )
    return path


def _downloaded(example: _Example) -> Path:
    import pooch

    url = f"{_HOST}/{example.address}"
    cache = Path(pooch.os_cache("nigdm-pymc"))
    try:
        return Path(pooch.retrieve(url, f"sha256:{example.sha256}", example.file, cache))
    except (OSError, ValueError) as error:
        cause = "what came has the wrong checksum" if type(error) is ValueError else "no connection"
        reply = getattr(error, "response", None)
        if reply is not None:
            cause = f"the server answered {reply.status_code}"
        elif isinstance(error, OSError) and error.filename:
            cause = f"cannot write to {cache}"
        raise InputError(
            f"Could not download {url}: {cause}. Get the file another way, and save it as "
            f"{cache / example.file}, or under that name in a folder that the environment "
            "variable NIGDM_DATA_DIR names."
        ) from None

"""A study's folder: `study.json` says which study it is, and each replicate is a file of JSON."""

import hashlib
import json
import os
import secrets
from pathlib import Path
from typing import Any

import numpy as np

from ..models.base import BaseModel
from ..specification.build import record_of
from ..support.errors import InputError, listing, notify, require_count
from ..support.files import Location, prepare_folder, set_aside, write_file

FORMAT = 1
type Record = dict[str, Any]


def model_identity(model: BaseModel) -> Record:
    digest = hashlib.sha256(model.trials.to_csv(index=False, lineterminator="\n").encode())
    return {
        "kind": model.spec.family.kind,
        "trials": digest.hexdigest()[:16],
        **record_of(model.spec),
    }


def _as_text(record: Record) -> str:
    return json.dumps(record, default=lambda x: np.asarray(x).tolist())


def _read(path: Path) -> Record | None:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) else None


def _write(path: Path, record: Record) -> None:
    write_file(path, _as_text(record).encode(), overwrite=False)


def _replicate(path: Path, key: str) -> Record | None:
    record = _read(path)
    return record if record is not None and record.get("key") == key else None


def differences(stored: Any, wanted: Any, name: str = "") -> list[str]:
    """In words, each entry in which two nested dicts differ."""
    if not (isinstance(stored, dict) and isinstance(wanted, dict)):
        return [] if stored == wanted else [f"{name} ({stored} there, {wanted} here)"]
    found = []
    for key in stored | wanted:
        found += differences(stored.get(key), wanted.get(key), f"{name} {key}".strip())
    return found


class Store:
    """With no folder, nothing is kept. `seed` is the given one, the stored one or a new one."""

    def __init__(self, folder: Location | None, identity: Record, random_seed: int | None) -> None:
        if random_seed is not None:
            require_count("The seed", random_seed, 0, 2**63 - 1)
        self.seed = secrets.randbits(31) if random_seed is None else int(random_seed)
        self.folder = None if folder is None else prepare_folder(folder, [], overwrite=False)
        if self.folder is None:
            return
        path = self.folder / "study.json"
        identity = {"format": FORMAT, **identity}
        if not path.exists() and not (self.folder / "replicates").exists():
            try:
                _write(path, identity | {"seed": self.seed})
                return
            except InputError:
                if not path.exists():  # otherwise another study has just begun there
                    raise
        stored = _read(path) or {}
        if not isinstance(stored.get("seed"), int):
            raise InputError(
                f"{path} is missing or damaged, so the study in that folder cannot be resumed. "
                "Choose another folder."
            )
        if random_seed is None:
            self.seed = stored["seed"]
        wanted = json.loads(_as_text(identity | {"seed": self.seed}))
        if found := differences(stored, wanted):
            raise InputError(
                f"{self.folder} holds another study. It differs in {listing(found, 4)}. "
                "Give the same arguments to resume it, or choose another folder."
            )

    def get(self, key: str) -> Record | None:
        """The stored replicate, if there is one."""
        if self.folder is None:
            return None
        path = self.folder / "replicates" / f"{key}.json"
        if not path.exists():
            return None
        record = _replicate(path, key)
        if record is None:
            notify(f"{path} is damaged, so that replicate is run again.")
        return record

    def put(self, key: str, record: Record) -> None:
        """Nothing is replaced. A run that shares the folder may have stored the same replicate."""
        if self.folder is None:
            return
        path = self.folder / "replicates" / f"{key}.json"
        if os.path.lexists(path) and _replicate(path, key) is None:
            set_aside(path)
        try:
            _write(path, {"key": key, **record})
        except InputError:
            if not path.is_file():
                raise

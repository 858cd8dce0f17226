"""On a function of one line, which compiles in no time."""

import runpy
from pathlib import Path

import numba
import pytest
from helpers import full_disk

from nigdm_pymc import Notice
from nigdm_pymc.compiled import cache
from nigdm_pymc.compiled.jit import Entry, source_hash

REAL, WHOLE = (numba.float64,), (numba.int64,)


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives the function as a new process would see it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    cache._note_unsaved.cache_clear()
    (source := tmp_path / "twice.py").write_text("def twice(x):\n    return 2 * x\n")
    return lambda: Entry(runpy.run_path(str(source), run_name="builtins")["twice"])


def hits(dispatcher):
    assert dispatcher(3) == 6
    return dispatcher.stats.cache_hits.total()


def flipped(content):
    return content[:300] + bytes([content[300] ^ 1]) + content[301:]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:99], flipped])
def test_a_damaged_file_is_compiled_again_and_mended(fresh, tmp_path, ending, damage):
    fresh().for_numba(REAL)
    (file,) = tmp_path.glob(f"__pycache__/*.{ending}")
    file.write_bytes(damage(file.read_bytes()))
    assert [hits(fresh().for_numba(REAL)) for _ in range(2)] == [0, 1]


def test_c_functions_are_cached_too(fresh):
    functions = [fresh().for_c(numba.float64(*REAL)) for _ in range(2)]
    assert [(x.cache_hits, x.ctypes(3)) for x in functions] == [(0, 6), (1, 6)]


def test_a_full_disk_costs_a_notice_and_never_gives_other_code(fresh, tmp_path):
    fresh().for_numba(WHOLE)
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    room = index.stat().st_size + 500  # for a new index, but not for the code that it names
    index.unlink()
    with full_disk(room), pytest.warns(Notice, match="NUMBA_CACHE_DIR"):
        fresh().for_numba(REAL)
    assert index.exists()
    assert fresh().for_numba(REAL)(0.25) == 0.5


def test_with_nowhere_to_write_it_still_runs(fresh, monkeypatch):
    def refuse(folder):
        raise PermissionError

    monkeypatch.setattr(cache, "make_writable_folder", refuse)
    with pytest.warns(Notice, match="NUMBA_CACHE_DIR"):
        assert hits(fresh().for_numba(REAL)) == 0


@pytest.mark.parametrize(
    ("statement", "counts"),
    [
        ("from nigdm_pymc.compiled.elementary import (\n    exp,\n)", True),
        ("from nigdm_pymc.compiled import (\n    jit,\n    elementary,\n)", True),
        ("import nigdm_pymc.compiled.elementary", True),
        ("from nigdm_pymc.families.diffusion.passage import ROWS", True),
        ("from nigdm_pymc.compiled import jit", False),
    ],
)
def test_the_key_follows_every_kind_of_import(tmp_path, monkeypatch, statement, counts):
    (source := tmp_path / "kernel.py").write_text(statement)
    before, read = source_hash(str(source)), Path.read_text

    def edited(path, **options):
        return read(path, **options) + ("# edited" if path.name == "elementary.py" else "")

    monkeypatch.setattr(Path, "read_text", edited)
    source_hash.cache_clear()
    try:
        assert (source_hash(str(source)) != before) == counts
    finally:
        source_hash.cache_clear()

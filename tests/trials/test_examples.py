import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest
from helpers import shared

from nigdm_pymc import InputError, Notice, load_example
from nigdm_pymc.trials import examples

CONTENT = b"rt,response\n0.5,1\n0.6,0\n"


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A server on this machine stands in for the real one, in every test."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(examples, "_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("NIGDM_DATA_DIR", raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def served(write, monkeypatch):
    digest = hashlib.sha256(CONTENT).hexdigest()
    tiny = replace(examples._EXAMPLES["cavanagh"], file="t.csv", address="t.csv", sha256=digest)
    monkeypatch.setitem(examples._EXAMPLES, "cavanagh", tiny)
    return write(CONTENT, "t.csv")


def test_a_download_is_cached(served):
    assert load_example("cavanagh")["response"].tolist() == [1, -1]
    served.unlink()
    assert load_example("cavanagh")["rt"].tolist() == [0.5, 0.6]


def test_a_changed_file_is_refused(served, tmp_path, monkeypatch):
    served.write_bytes(CONTENT + b"0.7,1\n")
    with pytest.raises(InputError, match="wrong checksum"):
        load_example("cavanagh")
    assert not list((tmp_path / "cache").iterdir())
    monkeypatch.setenv("NIGDM_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match="differs from the published"):
        load_example("cavanagh")


def test_a_failed_download_says_where_to_put_the_file(served, server, write):
    served.unlink()
    with pytest.raises(InputError, match="answered 404"):
        load_example("cavanagh")
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"no connection.*cache.t\.csv.*NIGDM_DATA_DIR"):
        load_example("cavanagh")
    write(CONTENT, "cache/t.csv")
    assert len(load_example("cavanagh")) == 2


def test_an_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'cavanagh'"):
        load_example("cavanaugh")


def test_the_published_files(monkeypatch):
    monkeypatch.setenv("NIGDM_DATA_DIR", str(shared("data")))
    assert len(load_example("cavanagh")) == 3988
    bandit = load_example("fontanesi")
    assert (bandit["response"] == 2 * bandit["accuracy"] - 1).all()
    with pytest.warns(Notice, match="not censor"):
        words = load_example("speed_acc")
    assert words.attrs["labels"] == ("nonword", "word")
    assert len(words.query("not censor")) == 31351

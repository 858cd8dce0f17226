import io
import sys

import pytest
from designs import WIENER, experiment, model_of, quick_fit


@pytest.fixture(scope="module")
def fit():
    trials = experiment().replace({"b": "Ω", "c": "é"})
    return quick_fit(model_of(trials, v="cond + I(x/2)", **WIENER), draws=20, tune=40)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("utf-8", ["Ω", "é", "x÷2"]),
        ("cp1252", ["\\u03a9", "é", "x÷2"]),
        ("ascii", ["\\u03a9", "\\xe9", "x/2"]),
    ],
)
def test_a_fit_prints_with_what_the_console_has(fit, monkeypatch, encoding, expected):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding))
    print(fit, flush=True)
    text = console.buffer.getvalue().decode(encoding).replace(" ", "")
    assert [part for part in expected if part not in text] == []

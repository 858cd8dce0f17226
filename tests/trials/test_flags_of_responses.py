"""--upper, --lower and --choices divide their labels by one rule."""

import pytest

from nigdm_pymc.cli.options import Reading

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ({"choices": ["f,j"]}, ("f", "j")),
        ({"choices": ["f,j,k"]}, ("f", "j", "k")),
        ({"choices": ["f", "j", "k,l"]}, ("f", "j", "k,l")),
        ({"upper": ["f"], "lower": ["j,k"]}, ("j or k", "f")),
        ({"upper": ["f"], "lower": ["j", "k,l"]}, ("j or k,l", "f")),
        ({"upper": ["f"], "lower": ["j"]}, ("j", "f")),
    ],
)
def test_commas_divide_a_flag_that_is_given_once(write, flags, labels):
    path = write("rt,response\n0.5,f\n0.6,j\n")
    assert Reading([str(path)], **flags).read().attrs["labels"] == labels


@pytest.mark.parametrize("label", [",", "yes, sure"])
def test_a_label_may_hold_a_comma(write, label):
    path = write(f'rt,response\n0.5,"{label}"\n0.6,no\n')
    assert Reading([str(path)], upper=[label]).read()["response"].tolist() == [1, -1]
    assert Reading([str(path)], choices=["no", label]).read()["response"].tolist() == [2, 1]

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc import InputError, Notice
from nigdm_pymc.trials.query import may_keep, names_in, select

FRAME = pd.DataFrame(
    {
        "RT": [200, 400, np.nan, 800],
        "loop.thisN": [0, 1, 2, 3],
        "block type": ["practice", "a & b", None, "Main"],
        "censor": pd.array([True, False, None, False]),
        "id": pd.Categorical(["1", "2", "2", "10"]),
        "class": ["007", "7", "7", "x"],
    }
)


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("not censor", [1, 2, 3]),
        ("censor == FALSE", [1, 3]),
        ("200 < rt <= 800", [1, 3]),
        ("not rt <= 200", [1, 2, 3]),
        ("rt > 2e2 & loop.thisN < 3 | censor", [0, 1]),
        ("!censor AND loop.thisN % 2 == 1", [1, 3]),
        ("`block type` != 'practice'", [1, 2, 3]),
        ('`block type` in ["a & b", "main"]', [1, 3]),
        ("`block type` == None", [2]),
        ("rt is not None", [0, 1, 3]),
        ("rt != 'None'", [0, 1, 3]),
        ("id not in [1, 10]", [1, 2]),
        ("id > 2", [3]),
        ("id == loop.thisN", [2]),
        ("class == '007'", [0]),
        ("-loop.thisN > -1", [0]),
        ("RT > 9 ** 9 ** 9", []),
        ("abs(log(RT / 400, 2)) == 1", [0, 3]),
        ("where(RT > 300, 1, loop.thisN) == 2", [2]),
        ("RT + 1 == None", [2]),
        ("RT < 1_000 and id in (2,)", [1]),
        ("block type == 'a \\x26 b'", [1]),
        ("id in []", []),
        (" or ".join(f"RT == {k}" for k in range(201, 900)), [1, 3]),
    ],
    ids=lambda given: str(given)[:40],
)
def test_queries(query, rows):
    assert np.flatnonzero(select(FRAME, query)).tolist() == rows


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("print(1)", "cannot call"),
        ("RT.isna()", "cannot call"),
        ("RT.values > 0", "not a column"),
        ("(RT).size > 0", "Cannot read"),
        ("RT[0] > 0", "Cannot read"),
        ("@limit > 0", "Cannot read"),
        ("f'{RT}' == id", "Cannot read"),
        ("bs(RT, df=4) > 0", "belongs in a linear formula"),
        ("RT + 1", "not true or false"),
        ("RT" + " + 1" * 2000 + " > 0", "too long"),
        ("RT > 'a' * 999", "needs numbers"),
        ("-" * 9000 + "RT", "Cannot read"),
        ("id = 1", "Cannot read"),
        ("", "Cannot read"),
        ("id == main", "needs quotation marks"),
        ("'id' == 1", "two values"),
        ("`block type` > 1", "needs numbers in 'block type'"),
        ("RT", "true or false"),
    ],
    ids=lambda text: text[:20],
)
def test_refused_queries(query, message):
    with pytest.raises(InputError, match=message):
        select(FRAME, query)


def test_a_misspelt_label_is_noticed():
    with pytest.warns(Notice, match="'practise'.*'practice'"):
        assert select(FRAME, "`block type` != 'practise'").all()


def test_columns_that_share_no_label_are_noticed():
    with pytest.warns(Notice, match="'block type' with 'id', which share no label"):
        assert not select(FRAME, "`block type` == id").any()


def test_rows_are_kept_that_could_meet_a_query_on_other_columns_too():
    query = "abs(x) > 1 and not (id == 2 or `my y` < 0)"
    assert {"x", "id", "my y"} <= {*names_in(query)}
    assert may_keep(FRAME, query).tolist() == [True, False, False, True]


COMPARISONS = st.builds(
    "{} {} {}".format,
    st.sampled_from(["RT", "n", "RT / 100 - n"]),
    st.sampled_from(["<", "<=", "==", "!=", ">=", ">"]),
    st.sampled_from(["n", "-1", "2", "400"]),
)
CONDITIONS = st.recursive(
    COMPARISONS,
    lambda part: (
        st.builds("not ({})".format, part)
        | st.builds("({} {} {})".format, part, st.sampled_from(["and", "or"]), part)
    ),
    max_leaves=4,
)


@given(CONDITIONS)
def test_numeric_queries_agree_with_pandas(query):
    frame = FRAME[["RT"]].assign(n=[0, 1, 2, 3])
    assert select(frame, query).tolist() == frame.eval(query).tolist()


def test_the_query_comes_first(read, write):
    path = write("id,rt,response\n,long,space\n1,150,0\n1,500,1\n")
    trials, notices = read(path, query="rt > 200")
    assert trials[["id", "rt", "response"]].to_numpy().tolist() == [[1, 0.5, 1]]
    assert trials["id"].dtype == np.int64
    assert "kept 1 of 3 rows" in notices
    with pytest.raises(InputError, match="keeps none"):
        read(path, query="rt < 3")

"""BIDS data sets, as they come from OpenNeuro."""

import pytest
from pandas.testing import assert_frame_equal

from nigdm_pymc import InputError

EVENTS = "onset\tkind\trt\tresponse\n0\tn/a\t0.5\t1\n3\thard\t0.6\t0\n"


@pytest.fixture
def root(write, tmp_path):
    write("{}", "dataset_description.json")
    write(
        "participant_id\tgroup\tage\nsub-02\tpatient\tn/a\nsub-01\tcontrol\t30\n",
        "participants.tsv",
    )
    for subject in "01", "02":
        for run in "01", "02":
            name = f"sub-{subject}_ses-pre_task-dots_run-{run}_events.tsv"
            write(EVENTS, f"sub-{subject}/ses-pre/func/{name}")
            write(EVENTS, f"derivatives/clean/sub-{subject}/{name}")
    write("filename\na.nii\n", "sub-01/ses-pre/sub-01_ses-pre_scans.tsv")
    return tmp_path


@pytest.mark.parametrize(("part", "rows"), [("", 8), ("sub-*/*/*/*_events.tsv", 8), ("sub-01", 4)])
def test_the_names_and_the_participants_give_columns(read, root, part, rows):
    trials, _ = read(root / part)
    expected = {
        "subject": ["01"] * 4 + ["02"] * 4,
        "session": ["pre"] * 8,
        "task": ["dots"] * 8,
        "run": [1, 1, 2, 2] * 2,
        "group": ["control"] * 4 + ["patient"] * 4,
    }
    assert trials[list(expected)].to_dict("list") == {k: x[:rows] for k, x in expected.items()}
    assert trials["age"].dropna().tolist() == [30] * 4
    assert trials["kind"].dropna().unique().tolist() == ["hard"]


def test_several_tasks_need_a_query(read, write, root):
    write("onset\tduration\n0\t300\n", "sub-01/ses-pre/func/sub-01_ses-pre_task-rest_events.tsv")
    write(EVENTS, "sub-02/beh/sub-02_task-words_beh.tsv")
    for query in None, "kind == 'task'", "`task set` == 1", "task == 'dot'":
        with pytest.raises(InputError, match=r"'dots', 'rest', 'words'.*task == 'dots'"):
            read(root, query=query)
    for query, rows in [
        ("task == 'dots'", 8),
        ("kind == 'hard' and not (task == 'rest' or onset > 5)", 5),
        ("task == 'words' or (task == 'dots' and subject == '01')", 6),
    ]:
        trials, _ = read(root, query=query)
        assert len(trials) == rows
        assert "duration" not in trials


@pytest.mark.parametrize("query", ["task != 'rest'", "task not in ['rest'] and onset < 9"])
def test_a_query_may_name_a_task_that_was_passed_over(read, write, root, query):
    write("onset\tduration\n0\t300\n", "sub-01/ses-pre/func/sub-01_ses-pre_task-rest_events.tsv")
    trials, notices = read(root, query=query)
    assert_frame_equal(trials, read(root, query="task == 'dots'")[0])
    assert "Passed over 1 file" in notices
    assert "kept 8 of 8 rows" in notices
    assert "no such value" not in notices
    assert "looks for 'rset'" in read(root, query=f"{query} and task != 'rset'")[1]


def test_a_files_own_column_keeps_its_name(read, write, root):
    write(EVENTS.replace("kind", "task"), "sub-03/beh/sub-03_task-switch_events.tsv")
    trials, notices = read(root, query="bids_task == 'switch' and task == 'hard'")
    assert trials[["task", "bids_task"]].to_numpy().tolist() == [["hard", "switch"]]
    assert "'bids_task'" in notices
    assert "no values, for '03'" in notices


def test_a_run_with_no_events_is_named(read, write, root):
    write("onset\tduration\n", "sub-03/func/sub-03_task-dots_events.tsv")
    trials, notices = read(root)
    assert len(trials) == 8
    assert "sub-03_task-dots_events.tsv: no rows" in notices


def test_faults_of_the_data_set(read, write, root):
    write("participant_id\tage\nsub-01\t30\nsub-01\t31\n", "participants.tsv")
    with pytest.raises(InputError, match="subject '01' at row 3"):
        read(root)
    with pytest.raises(InputError, match=r"no subject has an _events\.tsv"):
        read(write("{}", "images/dataset_description.json").parent)


def test_behaviour_files_count_unless_their_run_has_events(read, write, root):
    write(EVENTS, "sub-01/ses-post/beh/sub-01_ses-post_task-dots_beh.tsv")
    write(EVENTS, "sub-01/ses-pre/beh/sub-01_ses-pre_task-dots_run-01_beh.tsv")
    trials, notices = read(root)
    assert trials["session"].value_counts().to_dict() == {"pre": 8, "post": 2}
    assert "Passed over 1 _beh.tsv file" in notices

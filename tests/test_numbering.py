"""Scores whose levels are named by numbers."""

import json

import pytest

import calibrant
from calibrant.errors import Invalid
from tests.support.service import calibrant as command
from tests.support.shared import shared
from tests.support.worlds import write_rows

SCALES = {
    "numbers": ["1", "2", "3", "4", "5"],
    "numbers and words": ["1 - poor", "2", "3. fair", "4 stars", "5: superb"],
    "decimals": [1.0, "2.0", "03", "4", "5"],
    "words first": [f"Level {number}" for number in range(1, 6)],
    "a map": {"1": "poor", "2": None, "3": None, "4": None, "5": "superb"},
}


def row(step, label, criteria=SCALES["numbers"]):
    """The model is sure of the step, and answers by position."""
    probabilities = {str(at): 0.92 if at == step else 0.02 for at in range(5)}
    return {
        "questions": {"s": {"type": "score", "criteria": criteria}},
        "targets": {"s": {"label": label}},
        "response": {"model": "m", "answers": {"s": {"type": "score", "probabilities": probabilities}}},
    }


def accuracy(rows, **options):
    return calibrant.report(rows, **options).overall.accuracy


def test_the_shared_scale_is_not_guessed():
    rows = shared("faults/scale_1_to_5.jsonl")
    with pytest.raises(Invalid, match="--levels names"):
        accuracy(rows)
    assert accuracy(rows, levels="names") == 1


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("first", [0, 1])
def test_one_label_anywhere_in_the_file_settles_it(scale, first):
    steps = [2, 3, 1, 2, 4 * first, 1]
    assert accuracy(iter([row(step, step + first, SCALES[scale]) for step in steps])) == 1


def test_a_scale_around_zero():
    assert accuracy([row(step, str(step - 2), ["-2", "-1", "0", "+1", "+2"]) for step in (3, 2, 0)]) == 1


def test_a_file_that_leaves_it_open_is_refused_until_it_is_said(tmp_path):
    rows = [row(step, str(step + 1)) for step in (0, 1, 2, 3)] * 4
    write_rows(tmp_path / "rows.jsonl", rows)
    fit = ("fit", "rows.jsonl", "--out", "c.json")
    assert "--levels names or --levels positions" in command(*fit, cwd=tmp_path, status=1).stderr
    command(*fit, "--levels", "names", cwd=tmp_path)
    assert [accuracy(rows, levels=levels) for levels in ("names", "positions")] == [1, 0]
    assert len(calibrant.apply(rows, tmp_path / "c.json")) == 16


def test_a_file_that_counts_in_both_ways_is_refused():
    with pytest.raises(Invalid, match="in one way"):
        accuracy([row(0, "0"), row(4, "5")])
    with pytest.raises(Invalid, match="none of the levels' names"):
        accuracy([row(0, "0")], levels="names")


def test_a_table_may_name_its_columns_after_the_levels():
    table = [{"label": label} | {f"p_{at}": float(at == label) for at in range(1, 6)} for label in range(1, 6)]
    assert accuracy(table, questions=row(0, 0)["questions"]) == 1


@pytest.mark.parametrize("scale", ["numbers", "a map"])
def test_uploaded_labels_are_settled_and_their_export_reads_back(serve, scale):
    service = serve()
    for step in range(5):
        asked = row(step, None, SCALES[scale])
        service.decide({"reference": step, "questions": asked["questions"], "x_reply": asked["response"]})
    labels = [{"reference": step, "question": "s", "label": step + 1} for step in range(5)]
    refused = service.post("/v1/labels", json={"labels": labels[1:4]})
    assert (refused.status_code, "?levels=names" in refused.text) == (422, True)
    assert service.label(labels[1:4], "?levels=names")["accepted"] == 3
    exported = [json.loads(line) for line in service.cli("export", "--labelled").stdout.splitlines()]
    assert [each["targets"]["s"]["label"] for each in exported] == ["1", "2", "3"]
    assert accuracy(exported, sampling="all") == accuracy(exported, sampling="all", levels="names") == 1
    assert service.label(labels, "")["unchanged"] == 3

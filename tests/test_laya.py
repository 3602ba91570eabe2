"""Laya's checkpoints, and the fields that it derives from an answer's probabilities."""

import json

import pytest

import calibrant
from tests.support.shared import shared
from tests.support.upstream import QUESTIONS
from tests.support.worlds import World, seeded


def under_temperature(temperature, response, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"temperatures": {"default": temperature}, "conformal": {}}))
    return calibrant.load(tmp_path / "c.json").apply({"state": "", "questions": QUESTIONS}, response)["answers"]


def test_its_gate_and_confidences_follow_the_calibrated_numbers(tmp_path):
    reply = json.loads(shared("faults/laya_reply.json").read_text())
    answers = under_temperature(2, reply, tmp_path)
    team = answers["team"]
    top = team["probabilities"]["billing"]
    assert top < team["abstention_threshold"]
    assert (team["abstention"], team["low_confidence"], team["answer_confidence"]) == ("abstained", True, top)
    assert team["x_jev_confidence"] == pytest.approx((3 * top - 1) / 2)
    assert [answers["refund"][field] for field in ("noul", "confidence")] == pytest.approx([2 / 3, 2 / 3])

    sharpened = under_temperature(0.25, reply | {"answers": answers}, tmp_path)["team"]
    assert (sharpened["abstention"], "low_confidence" in sharpened) == ("passed", False)


def test_one_checkpoints_promise_does_not_serve_another(tmp_path):
    def from_checkpoint(row, name):
        return row | {"response": row["response"] | {"routing": {"model": name}}}

    def treatment(calibration, checkpoint):
        (row,) = calibrant.apply([from_checkpoint(rows[0], checkpoint)], calibration, coverage=0.9)
        return row["response"]["x_calibrant"]["answers"]["q"]

    rows = World().rows(seeded(), 200)
    english = calibrant.fit([from_checkpoint(row, "english") for row in rows])
    assert treatment(english, "english")["group"] == "q:en"
    with pytest.warns(calibrant.Notice):
        assert treatment(english, "multilingual")["note"] == "unseen_model"

    released = json.loads(calibrant.fit(rows).content)
    released["calibrant"]["format"] = 1
    (tmp_path / "released.json").write_text(json.dumps(released))
    assert treatment(tmp_path / "released.json", "english")["group"] == "q:en"

"""Warnings where an average hides harm, and figures for whole decisions."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest

import calibrant
from tests.support import service as processes
from tests.support.life import FRAUD, USUAL, WORSE
from tests.support.upstream import labels_for, replaying
from tests.support.worlds import seeded, write_rows

SECOND = replace(USUAL, instructions="And which else?")


def warned_by_fit(rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        calibration = calibrant.fit(rows)
    return calibration, [str(each.message) for each in caught]


def with_two_questions(seed, count):
    def joined(one, other):
        answers = one["response"]["answers"] | other["response"]["answers"]
        both = {field: one[field] | other[field] for field in ("questions", "targets")}
        return one | both | {"response": one["response"] | {"answers": answers}}

    return list(map(joined, USUAL.rows(seeded(seed), count), SECOND.rows(seeded(seed + 1), count, name="r")))


def test_a_missed_option_is_named_with_its_remedy_by_both_commands(tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", FRAUD.rows(seeded(), 2000))
    fitting = processes.calibrant("fit", rows, "--out", tmp_path / "c.json")
    report = processes.calibrant("report", rows, "--calibration", tmp_path / "c.json").stdout
    remedy = (
        'whose truth is \'yes\' are automated as another option. If it matters, ask for "recall": {"q":{"yes":0.9}}'
    )
    assert remedy in fitting.stderr
    assert remedy in report
    assert "Recall of each question's rarest option" in fitting.stdout
    assert "If it matters, ask for" in calibrant.report(rows, tmp_path / "c.json").to_html()


def test_an_option_that_is_wrongly_automated_is_named():
    rows = USUAL.rows(seeded(), 2000)
    calibration = calibrant.fit(rows)
    for row in rows[::3]:
        if row["response"]["answers"]["q"]["choice"] == "o000":
            row["targets"]["q"]["label"] = "none of these"
    assert any("automated as 'o000' are wrong" in each for each in calibrant.report(rows, calibration).warnings)


def test_a_small_segment_or_language_that_is_well_under_the_level_is_named():
    _, said = warned_by_fit(USUAL.rows(seeded(), 1500) + replace(WORSE, segment="acme").rows(seeded(1), 120))
    assert any("in the segment 'acme'" in each and "Fit on 150 or more of its labels" in each for each in said)

    imported = json.loads(calibrant.fit(USUAL.rows(seeded(), 1000)).content)
    imported = {"temperatures": {"default": imported["temperatures"]["default"]}, "conformal": imported["conformal"]}
    imported["conformal"] = {"default": imported["conformal"]["default"]}
    rows = USUAL.rows(seeded(2), 1380) + WORSE.rows(seeded(3), 120, "de")
    (warning,) = calibrant.report(rows, calibrant.Calibration(json.dumps(imported).encode())).warnings
    assert warning.startswith("default, at coverage 0.9: in the language de, sets hold")


def test_traffic_that_is_alike_gets_no_warning():
    for seed in range(5):
        rows = [row | {"segment": str(at % 40)} for at, row in enumerate(USUAL.rows(seeded(seed), 2000))]
        assert warned_by_fit(rows)[1] == []


def test_whole_decisions_agree_with_a_count_of_the_answers():
    calibration = calibrant.fit(with_two_questions(0, 1000))
    rows = with_two_questions(2, 1000)
    applied = calibrant.apply(rows, calibration, max_error=0.1)
    in_full = [row for row in applied if all(each["automate"] for each in row["response"]["answers"].values())]
    has_error = [
        any(answer["choice"] != row["targets"][name]["label"] for name, answer in row["response"]["answers"].items())
        for row in in_full
    ]
    report = calibrant.report(rows + USUAL.rows(seeded(9), 50), calibration)
    (found,) = (each for each in report.whole_decisions if each.level == 0.1)
    assert (found.n, found.share, found.any_error) == pytest.approx((1000, len(in_full) / 1000, np.mean(has_error)))
    assert found.any_error > 0.1
    assert "Whole decisions" in report.to_html()


def test_the_log_gives_them_as_served_from_what_people_saw(serve):
    service = serve(audit_rate=0.4)
    service.upload(calibrant.fit(with_two_questions(0, 1000)).content)
    rows = with_two_questions(2, 600)
    replies = service.decide_all(replaying(row, reference=row["id"], max_error=0.1) for row in rows)
    spared = [all(answer["automate"] for answer in reply["answers"].values()) for reply in replies]
    service.label(labels_for(row for row, is_spared in zip(rows, spared, strict=True) if not is_spared), "")
    as_served = service.get("/admin/report").json()["whole_decisions"][0]
    assert (as_served["level"], as_served["share"]) == (None, pytest.approx(np.mean(spared) / 0.6, abs=0.15))
    assert "as served" in service.cli("report").stdout

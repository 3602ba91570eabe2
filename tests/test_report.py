"""The report's figures, on worked cases and recorded answers."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.collect import collect
from calibrant.reports.html import as_html
from calibrant.reports.report import ReportOptions, report
from calibrant.wire.labelled import CONTESTED, LabelledAnswer, Truth, Vote
from calibrant.wire.served import Served
from tests.support.service import calibrant
from tests.support.shared import shared
from tests.support.worlds import World, fitted, seeded, write_rows

NOUL = World("noul", 2).traffic()


def nouls(stated, happened, **more):
    return [
        LabelledAnswer(str(at), str(at), "q", NOUL, [1 - yes, yes], int(yes > 0.5), Truth(int(truth), **more))
        for at, (yes, truth) in enumerate(zip(stated, happened, strict=True))
    ]


def overall(answers, calibrator=None, **options):
    calibrator = calibrator or Calibrator()
    return report(collect(answers), lambda _: calibrator, ReportOptions(**options)).overall


def test_worked_cases():
    assert overall(nouls([0.9, 0.2, 0.6], [1, 0, 0])).binary_brier == pytest.approx(0.137, abs=5e-4)
    never = overall(nouls([0] * 281, [1] * 59 + [0] * 222))
    assert (never.binary_brier, never.brier) == pytest.approx((0.210, 0.420), abs=5e-4)
    assert (never.yardsticks.uniform, never.yardsticks.base_rate) == pytest.approx((0.5, 2 * 59 * 222 / 281**2))
    assert (never.distinct_probabilities, never.share_between, never.reliability[0].proved) == (1, 0, 59 / 281)
    (band,) = overall(nouls([0.6] * 30, [1] * 15 + [0] * 15)).reliability
    assert (band.low, band.n, band.expected, band.observed) == (0.6, 30, pytest.approx(18), 15)
    assert band.interval == pytest.approx((0.332, 0.668), abs=1e-3)


GOLDEN = (
    "jev-sst5-score",
    "jev-dices-choice",
    "jev-offensive-noul",
    "jev-massive20-multilingual",
    "minilm-xsid",
    "minilm-banking77",
)


@pytest.mark.parametrize("name", GOLDEN)
def test_jevoss_metrics_on_recorded_answers(name):
    found = json.loads(calibrant("report", shared(f"data/{name}.jsonl.gz"), "--json").stdout)["overall"]
    golden = json.loads(shared("golden/metrics.json").read_text())[name]
    assert found["coverage@5%"] <= golden.pop("coverage@5%") + 1e-9
    # JevOss lets rounding tell 1 - 0.03 from 0.97.
    assert found["auroc"] == pytest.approx(golden.pop("auroc"), abs=5e-4)
    assert {key: found[key] for key in golden} == pytest.approx(golden, abs=1e-6)
    if name == "jev-dices-choice":
        assert (found["accuracy"], found["tvd"]) == pytest.approx((0.8086, 0.2460), abs=5e-5)


def test_no_threshold_cuts_inside_a_tie():
    tied = overall(nouls([0.9] * 40, [1] * 30 + [0] * 10))
    assert (tied.coverage_at_5, len(tied.automation)) == (0, 1)
    answers = World().answers(seeded(), 500)
    confidence = [round(max(each.raw) / sum(each.raw), 11) for each in answers]
    assert overall(answers).auroc == pytest.approx(
        roc_auc_score([each.top == each.truth.gold for each in answers], confidence)
    )


def test_intervals_resample_items():
    def width(answers):
        low, high = overall(answers).intervals["accuracy"]
        return high - low

    copied = World().answers(seeded(), 200, copies=9)
    assert width(copied) == pytest.approx(3 * width([each._replace(item=each.decision) for each in copied]), rel=0.3)


def test_every_interval_counts_items_and_ece_ignores_sorting():
    once, calibration = World().answers(seeded(), 100), fitted(World(signal=6).answers(seeded(1), 900))
    single, copied = (overall(each, calibration) for each in (once, once * 20))
    for pick in (lambda each: each.sets[1], lambda each: each.reliability[-1], lambda each: each.max_error[-1]):
        assert pick(copied).interval == pytest.approx(pick(single).interval, abs=0.01)
    assert overall(nouls([0.8] * 1000, [1] * 800 + [0] * 200)).ece < 0.06


def test_the_certainty_audit_finds_loss_that_expectation_misses():
    answers = nouls([1, 1, 0], [1, 0, 0], loss=10) + nouls([0.6, 0.7], [0, 1])
    audit = overall(answers).certainty
    assert (audit.high_band_loss_share, audit.low_band_loss_share, audit.high_band_share) == pytest.approx(
        (10 / 11, 0, 0.6)
    )
    assert (audit.exactly_0_or_1, audit.expected_loss, audit.realised_loss) == pytest.approx((3, 0.7, 11))
    assert audit.by_cap[-1].expected_loss == pytest.approx(3.7)
    assert np.all(np.diff([each.expected_loss for each in audit.by_temperature]) > 0)
    assert overall([]).certainty is None
    held_back = Served("q", automate=False)
    logged = [each._replace(served=held_back) for each in answers[:3]] + answers[3:]
    assert overall(logged).certainty.realised_loss == 1


def test_answer_keys_side_by_side():
    agreed, contested = (
        nouls([0.9] * 6, [1] * 6, votes={"a": Vote(1), "b": Vote(1)}),
        nouls([0.6] * 2, [CONTESTED] * 2, votes={"A": Vote(1), "b": Vote(0)}),
    )
    keys = overall(agreed + contested).answer_keys
    assert [(each.source, each.n, each.accuracy) for each in keys.sources] == [("a", 8, 1), ("b", 8, 0.75)]
    assert (keys.majority.n, keys.agreement, keys.agreed.confidence, keys.contested.confidence) == pytest.approx(
        (6, 0.75, 0.9, 0.6)
    )


def test_a_recall_threshold_is_chosen_on_one_half_and_tried_on_the_other():
    stated, happened = [0.9] * 40 + [0.3] * 60 + [0.1] * 100, [1] * 60 + [0] * 140
    every, most = (overall(nouls(stated, happened), recall=each).recall_rule for each in (1, 0.5))
    assert (every.threshold, every.n, every.recall, every.misses, most.threshold, most.precision) == (
        0.3,
        100,
        1,
        0,
        0.9,
        1,
    )
    assert every.precision == every.catches / (every.catches + every.false_alarms) < 0.8


def test_pooling_calibrations_is_said():
    calibrations = {0: Calibrator(), 4: fitted(World().answers(seeded(), 200))}
    answers = [each._replace(calibration=4 * (at % 2)) for at, each in enumerate(World().answers(seeded(1), 100))]
    found = report(collect(answers), calibrations.get, ReportOptions())
    assert (found.overall.mixed_calibrations, found.overall.calibrations, found.overall.sets[0].n) == (
        True,
        [None, 4],
        50,
    )
    assert "pooled across them" in as_html("standalone.html", framed=False, subject="", report=found)
    assert [each.share for each in found.overall.promises if each.promise == "coverage"] == [1] * 4


def test_the_terminal_and_the_page_show_raw_beside_calibrated_and_keep_text_as_text(tmp_path):
    name = "<b>[red]q\x1b[2J"
    write_rows(tmp_path / "rows.jsonl", World().rows(seeded(), 300, name=name) + World("noul", 2).rows(seeded(1), 200))
    printed = calibrant("fit", "rows.jsonl", "--out", "c.json", cwd=tmp_path).stdout
    printed += calibrant("report", "rows.jsonl", "--calibration", "c.json", "--details", cwd=tmp_path).stdout
    assert all(each in printed for each in ("<b>[red]q\\x1b[2J", "Calibrated reliability", "Binary Brier", "Certainty"))
    assert "\x1b" not in printed
    calibrant("report", "rows.jsonl", "--calibration", "c.json", "--html", "out.html", cwd=tmp_path)
    page = (tmp_path / "out.html").read_text()
    assert all(each in page for each in ("&lt;b&gt;[red]", "<svg", "Calibrated", "By true option"))
    assert not any(each in page for each in ("<b>[red]", "<script", "http:", "https:"))

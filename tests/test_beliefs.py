"""A fit serves what it believes, covers each of two options, and says how good it is and could be."""

from dataclasses import replace

import numpy as np
import pytest

import calibrant
from calibrant.calibration.merging import merged
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.promises import coverage
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.stats.debiasing import debiased_ece
from calibrant.stats.metrics import ece, ece_bins
from tests.support.guarantees import WORLDS
from tests.support.shared import shared_rows
from tests.support.upstream import replaying
from tests.support.worlds import World, fitted, population, seeded

LEANING = World(width=6, signal=6, noise=1.5, lean=3)
# One answer in sixteen is truly yes, and the model does not know that.
RARE = World("noul", 2, signal=1.2, tilt=2.6)


def served(world, calibrator, count=20_000):
    random = seeded(99)
    route = calibrator.route(world.traffic())
    raw, true, gold = world.draw(random, count)
    return route, raw, *population(world, random, route, raw, true, gold)


def test_a_changed_top_option_shows_in_the_reply_the_log_and_the_report(serve, tmp_path):
    calibration = calibrant.fit(LEANING.rows(seeded(), 1500), out=tmp_path / "c.json")
    rows = LEANING.rows(seeded(1), 300)
    service = serve(calibration=tmp_path / "c.json")
    changed = 0
    for row, reply in zip(rows, service.decide_all(map(replaying, rows)), strict=True):
        own = row["response"]["answers"]["q"]["choice"]
        is_changed = reply["answers"]["q"]["choice"] != own
        assert reply["x_calibrant"]["answers"]["q"].get("upstream_choice") == (own if is_changed else None)
        if is_changed:
            changed += 1
            logged = service.get(f"/admin/decisions/{reply['x_calibrant']['decision_id']}").json()
            assert logged["answers"]["q"]["upstream_choice"] == own
    report = calibrant.report(rows, calibration).overall
    assert report.top_changed == pytest.approx(changed / 300)
    assert report.accuracy > report.raw.accuracy + 0.03


def test_keep_top_keeps_a_choices_top_option_and_never_clamps_a_noul():
    _, raw, calibrated, _ = served(LEANING, fitted(LEANING.answers(seeded(), 1500), allow_reorder=False))
    assert np.array_equal(calibrated.probabilities.argmax(axis=1), raw.argmax(axis=1))
    _, raw, calibrated, true = served(RARE, fitted(RARE.answers(seeded(), 3000), allow_reorder=False))
    said_yes = raw[:, 1] > 0.5
    assert calibrated.probabilities[said_yes, 1].mean() == pytest.approx(true[said_yes, 1].mean(), abs=0.03)
    assert true[said_yes, 1].mean() < 0.2


@pytest.mark.parametrize("labels", [60, 400])
def test_a_fit_is_no_less_accurate_than_the_model(labels):
    gains = []
    for seed in range(24):
        world = replace(WORLDS[seed % len(WORLDS)], lean=0)
        _, raw, calibrated, true = served(world, fitted(world.answers(seeded(seed), labels)), 5000)
        rows = np.arange(len(raw))
        gains.append((true[rows, calibrated.top] - true[rows, raw.argmax(axis=1)]).mean())
    assert np.mean(gains) > -0.003


def test_sets_cover_each_of_two_options_and_would_not_on_average(monkeypatch):
    def covered():
        """For each option, over several fits."""
        found = []
        for seed in range(10):
            route, _, calibrated, true = served(RARE, fitted(RARE.answers(seeded(seed), 2000)))
            sets = route.decide(calibrated, Ask(Coverage, 0.9)).sets
            found.append((sets * true).sum(axis=0) / true.sum(axis=0))
        return np.mean(found, axis=0)

    assert covered().min() > 0.885
    monkeypatch.setattr(coverage, "_ITEMS_FOR_OPTION", 10**9)
    assert covered().min() < 0.7


def test_unlabelled_answers_order_the_zeros():
    rows = shared_rows("large/bank-strong")[::3]
    rows = [rows[at] for at in seeded().permutation(len(rows))]
    unlabelled = [{key: value for key, value in row.items() if key != "targets"} for row in rows[150:1650]]

    def set_size(extra):
        applied = calibrant.apply(rows[-1500:], calibrant.fit(rows[:150] + extra, no_text=True), coverage=0.95)
        return np.mean([len(row["response"]["answers"]["intent"]["set"]) for row in applied])

    with pytest.warns(calibrant.Notice, match="1,500 rows set no threshold"):
        assert set_size(unlabelled) < 0.9 * set_size([])


def test_translations_keep_their_coverage():
    world = World(width=20, signal=9, noise=1.5, rounded=False)
    covered = []
    for seed in range(60):
        calibrator = fitted(world.answers(seeded(seed), 50, copies=3, jitter=0.7))
        raw, true, _ = world.draw(seeded(99), 5000, jitter=0.7)
        route = calibrator.route(world.traffic())
        sets = route.decide(route.calibrate(raw, raw.argmax(axis=1), 0), Ask(Coverage, 0.95)).sets
        covered.append((sets * true).sum(axis=1).mean())
    assert 0.95 - 2 * np.std(covered) / np.sqrt(60) < np.mean(covered) < 0.97


@pytest.mark.parametrize("gap", [0, 0.03, 0.12])
def test_the_debiased_ece_is_near_the_truth_and_its_interval_holds(gap):
    usual, debiased, holds = [], [], []
    for seed in range(200):
        random = seeded(seed)
        confidence, ones = random.uniform(0.5, 1, 200), np.ones(200)
        right = 1.0 * (random.random(200) < confidence - gap)
        found = debiased_ece(confidence, right, ece_bins(confidence, ones), np.arange(200), ones)
        usual.append(ece(confidence, right, ones))
        debiased.append(found.value)
        holds.append(found.low <= gap <= found.high)
    assert np.mean(holds) >= 0.95
    assert abs(np.mean(debiased) - gap) < min(0.03, np.mean(usual) - gap)


def test_the_forecasts_range_holds_the_later_result():
    world = World(width=4, signal=6, noise=1)
    held, widths = [], []
    for seed in range(15):
        answers = world.answers(seeded(seed), 2400)
        for prospect in fit(collect(answers[:300])).groups[0].forecast[0.1]:
            route, _, calibrated, _ = served(world, fitted(answers[: 300 * prospect.multiple]), 5000)
            automated = route.decide(calibrated, Ask(ErrorBound, 0.1)).automate.mean()
            held.append(prospect.low <= automated <= prospect.high)
            widths.append(prospect.high - prospect.low)
    assert np.mean(held) >= 0.8
    assert np.mean(widths) < 0.4


def test_a_hard_question_earns_its_own_trust_buckets_and_keeps_them_in_a_merge():
    easy, hard = World(signal=12, noise=0.3), World(signal=3, noise=3, sharpness=1, instructions="Hard?")
    file = fit(collect(easy.answers(seeded(), 3000) + hard.answers(seeded(1), 300, name="hard"))).file
    newer = merged(file, fit(collect(easy.answers(seeded(2), 1000))).file)
    for each in (file, newer):
        probe = each.calibrant.models[easy.model].probes[0]
        assert "high" not in probe.question_edges[hard.question.key]
    assert "high" in file.calibrant.models[easy.model].probes[0].question_edges[easy.question.key]

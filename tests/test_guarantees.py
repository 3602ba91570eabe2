"""The statistical promises, by seeded simulation. Each check is also shown to fail when its maths is broken."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

import calibrant
from calibrant.evidence.collect import collect
from calibrant.fitting import scaling
from calibrant.promises.coverage import Coverage
from calibrant.stats import beta, conformal, risk
from calibrant.stats.arrays import pick
from tests.support import worlds
from tests.support.guarantees import WORLDS, study
from tests.support.worlds import World, fitted, seeded


def covers(items, fits, rounded=False, **options):
    coverage = study(items, rounded, fits, **options).coverage[0.9]
    return np.mean(coverage) >= 0.9 - 2 * np.std(coverage) / np.sqrt(fits)


@pytest.mark.parametrize(
    ("items", "fits", "rounded"), [(20, 120, False), (20, 60, True), (150, 40, False), (150, 40, True)]
)
def test_mean_coverage_reaches_the_level(items, fits, rounded):
    assert covers(items, fits, rounded)


def test_it_fails_without_the_finite_sample_rank(monkeypatch):
    monkeypatch.setattr(conformal, "weight_to_cover", lambda levels, total, *_, **__: np.floor(levels * total))
    assert not covers(20, 120)


def test_it_fails_when_scores_are_not_held_out(monkeypatch):
    hard = {"worlds": [World(width=30, signal=3, noise=2, lean=3)]}
    assert covers(100, 25, **hard)
    monkeypatch.setattr(
        scaling.CrossFit, "held_out", lambda fit: ((block, fit.under_final(block)) for block in fit.evidence.blocks())
    )
    assert not covers(100, 25, **hard)


def test_copies_of_an_item_are_not_counted_as_more_evidence(monkeypatch):
    copied = {"copies": 8, "worlds": WORLDS[1:2]}
    assert covers(12, 100, **copied)
    thresholds = conformal.thresholds
    monkeypatch.setattr(
        conformal, "thresholds", lambda values, _, *rest: thresholds(values, np.arange(len(values)), *rest)
    )
    assert not covers(12, 100, **copied)


def test_the_error_bound_holds_and_fails_without_its_test(monkeypatch):
    def broken_share():
        _, broken, automated, _ = study(500, False, 40, worlds=WORLDS[:2])
        assert np.mean(automated[0.1]) > 0.1
        return np.mean(broken[0.1])

    assert broken_share() <= 0.05
    monkeypatch.setattr(beta, "share_below", lambda right, errors, kept: 1.0 * (right / (right + errors - 1) < kept))
    assert broken_share() > 0.2


@pytest.mark.parametrize("copies", [1, 5])
def test_a_rate_just_above_the_level_is_rarely_accepted(copies):
    def accepted(random):
        confidence, wrong, items = (
            np.repeat(each, copies) for each in (random.random(400), random.random(400) < 0.101, np.arange(400))
        )
        return risk.safe_cuts([risk.Ranking(confidence, wrong, items, np.ones(len(items)))], [0.1]) != [None]

    assert np.mean([accepted(seeded(seed)) for seed in range(1500)]) <= 0.05


def test_a_level_is_kept_only_if_both_sets_of_scores_support_it():
    world = World(width=6, signal=6, noise=1.5, lean=3)
    for seed in range(25):
        calibrator = fitted(world.answers(seeded(seed), 80 + seed, 3, 1.5))
        assert calibrator.groups["q"].promise(Coverage).threshold_for(0.95)


def test_it_fails_when_the_sets_that_are_served_are_wrong(monkeypatch):
    """The simulation measures the service's own sets, and no copy of them."""
    world = World(width=16, signal=2)
    request, response = {"questions": {"q": world.asked}}, world.rows(seeded(), 1)[0]["response"]
    calibration = calibrant.fit(world.rows(seeded(), 150))

    def served_set():
        return calibration.apply(request | {"lang": "en"}, response, coverage=0.99)["answers"]["q"]["set"]

    assert covers(150, 10, worlds=[world])
    assert len(served_set()) > 1
    sets = conformal.sets
    monkeypatch.setattr(conformal, "sets", lambda belief, ordered, top, _: sets(belief, ordered, top, 2.0))
    assert not covers(150, 10, worlds=[world])
    assert len(served_set()) == 1


def test_weights_undo_labels_that_favour_confident_answers(monkeypatch):
    def label_few_unsure(random, answers):
        """Every confident answer gets a label, and one in four of the others."""
        return [each for each in answers if max(each.raw) > 0.7 or random.random() < 0.25]

    skewed = {"worlds": [World(width=8, signal=4, noise=0.3, sharpness=1)], "label": label_few_unsure}
    assert not covers(600, 25, **skewed)

    def collect_with_weights(answers):
        evidence = collect(answers)
        return replace(evidence, weight=np.where(evidence.raw_on(evidence.top) > 0.7, 1.0, 4.0))

    monkeypatch.setattr(worlds, "collect", collect_with_weights)
    assert covers(600, 25, **skewed)


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.1, 0.2]))
def test_an_answer_of_weight_n_counts_as_n_copies(seed, level):
    random = seeded(seed)
    values, items, weights = random.random(150).round(2), random.integers(120, size=150), random.integers(1, 4, 150)
    wrong = random.random(150) < 0.3 * (1 - values)
    copies = [np.repeat(each, weights) for each in (values, wrong, items)]
    ones, cuts = np.ones(weights.sum()), np.array([0.2, 0.5, 0.8])
    weighted = conformal.thresholds(values, items, 1.0 * weights, [1 - level])
    assert weighted == conformal.thresholds(copies[0], copies[2], ones, [1 - level])
    p_values = risk.Ranking(values, wrong, items, 1.0 * weights).p_values(cuts, np.array([level]), least_risk=0)
    # Uneven weights count as far as their answers are likely to be wrong, so the effective sizes differ a little.
    of_copies = risk.Ranking(*copies, ones).p_values(cuts, np.array([level]), least_risk=0)
    assert np.log(p_values) == pytest.approx(np.log(of_copies), rel=0.5, abs=0.1)


class Given(ClassifierMixin, BaseEstimator):
    """Its input is its output."""

    classes_, fitted_ = np.arange(5), True

    def fit(self, *_):
        return self

    def predict_proba(self, rows):
        return rows

    def predict(self, rows):
        return rows.argmax(axis=1)

    def __sklearn_is_fitted__(self):
        return True


@pytest.mark.parametrize("count", [40, 99, 100, 1000])
def test_plain_thresholds_agree_with_mapie_to_one_rank(count):
    raw, _, gold = World(rounded=False).draw(seeded(count), count)
    scores, levels = pick(raw, gold), [0.55, 0.8, 0.9, 0.95]
    oracle = SplitConformalClassifier(Given(), confidence_level=levels, conformity_score="lac").conformalize(raw, gold)
    theirs = oracle.predict_set(raw)[1][np.arange(count), gold].sum(axis=0)
    ours = [
        (scores >= each).sum()
        for each in conformal.thresholds(scores, np.arange(count), np.ones(count), levels).values()
    ]
    assert np.abs(theirs - ours).max() <= 1


@given(st.integers(1, 3000), st.integers(50, 99))
def test_a_level_exists_exactly_when_the_sample_supports_it(count, percent):
    found = conformal.thresholds(np.arange(count) / count, np.arange(count), np.ones(count), [percent / 100])
    assert bool(found) == (count * (100 - percent) >= percent) == (count >= conformal.items_needed(percent / 100))
    assert conformal.rank(0.55, 99) == 55

"""Alarms: quiet on unchanged traffic, quick after a change, and shown to Prometheus."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from calibrant.calibration.baseline import summarise
from calibrant.calibration.lookup import read_calibrator
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.monitoring.checks import check
from calibrant.monitoring.observed import readings_of
from calibrant.monitoring.window import Window
from calibrant.stats import betting, shift
from tests.support import alarms
from tests.support.service import eventually
from tests.support.upstream import IMPORTED, REQUEST, RESPONSE, labels_for, replaying
from tests.support.worlds import World, seeded


def test_unchanged_streams_stay_quiet():
    assert not any(
        any(alarms.unchanged_stream_alarms(seed, answers=10_000, labelled=2000).values()) for seed in range(8)
    )


def test_reading_often_is_safe_and_a_plain_test_would_not_be(monkeypatch):
    def ever(streams=100):
        streams = [seeded(seed).random(3000) < 0.12 for seed in range(streams)]
        return np.mean([bool(alarms.first_failure(each, 0.1, 1, every=1000)) for each in streams])

    assert ever() <= 0.01
    monkeypatch.setattr(betting, "log_stake", lambda steps, horizon: 0 * steps)
    assert ever() > 0.1


def test_a_small_baseline_is_not_taken_for_the_truth(monkeypatch):
    def ever():
        draws = [seeded(seed).integers(8, size=2060) for seed in range(60)]
        return np.mean([shift.has_shifted(each[60:], 2000, np.bincount(each[:60], minlength=8), 1) for each in draws])

    assert ever() == 0
    has_shifted = shift.has_shifted
    monkeypatch.setattr(
        shift, "has_shifted", lambda codes, seen, counts, tests: has_shifted(codes, seen, 1000 * counts, tests)
    )
    assert ever() > 0.2


@given(*[st.integers(5, 400)] * 4)
def test_two_categories_give_fishers_exact_test(a, b, c, d):
    assert math.exp(shift.log_p_value(np.array([a, b]), np.array([c, d]))) == pytest.approx(
        fisher_exact([[a, b], [c, d]]).pvalue, rel=1e-5
    )


def test_a_fall_in_coverage_is_noticed_within_600_labels():
    assert np.median([alarms.labels_to_notice(seed, 1000, 1) for seed in range(30)]) <= 600


@pytest.mark.parametrize("fitted_on", [None, 400])
def test_german_under_an_english_tag_alarms_within_500_answers(fitted_on):
    english, german = alarms.xsid("en"), alarms.xsid("de")
    assert max(alarms.answers_to_notice(seed, english, german, fitted_on) for seed in range(10)) <= 500


def test_alarms_clear_when_traffic_returns_and_odd_traffic_gives_numbers():
    window = Window(baseline=summarise({"confidence": [1.0] * 300, "choice": ["a"] * 300}, 300))

    def after(confidence, option):
        window.observe(
            {"confidence": [confidence] * 500, "choice": [option] * 500}, range(window.seen, window.seen + 500)
        )
        return [each.value for each in window.readings("group", 2) if each.series.startswith("drift")]

    assert (after(1.0, "a"), after(0.5, "new"), after(1.0, "a")) == ([0] * 4, [1] * 4, [0] * 4)
    assert window.is_watchful
    assert ([after(1.0, "a") for _ in range(3)][-1], window.is_watchful) == ([0] * 4, False)


@pytest.mark.parametrize("knows_conversations", [True, False])
def test_a_conversation_counts_once(knows_conversations):
    def alarms_in_a_week(seed):
        random = seeded(seed)
        window = Window(baseline=summarise(alarms.signals(alarms.WORLD.draw(random, 2000)[0]), 2000))
        raw, _, _ = alarms.WORLD.draw(random, 1400, copies=6, jitter=0.1)
        items = np.arange(len(raw)) // (6 if knows_conversations else 1)
        for part in np.split(np.arange(len(raw)), 42):
            window.observe(alarms.signals(raw[part]), items[part].tolist())
            if any(each.value for each in window.readings("group", 6) if each.series == "drift_alarm"):
                return True
        return False

    weeks = sum(map(alarms_in_a_week, range(10)))
    assert weeks == 0 if knows_conversations else weeks >= 8


def test_miscalibration_alarms_even_when_its_signs_cancel():
    confidence = seeded().choice([0.5, 0.95], 1500)
    draws = seeded(1).random(1500)
    assert not betting.is_miscalibrated(confidence, 1.0 * (draws < confidence), 1)
    assert betting.is_miscalibrated(confidence, 1.0 * (draws < 0.725), 1)


def test_nouls_under_an_imported_key_add_no_series_and_no_coverage():
    choices, calibration = World().answers(seeded(), 200), read_calibrator(json.dumps(IMPORTED).encode())
    alone, mixed = (
        [reading for found in check(collect(each), calibration) for reading in readings_of(found, calibration)]
        for each in (choices, choices + World("noul", 2).answers(seeded(1), 200))
    )
    assert [each[:3] for each in mixed] == [each[:3] for each in alone]
    assert (mixed[0].series, mixed[0]) == ("observed_coverage", alone[0])


def test_an_imported_file_learns_its_baseline_and_keeps_it_over_a_restart(serve):
    service = serve()
    service.upload(IMPORTED)
    service.decide_all(REQUEST | {"reference": at} for at in range(1200))
    assert eventually(lambda: service.metric("drift_score", group="default", signal="choice")) < 0.2
    service.stop()
    service.start().decide_all(
        REQUEST | {"state": f"Ticket number {at} is here", "lang": "en", "x_reply": RESPONSE | {"model": "jev-2"}}
        for at in range(300)
    )
    eventually(lambda: service.metric("drift_score", group="all", signal="model") == pytest.approx(0.6))
    assert service.metric("drift_alarm") == service.metric("drift_alarm", signal="model") == 1
    service.upload(IMPORTED)
    eventually(lambda: service.metric("drift_alarm", signal="model") == 1)


def test_labels_reveal_a_broken_promise_in_every_gauge(serve):
    service, random = serve(audit_rate=0.3), seeded()
    service.upload(fit(collect(World(signal=6).answers(random, 1000))).file.to_bytes())
    rows = World(signal=6, noise=7).rows(random, 700)
    service.decide_all(replaying(row, reference=row["id"], coverage=0.9, max_error=0.1) for row in rows)
    eventually(lambda: service.metric("drift_score"))
    assert service.metric("observed_coverage") is None
    service.label(labels_for(rows), "")
    assert eventually(lambda: service.metric("observed_automated_error", level="0.1")) > 0.2
    signals = ("coverage", "automated_error", "ece")
    eventually(lambda: [service.metric("drift_alarm", signal=each) for each in signals] == [1, 1, 1])
    assert 0 < service.metric("high_band_loss_share", group="q:en") < 1
    assert "The promise is broken" in service.get("/ui").text

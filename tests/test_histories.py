"""Promises over a helpdesk's life, briefly. `benchmarks/helpdesk.py` runs the same histories in full."""

from dataclasses import replace

import numpy as np
import pytest

from calibrant.evidence import counting, designs
from calibrant.feedback import proposing
from calibrant.fitting import trust
from calibrant.stats import betting
from tests.support.life import COVERAGE, HOPELESS, SCENARIOS, WORSE, Life, Outcome, Scenario, echo, skipping, slow


@pytest.fixture(autouse=True)
def without_probes(monkeypatch):
    """No promise rests on them, and they take a third of a small fit."""
    monkeypatch.setattr(trust, "ITEMS_FOR_PROBE", 10**9)


def lives(scenario, count):
    return [Life(scenario, seed).run() for seed in range(count)]


def coverage(histories):
    return np.nanmean([history.mean_coverage() for history in histories])


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_promises_hold_however_labels_come(name):
    scenario = SCENARIOS[name]
    # A segment has fewer labels than a question, so its coverage varies more.
    histories = lives(replace(scenario, days=min(scenario.days, 60)), 6 if scenario.segments else 2)
    assert not any(history.bound_broken() or history.suspended for history in histories)
    assert coverage(histories) >= COVERAGE - 0.005
    assert not scenario.recall or np.mean([history.mean_recall() for history in histories]) >= scenario.recall
    assert any(history.automated[-1] > 0.3 for history in histories) == (scenario.world != HOPELESS)


@pytest.mark.parametrize(
    "scenario",
    [Scenario(label=slow, days=5), Scenario(label=skipping, audit_rates=(1.0,), days=5)],
    ids=["late", "skipped"],
)
def test_they_fail_if_missing_labels_are_ignored(monkeypatch, scenario):
    scenario = replace(scenario, world=WORSE)
    promised = [each for history in lives(scenario, 4) for each in history.coverage if each is not None]
    assert not promised or np.mean(promised) >= COVERAGE - 0.005
    monkeypatch.setattr(designs, "_complete", lambda gaps, *_, **__: np.ones(len(gaps.opens), np.bool_))
    monkeypatch.setattr(counting._Scales, "_share_out", lambda *_: None)
    assert coverage(lives(scenario, 4)) < COVERAGE - 0.01


def estimated_accuracy(life):
    evidence = counting.counted(life.evidence())
    return np.average(evidence.top == evidence.gold, weights=evidence.weight)


def test_weights_recover_the_truth_from_what_people_saw_and_echoes_add_nothing():
    life = Life(Scenario(label=echo, tickets_a_day=1000, audit_rates=(0.2,), days=7), seed=1)
    life.run()
    raw, true, _ = life.draw(life.scenario.world, 100_000)
    accuracy = true[np.arange(len(true)), raw[:, 0].argmax(axis=1)].mean()
    evidence = life.evidence()
    counted = counting.counted(evidence)
    assert estimated_accuracy(life) == pytest.approx(accuracy, abs=0.012)
    assert (counted.top == counted.gold).mean() < accuracy - 0.03
    assert counting.not_counted(evidence).keys() == {counting.Standing.UNCHECKED}


def test_a_nightly_job_would_find_a_lucky_bound_if_it_spent_the_whole_risk_each_time(monkeypatch):
    barely = Scenario(replace(HOPELESS, tilt=2.06), days=60, tickets_a_day=60, window_days=4)
    assert not any(history.bound_broken() for history in lives(barely, 4))
    monkeypatch.setattr(proposing, "risk_of_attempt", lambda _: 0.0499)
    assert sum(history.bound_broken() for history in lives(barely, 4)) >= 2


def test_a_worse_model_is_suspended_by_its_third_night_with_no_job_and_repaired_with_one():
    swap = Scenario(later=WORSE, change=4, last_job=3, days=8, tickets_a_day=500, audit_rates=(0.2,))
    for history in lives(swap, 3):
        assert history.automated[4] > 0.3 and history.coverage[4] < 0.85
        assert (history.automated[7], history.coverage[7]) == (0, None)
    repaired = lives(replace(swap, last_job=99, days=10), 3)
    assert not any(history.bound_broken(first_day=7) for history in repaired)
    assert np.mean([history.mean_coverage(first_day=7) for history in repaired]) > COVERAGE - 0.01


def test_corrections_alone_suspend_a_false_promise_and_never_a_true_one(monkeypatch):
    def corrections(ticket, random):
        return Outcome(ticket.gold, said="random") if ticket.was_wrong else None

    def suspended_after(world):
        life = Life(Scenario(days=5), seed=2)
        life.run()
        life.scenario = Scenario(world, label=corrections, last_job=0)
        for day in range(5, 12):
            life.serve(day)
            life.night(day)
        return life.is_suspended

    assert (suspended_after(Scenario().world), suspended_after(WORSE)) == (False, True)
    start_of_failure = betting.start_of_failure
    monkeypatch.setattr(
        betting, "start_of_failure", lambda failed, answers, *rest: start_of_failure(failed, answers.clip(max=1), *rest)
    )
    assert suspended_after(Scenario().world)


def counted_after(label, audit_rate):
    """A day of labels on a worse model, under a calibration that goes on automating."""
    life = Life(Scenario(days=5), seed=2)
    life.run()
    life.labelled, life._dispatchers = [], {}
    life._due.clear()
    life.scenario = Scenario(WORSE, label, tickets_a_day=3000, audit_rates=(audit_rate,))
    life.serve(5)
    life.labelled = life._due[6]
    raw, true, _ = life.draw(WORSE, 100_000)
    return life, true[np.arange(len(true)), raw[:, 0].argmax(axis=1)].mean()


def test_echoes_in_a_fair_sample_do_not_count():
    def sampled_echo(ticket, random):
        label = ticket.gold if ticket.reached_a_person else ticket.served[-1].top
        return Outcome(label, said="random") if random.random() < 0.4 else None

    life, accuracy = counted_after(sampled_echo, audit_rate=0.3)
    assert estimated_accuracy(life) == pytest.approx(accuracy, abs=0.05)
    evidence = life.evidence()
    assert (evidence.top == evidence.gold).mean() > accuracy + 0.08
    assert len(counting.counted(counted_after(sampled_echo, audit_rate=0)[0].evidence())) <= 5


def test_a_reviewer_who_skips_most_of_the_audit_is_not_believed():
    def picky(ticket, random):
        is_taken = ticket.audit and random.random() < (0.1 if ticket.was_wrong else 0.6)
        return Outcome(ticket.gold, said="audit") if is_taken else None

    life, _ = counted_after(picky, audit_rate=0.5)
    assert len(life.evidence()) > 500
    assert not counting.counted(life.evidence())

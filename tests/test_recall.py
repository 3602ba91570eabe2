"""`recall`, and levels by question. `benchmarks/recall.py` runs the same simulations in full."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrant
from calibrant.fitting import trust
from calibrant.promises.arrays import Calibrated
from calibrant.promises.error import ErrorBound
from calibrant.promises.recall import Recall
from calibrant.stats import betting, conformal
from tests.support import service as processes
from tests.support.life import FRAUD, Life, Scenario, slow
from tests.support.rare import COVERAGE, RECALLS, WORLDS, audited, summary, trial
from tests.support.service import eventually
from tests.support.upstream import REQUEST, labels_for, replaying
from tests.support.worlds import World, seeded, write_rows

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.Notice")
RECALL = {"q": {"yes": 0.9}}
BLIND = replace(FRAUD, noise=6)


@pytest.fixture(autouse=True)
def without_probes(monkeypatch):
    monkeypatch.setattr(trust, "ITEMS_FOR_PROBE", 10**9)


@pytest.fixture(scope="module")
def calibration():
    with pytest.warns(calibrant.Notice, match="truth is 'yes' are automated as another option.*\"recall\""):
        return calibrant.fit(FRAUD.rows(seeded(50), 4000))


def answers_to(rows, calibration, **asks):
    return [row["response"]["answers"]["q"] for row in calibrant.apply(rows, calibration, **asks)]


def is_missed(answer):
    return "yes" not in answer.get("set", ["yes"]) or (answer["automate"] and answer["noul"] < 0.5)


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_mean_recall_reaches_its_level_beside_the_other_promises(share):
    trials = [trial(seed, share, 40) for seed in range(32)]
    for level in RECALLS:
        found = summary(trials, level)
        assert found.recall >= level - 0.015
        assert (found.coverage >= COVERAGE, found.error <= 0.07) == (True, True)


def test_it_holds_on_audited_labels_and_fails_without_room_for_an_unseen_miss(monkeypatch):
    def recall():
        return summary([trial(seed, 0.05, 190, audited, WORLDS[1:2]) for seed in range(40)], 0.9).recall

    assert recall() >= 0.9
    monkeypatch.setattr(conformal, "heavy_weight", lambda _: 0.0)
    assert recall() < 0.9


def test_the_error_bound_would_break_if_it_ignored_what_recall_withholds(monkeypatch):
    # Some positives round to 0, so recall withholds every "no", and leaves the "yes" that is often wrong.
    coarse = World("noul", 2, signal=4, noise=1.2, sharpness=8)

    def broken():
        return summary([trial(seed, 0.05, 150, worlds=[coarse]) for seed in range(6)], 0.9).error

    assert broken() == 0
    monkeypatch.setattr(ErrorBound, "_cut_beside", lambda bound, level, _: bound.threshold_for(level))
    assert broken() > 0.5


@given(st.integers(0, 10**6), st.integers(2, 6), st.booleans(), st.floats(0, 1))
def test_a_plausible_option_is_in_the_set_and_withheld_and_a_scores_set_is_a_run(seed, width, is_score, threshold):
    belief = seeded(seed).dirichlet(np.ones(width), 20)
    top = belief.argmax(axis=1)
    option = seed % width
    ruling = Recall.rule(Calibrated(belief, belief, top, width * is_score), threshold, option)
    assert (ruling.sets[:, option] == (ruling.withhold | (top == option))).all()
    assert (ruling.withhold == ((belief[:, option] >= threshold) & (top != option))).all()
    assert (ruling.sets.sum(axis=1) == 1 + ruling.withhold * (abs(top - option) if is_score else 1)).all()


def test_an_error_bound_alone_misses_frauds_that_recall_keeps(calibration):
    rows = FRAUD.rows(seeded(1), 6000)
    frauds = [row for row in rows if row["targets"]["q"]["label"] == "yes"]
    assert np.mean(list(map(is_missed, answers_to(frauds, calibration, max_error=0.05)))) > 0.2
    assert np.mean(list(map(is_missed, answers_to(frauds, calibration, max_error=0.05, recall=RECALL)))) < 0.14
    answers = answers_to(rows, calibration, max_error=0.05, recall=RECALL)
    assert {(answer["max_error"], answer["recall"]["yes"]) for answer in answers} == {(0.05, 0.9)}
    assert np.mean([answer["automate"] for answer in answers]) > 0.6
    assert not any(answer["automate"] and answer["noul"] < 0.5 and "yes" in answer["set"] for answer in answers)
    kept = calibrant.report(rows, calibration).groups[0].promises
    assert next(each for each in kept if (each.option, each.level) == ("yes", 0.9)).failed < 0.14


@pytest.mark.parametrize(("world", "option"), [(World(), "o002"), (World("score"), "4")], ids=["choice", "score"])
def test_any_option_of_any_type_can_be_recalled_beside_others(world, option):
    other = world.question.options[0]
    rows = [row for row in world.rows(seeded(1), 3000) if row["targets"]["q"]["label"] == option]
    answers = answers_to(rows, calibrant.fit(world.rows(seeded(), 3000)), recall={"q": {option: 0.92, other: 0.5}})
    assert answers[0]["recall"] == {option: 0.95, other: 0.5}
    assert np.mean([option in answer["set"] for answer in answers]) == pytest.approx(0.95, abs=0.03)
    assert answers[0].keys().isdisjoint({"coverage", "automate"})


def test_recall_follows_the_options_that_the_answer_has():
    def abstaining(row):
        answer = row["response"]["answers"]["q"]
        answer["probabilities"]["unknown"] = answer["probabilities"].pop("o002")
        label = row["targets"]["q"]["label"].replace("o002", "unknown")
        return row | {"abstain": True, "questions": {"q": World(width=2).asked}, "targets": {"q": label}}

    rows = list(map(abstaining, World(width=3).rows(seeded(), 300)))
    calibration = calibrant.fit(rows)
    assert answers_to(rows, calibration, recall={"q": {"unknown": 0.9}})[0]["recall"] == {"unknown": 0.9}
    del rows[0]["response"]["answers"]["q"]["probabilities"]["unknown"]
    assert "unknown" in answers_to(rows[:1], calibration, recall={"q": {"unknown": 0.999}})[0]["set"]

    request = {"questions": {"q": {"type": "score", "criteria": {"1": "Low", "2": "Middle", "3": "High"}}}}
    by_position = {"answers": {"q": {"type": "score", "probabilities": {"0": 0.8, "1": 0.1, "2": 0.1}}}}
    reply = calibration.apply(request, by_position, recall={"q": {"1": 0.9}})
    assert (reply["answers"]["q"]["recall"], reply["answers"]["q"]["set"]) == ({"1": None}, ["0", "1"])
    assert "labels_needed" not in reply["x_calibrant"]["answers"]["q"]


def test_too_few_labels_fail_closed_and_say_how_many_are_needed():
    rows = FRAUD.rows(seeded(), 2000)
    frauds = [row for row in rows if row["targets"]["q"]["label"] == "yes"]
    others = [row for row in rows if row not in frauds][:500]
    row = min(others, key=lambda row: row["response"]["answers"]["q"]["noul"])

    def reply(count):
        return calibrant.fit(others + frauds[:count]).apply(row, row["response"], max_error=0.05, recall=RECALL)

    for count in (0, 8):
        answer, treatment = reply(count)["answers"]["q"], reply(count)["x_calibrant"]["answers"]["q"]
        assert (answer["set"], answer["recall"], answer["automate"]) == (["no", "yes"], {"yes": None}, False)
        assert (treatment["note"], treatment["labels_needed"]) == ("level_not_fitted", {"yes": 9})
    assert reply(9)["answers"]["q"]["recall"] == {"yes": 0.9}


def test_the_service_the_log_and_the_command_agree_and_nothing_is_forwarded(serve, upstream, calibration, tmp_path):
    service = serve(audit_rate=0)
    service.upload(calibration.content)
    calibration.save(tmp_path / "c.json")
    rows = FRAUD.rows(seeded(2), 30)
    replies = service.decide_all(replaying(row, max_error={"q": 0.05}, recall=RECALL) for row in rows)
    flags = "--max-error", '{"q": 0.05}', "--recall", json.dumps(RECALL)
    applied = processes.calibrant(
        "apply", tmp_path / "c.json", write_rows(tmp_path / "rows.jsonl", rows), *flags
    ).stdout
    assert [json.loads(line)["response"]["answers"] for line in applied.splitlines()] == [
        reply["answers"] for reply in replies
    ]
    assert json.loads(upstream.received[0].body).keys().isdisjoint({"max_error", "recall"})
    decision = replies[0]["x_calibrant"]["decision_id"]
    assert service.get(f"/admin/decisions/{decision}").json()["answers"]["q"]["served"] == replies[0]["answers"]["q"]
    assert "recall 90%" in service.get(f"/ui/decisions/{decision}").text
    assert "2 of its options" in service.get("/ui/calibrations/1").text


def test_a_misspelt_name_is_refused_by_the_library_too(calibration):
    rows = FRAUD.rows(seeded(), 2)
    with pytest.raises(calibrant.Invalid, match="recall names 'fraud', which is no question; use one of 'q'"):
        calibrant.apply(rows, calibration, recall={"fraud": {"yes": 0.9}})
    with pytest.raises(calibrant.Invalid, match=r"1: recall of 'Yes' in 'q': there is no such option"):
        calibrant.apply(rows, calibration, recall={"q": {"Yes": 0.9}})
    with pytest.raises(calibrant.Invalid, match="coverage names 'team'"):
        calibration.apply(rows[0], rows[0]["response"], coverage={"team": 0.9})


def test_each_question_gets_its_own_levels_and_bad_values_name_their_place(serve, upstream):
    service = serve()
    asks = {
        "coverage": {"team": 0.8, "urgency": None},
        "max_error": {"refund": 0.01},
        "recall": {"team": {"sales": 0.9}},
    }
    answers = service.decide(REQUEST | asks)["answers"]
    added = {name: answer.keys() & {"coverage", "max_error", "recall"} for name, answer in answers.items()}
    assert added == {"team": {"coverage", "recall"}, "urgency": set(), "refund": {"max_error"}}
    assert service.metric("unguaranteed_answers_total") == 2

    upstream.received.clear()
    for fields, place, words in (
        ({"max_error": 5}, ["max_error"], "such as 0.05 for 5%"),
        ({"coverage": 90}, ["coverage"], "such as 0.9 for 90%"),
        ({"max_error": {"team": "low"}}, ["max_error", "team"], "max_error in 'team' must be a number"),
        ({"coverage": {"tema": 0.9}}, ["coverage", "tema"], "use one of 'team', 'urgency', 'refund'"),
        ({"recall": 0.9}, ["recall"], 'as in {"fraud": {"yes": 0.9}}'),
        ({"recall": {"refund": 0.9}}, ["recall", "refund"], "recall in 'refund' must give a level by"),
        ({"recall": {"refund": {"yes": 1}}}, ["recall", "refund", "yes"], "recall of 'yes' in 'refund' must be"),
        ({"recall": {"urgency": {"Now": 0.9}}}, ["recall", "urgency", "Now"], "use one of '0', '1', '2'"),
        ({"segment": ["a"]}, ["segment"], "segment must be text or a whole number"),
        ({"question_ids": "x"}, ["question_ids"], "must map the names of questions to ids"),
        ({"question_ids": {"team": ""}}, ["question_ids", "team"], "the id of 'team'"),
        ({"question_ids": {"tema": "x"}}, ["question_ids", "tema"], "which is no question"),
    ):
        (problem,) = service.ask(REQUEST | fields).json()["detail"]
        assert (problem["loc"], words in problem["msg"]) == (["body", *place], True), problem
    refused = service.ask(REQUEST, headers={"Calibrant-Coverge": "0.9"})
    assert (refused.status_code, "Calibrant-Coverage" in refused.text) == (422, True)
    assert upstream.received == []


def test_labels_measure_it_a_thin_audit_is_told_and_a_failure_suspends_that_option(serve, calibration):
    service = serve(audit_rate=0.4)
    service.upload(calibration.content)
    asks = {"max_error": 0.05, "recall": {"q": {"yes": 0.9, "no": 0.5}}}

    def work(rows):
        replies = service.decide_all(replaying(row, reference=row["id"], **asks) for row in rows)
        handled = [row for row, reply in zip(rows, replies, strict=True) if not reply["answers"]["q"]["automate"]]
        service.label(labels_for(handled), "")

    work(FRAUD.rows(seeded(3), 1200))
    assert eventually(lambda: service.metric("observed_recall", option="yes", level="0.9")) > 0.7
    assert [service.metric("audit_too_thin", option=option) for option in ("yes", "no")] == [1, 0]
    assert "The audit is too thin to check the recall of &#39;yes&#39; in q:en" in service.get("/ui").text
    assert "too thin to check the recall of 'yes'" in service.get("/admin/report").json()["warnings"][0]
    assert service.metric("suspended") == 0

    # Few enough that the error bound would never show it.
    surely_no = min(FRAUD.rows(seeded(), 50), key=lambda row: row["response"]["answers"]["q"]["noul"])
    disguised = [surely_no | {"id": f"d{at}", "targets": {"q": {"label": "yes"}}} for at in range(70)]
    later = FRAUD.rows(seeded(4), 1500) + disguised
    work([later[at] for at in seeded().permutation(len(later))])
    eventually(lambda: service.metric("drift_alarm", signal="recall"))
    (suspension,) = service.get("/admin/suspensions").json()["suspensions"]
    assert (suspension["promise"], "recall of 'yes'" in suspension["reason"]) == ("recall", True)
    reply = service.decide(replaying(surely_no, **asks))
    answer = reply["answers"]["q"]
    assert (answer["recall"], answer["set"], answer["automate"]) == ({"yes": None, "no": 0.5}, ["no", "yes"], False)
    assert reply["x_calibrant"]["answers"]["q"]["note"] == "suspended"


def test_recall_stops_with_the_first_promise_that_a_worse_model_breaks():
    scenario = Scenario(
        FRAUD, tickets_a_day=1500, recall=0.9, audit_rates=(0.2,), later=BLIND, change=3, last_job=2, days=7
    )
    history = Life(scenario, seed=0).run()
    assert history.recall[3] < 0.8
    assert (history.recall[-1], history.automated[-1]) == (None, 0)


def test_late_misses_give_no_false_promise_and_would_if_missing_labels_were_ignored(monkeypatch):
    def recalls():
        scenario = Scenario(FRAUD, slow, tickets_a_day=400, recall=0.9, days=7)
        days = [each for seed in (1, 12) for each in Life(scenario, seed).run().recall]
        return [each for each in days if each is not None]

    assert min(recalls()) > 0.85
    monkeypatch.setattr("calibrant.promises.recall._share_of_errors", lambda *_: 0.0)
    assert min(recalls()) < 0.6


def test_heavy_successes_raise_no_false_alarm_and_would_without_a_linear_bet():
    def alarms(heavy_answer):
        found = []
        for seed in range(30):
            random = seeded(seed)
            failed = random.random(5000) < 0.1
            weight = np.where(failed, 1.0, 20.0)
            seen = random.random(5000) < 1 / weight
            counts = (failed * weight)[seen], weight[seen], np.arange(seen.sum())
            found.append(betting.start_of_failure(*counts, 0.1, tests=1, heavy_answer=heavy_answer) is not None)
        return sum(found)

    assert (alarms(20.0), alarms(None) > 10) == (0, True)

"""The service on a live helpdesk: which outcomes count, suspension, and repair with nobody watching."""

import json
from dataclasses import replace

import numpy as np
import pytest

import calibrant
from calibrant.calibration.lookup import Calibrator
from calibrant.monitoring.readings import Reading, bound_series, observed_series
from calibrant.monitoring.status import by_group
from calibrant.promises.coverage import Coverage
from tests.support.life import USUAL, WORSE
from tests.support.service import eventually
from tests.support.upstream import labels_for, replaying
from tests.support.worlds import seeded

ASKS = {"coverage": 0.9, "max_error": 0.1}
OTHER = replace(USUAL, instructions="And which else?")


@pytest.fixture(scope="module")
def file():
    return calibrant.fit(USUAL.rows(seeded(50), 1500) + OTHER.rows(seeded(51), 1500, name="other")).content


def send(service, rows):
    return service.decide_all(replaying(row, reference=row["id"], **ASKS) for row in rows)


def handled(rows, replies, name="q"):
    return [row for row, reply in zip(rows, replies, strict=True) if not reply["answers"][name]["automate"]]


def work(service, rows, name="q"):
    """People handle what is not automated, and their outcomes are sent with nothing said."""
    return service.label(labels_for(handled(rows, send(service, rows), name)), "")


def automated(service, world=USUAL, name="q"):
    return np.mean([each["answers"][name]["automate"] for each in send(service, world.rows(seeded(99), 40, name=name))])


def is_right(row):
    return row["response"]["answers"]["q"]["choice"] == row["targets"]["q"]["label"]


def test_a_decision_drawn_for_audit_reaches_a_person(serve, file):
    service = serve(audit_rate=0.5)
    service.upload(file)
    replies = send(service, USUAL.rows(seeded(), 100))
    drawn = [reply for reply in replies if reply["x_calibrant"]["audit"]]
    held = [reply for reply in replies if reply["x_calibrant"]["answers"]["q"].get("note") == "held_for_audit"]
    assert not any(reply["answers"]["q"]["automate"] for reply in drawn)
    assert 10 < len(held) < len(drawn)
    assert all(reply in drawn and reply["answers"]["q"]["max_error"] == 0.1 for reply in held)
    automated_count = sum(reply["answers"]["q"]["automate"] for reply in replies)
    assert service.metric("automated_answers_total", group="q:en") == automated_count
    assert service.metric("unguaranteed_answers_total") == 0
    logged = service.get(f"/admin/decisions/{held[0]['x_calibrant']['decision_id']}").json()
    assert (logged["audit_rate"], logged["answers"]["q"]["served"]["automate"]) == (0.5, False)


def test_outcomes_count_once_complete_with_weights_that_outlast_pruning_and_export(serve, new_database, file, tmp_path):
    service = serve(database_url=new_database(), audit_rate=0.25)
    service.upload(file)
    rows = USUAL.rows(seeded(1), 1000)
    replies = send(service, rows)
    outcomes = handled(rows, replies)

    def counted(some, query=""):
        found = service.label(labels_for(some), query)["counted"]
        return found["answers"], {each["reason"]: each["answers"] for each in found["not_counted"]}

    quick = [row for row in outcomes if is_right(row)]
    # The first few dozen may by chance lack hardly any wrong answer, and so be complete.
    complete, others = counted(quick)
    assert (complete < len(quick) / 2, others) == (True, {"incomplete": len(quick) - complete})
    assert counted(quick, "?sampling=random")[0] == complete
    assert counted(outcomes) == (len(outcomes), {})
    assert counted(rows[:300], "?sampling=random")[1].keys() == {"unchecked"}
    assert "nobody need have checked them" in eventually(
        lambda: "of the latest" in (t := service.get("/ui").text) and t
    )

    service.cli("prune", "--older-than", "0s")
    overall = service.get("/admin/report").json()["overall"]
    accuracy = np.mean(list(map(is_right, rows)))
    assert (overall["n"], overall["accuracy"]) == (len(outcomes), pytest.approx(accuracy, abs=0.05))
    assert np.mean(list(map(is_right, outcomes))) < accuracy - 0.06
    (tmp_path / "rows.jsonl").write_text(service.cli("export").stdout)
    assert calibrant.report(tmp_path / "rows.jsonl").overall.accuracy == pytest.approx(overall["accuracy"], abs=0.01)


def test_pruning_cannot_make_a_few_labels_look_complete(serve):
    service = serve(audit_rate=0)
    rows = WORSE.rows(seeded(), 300)
    send(service, rows)
    service.label(labels_for(filter(is_right, rows)), "")
    service.cli("prune", "--older-than", "0s")
    assert service.get("/admin/report").json()["overall"]["n"] == 0
    assert "have no label yet" in service.recalibrate()["reason"]


def test_a_failing_promise_is_suspended_on_every_replica_until_it_is_repaired(serve, new_database, file, tmp_path):
    url = new_database()
    first = serve(database_url=url, data_dir=tmp_path / "data", audit_rate=0.6)
    second = serve(database_url=url, data_dir=tmp_path / "data")
    original = first.upload(file)
    work(first, USUAL.rows(seeded(2), 700))
    eventually(lambda: "The promise is holding" in first.get("/ui").text or "undecided" in first.get("/ui").text)
    assert first.metric("suspended") == 0

    work(first, WORSE.rows(seeded(3), 900))
    eventually(lambda: second.metric("suspended", group="q:en", promise="coverage"))
    rows = WORSE.rows(seeded(4), 300)
    replies = send(second, rows)
    answers = [reply["answers"]["q"] for reply in replies]
    assert {(each["automate"], each["coverage"], each["max_error"]) for each in answers} == {(False, None, None)}
    assert {reply["x_calibrant"]["answers"]["q"]["note"] for reply in replies} == {"suspended"}
    assert (
        np.mean([row["targets"]["q"]["label"] in each["set"] for row, each in zip(rows, answers, strict=True)]) > 0.85
    )
    assert automated(second, OTHER, "other") > 0.3
    assert "suspension 1 stops" in second.log
    assert "The promise is broken, and suspended" in second.get("/ui").text
    suspension = second.get("/admin/suspensions").json()["suspensions"][0]
    assert (suspension["origin"], suspension["group"]) == ("evidence", "q:en")
    assert second.call("DELETE", f"/admin/suspensions/{suspension['id']}").status_code == 403

    first.upload(file)
    assert (automated(first), first.metric("drift_alarm", signal="coverage")) == (0, 1)
    second.label(labels_for(rows), "")
    job = first.recalibrate(activate="if-better")
    assert (job["activated"], "are left out" in job["reason"]) == (True, True), job["reason"]
    eventually(lambda: first.metric("active_calibration") == job["calibration"])
    assert (first.metric("suspended"), send(first, rows[:1])[0]["answers"]["q"]["coverage"]) == (0, 0.9)
    kept, repaired = first.get("/admin/calibrations/active").json()["calibrant"]["groups"]
    assert (kept, repaired["name"]) == (json.loads(file)["calibrant"]["groups"][0], "q:en")

    first.post(f"/admin/calibrations/{original}/activate")
    assert automated(first) == 0


def test_late_labels_on_earlier_decisions_speak_and_their_correction_lifts_the_suspension(serve, file):
    service = serve()
    rows = USUAL.rows(seeded(5), 800)
    send(service, rows)
    service.upload(file)
    service.label([label | {"label": "o000"} for label in labels_for(rows)], "")
    eventually(lambda: service.metric("suspended"))
    service.label(labels_for(rows), "")
    eventually(lambda: service.metric("suspended") == 0)
    assert automated(service) > 0.3
    assert "no longer stops" in service.log


def test_an_operator_can_stop_automation_across_a_restart_an_outage_and_a_new_fit(serve, postgres, file):
    service = serve(database_url=postgres.new_database())
    service.upload(file)
    assert "'other:en'" in service.post("/admin/suspensions", json={"group": "team"}).json()["detail"][0]["msg"]
    made = service.post("/admin/suspensions", json={"group": "q:en"})
    assert (made.status_code, service.post("/admin/suspensions", json={"group": "q:en"}).json()) == (201, made.json())
    (reply,) = send(service, USUAL.rows(seeded(), 1))
    assert (reply["answers"]["q"]["coverage"], reply["answers"]["q"]["max_error"]) == (0.9, None)
    assert (automated(service), automated(service, OTHER, "other") > 0.3) == (0, True)

    service.stop()
    postgres.crash()
    try:
        assert automated(service.start()) == 0
    finally:
        postgres.start()
    eventually(lambda: service.metric("database_up"))
    renamed = calibrant.fit(USUAL.rows(seeded(6), 1500, name="renamed"))
    service.upload(renamed.content, "?merge=true")
    assert automated(service) == 0
    assert service.call("DELETE", f"/admin/suspensions/{made.json()['id']}").status_code == 204
    assert min(automated(service), automated(service, OTHER, "other")) > 0.3

    service.post("/admin/suspensions")
    assert automated(service) == automated(service, OTHER, "other") == 0
    assert "suspended by hand" in service.get("/ui").text


def test_merging_needs_two_fitted_files(serve, file):
    service = serve()
    imported = b'{"temperatures": {"default": 2}}'
    assert service.post("/admin/calibrations?merge=true", data=imported).status_code == 422
    service.upload(imported)
    assert "imported" in service.post("/admin/calibrations?merge=true", data=file).json()["detail"][0]["msg"]


def test_drift_raises_the_audit_rate_for_its_group_alone(serve, file):
    service = serve()
    service.upload(file)
    shifted = replace(USUAL, lean=6)
    send(service, shifted.rows(seeded(), 500))
    eventually(lambda: service.metric("raised_audit_rate", group="q:en") == 0.25)

    def rate_of(rows):
        decision = send(service, rows)[0]["x_calibrant"]["decision_id"]
        return service.get(f"/admin/decisions/{decision}").json()["audit_rate"]

    eventually(lambda: rate_of(shifted.rows(seeded(1), 1)) == 0.25)
    assert rate_of(OTHER.rows(seeded(1), 1, name="other")) == 0.05
    assert "the audit rate of q:en is now 0.25" in service.log


def test_it_recalibrates_unasked_and_a_few_labels_leave_the_promise_undecided(serve):
    service = serve(recalibrate="if-better")
    work(service, USUAL.rows(seeded(7), 400))
    eventually(lambda: service.metric("active_calibration"))
    rows = USUAL.rows(seeded(8), 30)
    service.decide_all(replaying(row, reference=row["id"], coverage=0.9) for row in rows)
    service.label(labels_for(rows), "")
    eventually(lambda: "The promise is undecided" in service.get("/ui").text)


def test_a_group_is_not_holding_while_one_of_its_promises_has_too_few_labels():
    figures = {
        observed_series(Coverage): 0.9,
        bound_series(Coverage, "fewest"): 0.09,
        bound_series(Coverage, "most"): 0.11,
    }
    readings = [Reading(series, "q:en", "0.9", value) for series, value in figures.items()]
    unmeasured = Reading("unmeasured", "q:en", "max_error", 1)
    verdicts = [by_group(each, Calibrator(), [])[0].verdict for each in (readings, [*readings, unmeasured])]
    assert verdicts == ["holding", "undecided"]


def test_a_small_group_that_covers_far_too_little_is_never_green(serve, file):
    service = serve()
    service.upload(file)
    rows = replace(USUAL, noise=30).rows(seeded(), 29)
    service.decide_all(replaying(row, reference=row["id"], coverage=0.9) for row in rows)
    service.label(labels_for(rows))
    assert eventually(lambda: service.metric("observed_coverage")) < 0.6
    assert 'class="card verdict bad"' in service.get("/ui").text

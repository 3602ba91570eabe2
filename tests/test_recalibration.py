"""From an empty service to a promise that holds, and every way that a job should refuse."""

import json
import re
from dataclasses import replace

import numpy as np
import psutil
import pytest

from calibrant.feedback.randomness import Stratum, Traits, objection
from calibrant.settings import Storage
from calibrant.stats.changepoints import last_rise, lasting_fall
from calibrant.store import calibrations, jobs
from calibrant.store.schema import open_database
from tests.support import helpdesk
from tests.support.service import calibrant, eventually
from tests.support.shared import shared_rows
from tests.support.upstream import IMPORTED, labels_for, replaying
from tests.support.worlds import World, seeded

WORLD = World(signal=4)


def send(service, rows, **asks):
    return service.decide_all(replaying(row, reference=row["id"], **asks) for row in rows)


def is_right(row):
    return row["response"]["answers"]["intent"]["choice"] == row["targets"]["intent"]["label"]


@pytest.fixture(scope="module")
def xsid():
    return [row for row in shared_rows("minilm-xsid") if row["lang"] in ("de", "tr")]


def made_up_tickets(_):
    """The question to follow, earlier rows and later rows."""
    return "team", helpdesk.tickets(1500, 5, ("de", "tr")), helpdesk.tickets(1200, 6, ("de", "tr"))


def recorded_tickets(request):
    first, later = [], []
    for row in request.getfixturevalue("xsid"):
        number = int(row["item"].split("-")[1])
        (first if number % 8 < 5 else later).append(row)
    return "intent", first, later


@pytest.mark.parametrize(
    ("new_database", "tickets"),
    [("sqlite", made_up_tickets), ("postgresql", recorded_tickets)],
    indirect=["new_database"],
)
def test_from_an_empty_service_to_covered_traffic(serve, new_database, tmp_path, request, tickets):
    name, first, later = tickets(request)
    service, random = serve(database_url=new_database()), seeded()
    send(service, first)
    assert "review queue" in service.recalibrate()["reason"]
    service.label(labels_for([row for row in first if random.random() < 0.6]))
    job = service.recalibrate(activate="if-better")
    assert (job["status"], job["activated"], job["comparison"]["interval"][0] > 0) == ("succeeded", True, True)
    eventually(lambda: service.metric("active_calibration") == job["calibration"])

    (tmp_path / "rows.jsonl").write_text(service.cli("export").stdout)
    calibrant("fit", "rows.jsonl", "--out", "c.json", cwd=tmp_path)
    files = json.loads((tmp_path / "c.json").read_text()), service.get("/admin/calibrations/active").json()
    by_hand, by_job = ([group["scaling"] for group in file["calibrant"]["groups"]] for file in files)
    assert by_hand == by_job

    replies = send(service, later, coverage=0.9)
    covered = [
        row["targets"][name]["label"] in reply["answers"][name]["set"]
        for row, reply in zip(later, replies, strict=True)
    ]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)

    service.label(labels_for(later))
    german = [each for each, row in zip(covered, later, strict=True) if row["lang"] == "de"]
    assert eventually(lambda: service.metric("observed_coverage", group=f"{name}:de", level="0.9")) == pytest.approx(
        np.mean(german)
    )
    assert 0 < service.metric("observed_ece", group=f"{name}:de") < 0.15
    assert not re.findall(r"calibrant_drift_alarm\{.* 1\.0", service.get("/metrics").text)
    assert re.search("The promise is (holding|undecided)", service.get("/ui").text)


def test_corrections_that_are_declared_random_are_declined(serve, xsid):
    service = serve()
    send(service, xsid)
    service.label(labels_for([row for row in xsid if not is_right(row)]))
    printed = service.cli("recalibrate", "--activate", "if-better", status=3).stdout
    assert "the unlabelled answers around them show otherwise" in printed
    assert service.get("/admin/calibrations").json()["calibrations"] == []


def test_labels_on_the_confident_answers_alone_cannot_flatter_a_promise(serve, xsid):
    service, random = serve(), seeded()
    send(service, xsid)
    confident = [
        row for row in xsid if row["response"]["answers"]["intent"]["confidence"] > 0.9 or random.random() < 0.1
    ]
    assert not service.label(labels_for(confident))["random"]
    job = service.recalibrate(activate="if-better")
    eventually(lambda: service.metric("active_calibration") == job.get("calibration", 0) or not job["activated"])
    sets = [reply["answers"]["intent"]["set"] for reply in send(service, xsid, coverage=0.9)]
    assert np.mean([row["targets"]["intent"]["label"] in each for row, each in zip(xsid, sets, strict=True)]) > 0.9


def test_fair_samples_are_rarely_declined_and_leaning_ones_usually():
    def declined(seed, lean):
        random, strata = seeded(seed), {}
        for name in "ab":
            raw, _, _ = World(width=16).draw(random, 800)
            chosen = random.random(800) < random.choice([0.1, 0.6]) * np.where(raw.max(axis=1) > 0.9, 1, lean)
            sides = [
                Traits(part.max(axis=1).tolist(), list(map(str, part.argmax(axis=1))), ["en"] * len(part))
                for part in (raw[chosen], raw[~chosen])
            ]
            strata[name] = Stratum(*sides, 1, 0)
        return any(objection(name, stratum, tests=2) for name, stratum in strata.items())

    assert np.mean([declined(seed, 1) for seed in range(500)]) <= 0.02
    assert np.mean([declined(seed, 0.3) for seed in range(50)]) > 0.8


def test_if_better_through_a_year_in_a_services_life(serve):
    service, random = serve(), seeded()

    def after(rows, labelled=True):
        send(service, rows, coverage=0.9)
        service.label(labels_for(rows if labelled else []))
        job = service.recalibrate(activate="if-better")
        if job["activated"]:
            eventually(lambda: service.metric("active_calibration") == job["calibration"])
        return job["status"], job["activated"], job["reason"]

    service.upload(IMPORTED)
    send(service, replace(WORLD, instructions="Never labelled?").rows(random, 30, name="other"), coverage=0.9)
    assert after(WORLD.rows(random, 400))[1:] == (False, "not better: other in en would lose sets; label more of it")
    service.post("/admin/calibrations/2/activate")
    status, activated, reason = after(WORLD.rows(random, 40))
    assert (status, activated, reason.startswith("not shown to be better")) == ("succeeded", False, True)

    moved = replace(WORLD, model="next")
    status, _, reason = after(moved.rows(random, 60), labelled=False)
    assert (status, "now answering (next)" in reason) == ("declined", True)
    assert after(moved.rows(random, 300))[:2] == ("succeeded", True)
    for world in (moved, WORLD):
        assert send(service, world.rows(random, 1), coverage=0.9)[0]["answers"]["q"]["coverage"] == 0.9


def test_after_answers_get_worse_it_fits_the_new_ones_and_drops_a_false_promise(serve):
    service, random, before, after = serve(), seeded(), World(signal=8), World(signal=8, noise=9)
    for world, count, remark in ((before, 1200, False), (after, 300, True)):
        send(service, rows := world.rows(random, count), coverage=0.9, max_error=0.1)
        service.label(labels_for(rows))
        job = service.recalibrate(activate="if-better")
        assert (job["activated"], "are left out" in job["reason"]) == (True, remark), job["reason"]
        eventually(lambda job=job: service.metric("active_calibration") == job["calibration"])
    rows = after.rows(random, 600)
    answers = [each["answers"]["q"] for each in send(service, rows, coverage=0.9, max_error=0.1)]
    assert (
        np.mean([row["targets"]["q"]["label"] in each["set"] for row, each in zip(rows, answers, strict=True)]) > 0.86
    )
    assert not any(each["automate"] for each in answers)


def test_a_level_that_traffic_asks_for_is_worth_activating(serve):
    service, random = serve(), seeded()
    for count in (60, 60):
        send(service, rows := WORLD.rows(random, count), coverage=0.99)
        service.label(labels_for(rows))
        assert service.recalibrate(activate="if-better")["activated"]


def test_a_steady_rate_is_rarely_taken_for_a_change():
    assert (
        np.mean(
            [
                last_rise(seeded(seed).random(3000) < (0.02, 0.1, 0.4)[seed % 3], np.ones(3000)) > 0
                for seed in range(900)
            ]
        )
        < 0.005
    )
    assert last_rise(seeded().random(3000) < np.repeat([0.1, 0.25], [2500, 500]), np.ones(3000)) == pytest.approx(
        2500, abs=60
    )


def test_a_start_of_automation_is_not_taken_for_a_change():
    def rise(seed):
        random = seeded(seed)
        is_sure = random.random(6000) < 0.6
        failed = random.random(6000) < np.where(is_sure, 0.03, 0.45)
        weight = np.where(is_sure & (np.arange(6000) > 1000), 20.0, 1.0)
        say = weight * np.where(np.arange(6000) > 1000, 0.08, 1)
        labelled = random.random(6000) < 1 / weight
        return last_rise(failed[labelled], say[labelled]), last_rise(failed[labelled], np.ones(labelled.sum()))

    with_weights, without = zip(*map(rise, range(200)), strict=True)
    assert (any(with_weights), all(without)) == (False, True)


def test_a_job_whose_process_dies_is_marked_failed(serve):
    service = serve()
    job = service.post("/admin/recalibrations").json()["id"]
    eventually(psutil.Process(service.process.pid).children)[0].kill()
    assert service.job(job)["status"] == "failed"
    assert service.post("/admin/recalibrations", json={"activate": "always"}).json()["detail"][0]["loc"] == [
        "body",
        "activate",
    ]


def test_a_silent_job_is_failed_and_a_late_one_overwrites_nothing(tmp_path, new_database):
    database = open_database(Storage(data_dir=tmp_path, database_url=new_database()), create=True)
    file = calibrations.check(json.dumps(IMPORTED).encode())
    silent, late = jobs.enqueue(database, "{}"), jobs.enqueue(database, "{}")
    assert (jobs.claim(database), jobs.claim(database)) == (silent, None)
    with database.connect() as connection:
        connection.exec_driver_sql("UPDATE jobs SET alive_at = 0")
    assert jobs.claim(database) == late
    candidate = jobs.Candidate(file, "", "null", "better", calibrations.active(database).id)
    by_hand = calibrations.add(database, file, activate=True)
    for job in (silent, late):
        jobs.finish(database, job, candidate)
    assert [(each.status, each.activated) for each in jobs.recent(database, 2)] == [
        ("succeeded", False),
        ("failed", False),
    ]
    assert calibrations.active(database).calibration_id == by_hand


def test_a_fall_in_confidence_is_dated_and_a_rhythm_is_none():
    def fall(seed, means):
        return lasting_fall(means + 20 * seeded(seed).standard_normal(len(means)), np.ones(len(means)))

    fallen = np.repeat([85.0, 78.0], [4000, 600])
    assert np.mean([abs(fall(seed, fallen) - 4000) <= 200 for seed in range(50)]) >= 0.9
    rhythm = 85 + 8 * np.sin(np.arange(6000) * 2 * np.pi / 1200)
    assert not any(
        fall(seed, means[: 2500 + 70 * seed]) for seed in range(50) for means in (rhythm, np.full(6000, 85.0))
    )


def test_a_few_doubtful_answers_at_the_very_end_are_no_fall():
    points = np.append(90 + 16 * seeded().standard_normal(5000), [20.0, 30.0])
    assert lasting_fall(points, np.ones(len(points))) == 0

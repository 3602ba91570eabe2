"""`recalibrate --reask`: a promise for another model, from the labels that the log already has."""

import json
from itertools import count
from threading import Event

import numpy as np
import pytest
import sqlalchemy as sa

import calibrant
from calibrant.settings import Storage
from calibrant.store.schema import open_database
from calibrant.store.tables import jobs
from tests.support.listed import listed_request
from tests.support.models import Models
from tests.support.service import eventually
from tests.support.shared import shared_rows
from tests.support.upstream import IMPORTED, labels_for
from tests.support.worlds import World, seeded

ROWS = World().rows(seeded(), 200)
PROMISES = {"coverage": 0.9, "max_error": 0.1}


def request_for(row, model, **fields):
    return {"model": model, "state": row["state"], "questions": row["questions"], "lang": "en"} | fields


def log_labelled(service, rows):
    service.decide_all(request_for(row, "old", reference=row["id"]) for row in rows)
    service.label(labels_for(rows))
    return service


def await_activation(service, job, row):
    """A worker follows within two seconds."""
    assert job["activated"], job
    eventually(lambda: service.decide(request_for(row, "old"))["x_calibrant"]["calibration"] == job["calibration"])


@pytest.fixture
def models(upstream):
    upstream.script = Models(old=ROWS, new=ROWS)
    return upstream.script


def test_a_weaker_model_has_a_true_promise_from_its_first_answer_and_the_old_one_keeps_its_own(serve, upstream):
    strong, weak = (shared_rows(f"large/bank-{name}")[:3000] for name in ("strong", "weak"))
    upstream.script = models = Models(old=strong, new=weak)
    service = log_labelled(serve(log_state=True, audit_rate=0), strong[:1000])
    await_activation(service, service.recalibrate(activate="if-better"), strong[0])
    later = strong[1000:]

    def answers(model, rows):
        return [
            each["answers"]["intent"]
            for each in service.decide_all(request_for(row, model, **PROMISES) for row in rows)
        ]

    def old_promises():
        return [(each["set"], each["automate"], each["coverage"]) for each in answers("old", later[:50])]

    before = old_promises()
    done = service.cli("recalibrate", "--reask", "new", "--json")
    await_activation(service, json.loads(done.stdout), strong[0])
    assert "making 1,000 calls to new" in done.stderr
    assert sum(models.calls_to("new")) == 1000
    assert old_promises() == before

    served = answers("new", later)
    truths = [row["targets"]["intent"]["label"] for row in later]
    assert {(each["coverage"], each["max_error"]) for each in served} == {(0.9, 0.1)}
    covered = np.mean([truth in each["set"] for each, truth in zip(served, truths, strict=True)])
    wrong = [each["choice"] != truth for each, truth in zip(served, truths, strict=True) if each["automate"]]
    # Two standard errors, of a fit on 1,000 and a test on 2,000.
    assert covered >= 0.9 - 0.024
    assert len(wrong) > 500
    assert np.mean(wrong) <= 0.1


def test_a_killed_job_starts_again_and_asks_for_nothing_twice(serve, upstream, models, new_database):
    service = log_labelled(serve(log_state=True, database_url=new_database()), ROWS)
    killed = Event()

    def stalling(exchange):
        if len(models.calls_to("new")) >= 80:
            stalled.append(json.loads(exchange.body)["state"])
            killed.wait(60)
        else:
            models(exchange)

    stalled = []
    upstream.script = stalling
    first = service.post("/admin/recalibrations", json={"reask": "new"}).json()["id"]
    eventually(lambda: len(stalled) == 8)
    assert "making 200 calls to new" in service.get(f"/admin/recalibrations/{first}").json()["reason"]
    service.kill()
    upstream.script = models
    killed.set()
    database = open_database(
        Storage(data_dir=service.data_dir, database_url=service.settings["database_url"]), create=False
    )
    with database.transaction("jobs") as connection:
        # As if its lease had run out.
        connection.execute(sa.update(jobs).values(alive_at=0))

    job = service.start().recalibrate(reask="new")
    assert (service.job(first)["status"], job["activated"]) == ("failed", True)
    assert models.calls_to("new") == [1] * (200 - len(stalled))
    assert "8 were refused, or under way" in job["reason"]


def test_it_waits_when_told_to_and_asks_in_the_shape_that_was_logged(serve, upstream, models):
    service = serve(log_state=True)
    service.decide_all(listed_request(request_for(row, "old", reference=row["id"])) for row in ROWS)
    service.label(labels_for(ROWS))
    calls = count()

    def busy_at_first(exchange):
        return exchange.reply(429, b"{}", {"retry-after-ms": "50"}) if next(calls) < 20 else models(exchange)

    upstream.script = busy_at_first
    job = service.recalibrate(reask="new")
    assert models.calls_to("new") == [1] * 200
    assert {each.path for each in upstream.received} == {"/v1/decisions"}
    await_activation(service, job, ROWS[0])
    reply = service.post("/v1/decisions", json=listed_request(request_for(ROWS[0], "new", coverage=0.9)))
    assert reply.json()["answers"][0]["coverage"] == 0.9


def test_audited_labels_keep_their_weights(serve, upstream):
    """The new model is sure and wrong on all that the old one automates, which people hardly see."""
    rows = World(signal=8).rows(seeded(), 2400)
    by_state = {row["state"]: row for row in rows}
    wrong = set()

    def new(request):
        answer = by_state[request["state"]]["response"]["answers"]["q"]
        shares = list(answer["probabilities"].values())
        if request["state"] in wrong:
            shares = np.roll(shares, 1).tolist()
        return {
            "answers": {
                "q": {"type": "choice", "probabilities": dict(zip(answer["probabilities"], shares, strict=True))}
            }
        }

    upstream.script = Models(old=rows, new=new)
    service = serve(log_state=True, audit_rate=0.2)
    service.upload(
        calibrant.fit([row | {"response": row["response"] | {"model": "old"}} for row in rows[:900]]).content
    )
    live = rows[900:]
    replies = service.decide_all(request_for(row, "old", reference=row["id"], max_error=0.05) for row in live)
    seen = [row for row, reply in zip(live, replies, strict=True) if not reply["answers"]["q"]["automate"]]
    service.label(labels_for(seen), query="")
    automatable = [
        row["state"]
        for row, reply in zip(live, replies, strict=True)
        if reply["answers"]["q"]["automate"] or reply["x_calibrant"]["answers"]["q"].get("note") == "held_for_audit"
    ]
    wrong.update(automatable)

    assert service.recalibrate(reask="new", allow_reorder=False)["activated"]
    groups = service.get("/admin/calibrations/active").json()["calibrant"]["groups"]
    (estimated,) = (group["held_out_accuracy"] for group in groups if group["model"] == "new")

    def accuracy(some):
        shares = [new(row)["answers"]["q"]["probabilities"] for row in some]
        return np.mean(
            [max(each, key=each.get) == row["targets"]["q"]["label"] for each, row in zip(shares, some, strict=True)]
        )

    assert estimated == pytest.approx(accuracy(live), abs=0.05)
    assert accuracy(seen) > accuracy(live) + 0.15


def test_it_declines_with_the_remedy_when_states_or_the_key_are_missing(serve, upstream, models):
    stateless = log_labelled(serve(), ROWS)
    assert "--log-state" in stateless.cli("recalibrate", "--reask", "new", status=3).stdout
    assert models.calls_to("new") == []

    service = log_labelled(serve(log_state=True), ROWS)
    upstream.script = lambda exchange: exchange.reply(401, b"{}")
    job = service.recalibrate(reask="new")
    assert (job["status"], "CALIBRANT_UPSTREAM_API_KEY" in job["reason"]) == ("declined", True)

    upstream.script = models
    assert "no such model" in service.recalibrate(reask="misspelt")["reason"]
    service.stop()
    assert "--upstream URL" in service.cli("recalibrate", "--reask", "new", status=3).stdout
    service.cli("recalibrate", "--reask", "new", "--upstream", upstream.url)
    assert models.calls_to("new") == [1] * 200


def test_its_promise_stops_when_the_traffic_that_it_rests_on_changes(serve, upstream):
    before = World(signal=5).rows(seeded(1), 400)
    after = World(signal=2, noise=5).rows(seeded(2), 300)
    upstream.script = Models(old=before + after, new=before + after)
    service = log_labelled(serve(log_state=True), before)
    service.recalibrate(activate="if-better")

    def note_for_new():
        return service.decide(request_for(after[0], "new", coverage=0.9))["x_calibrant"]["answers"]["q"].get("note")

    await_activation(service, service.recalibrate(reask="new"), before[0])
    assert note_for_new() is None
    log_labelled(service, after)
    eventually(lambda: note_for_new() == "suspended")
    assert len(service.decide(request_for(after[0], "new", coverage=0.9))["answers"]["q"]["set"]) == 5
    job = service.recalibrate(activate="if-better")
    await_activation(service, job, before[0])
    assert (note_for_new(), "needs another reask" in job["reason"]) == ("unseen_model", True)
    await_activation(service, service.recalibrate(reask="new"), before[0])
    assert note_for_new() is None


def test_it_replaces_a_first_small_fit_and_passes_over_images_and_tickets_that_fail(serve, upstream):
    rows = World().rows(seeded(3), 360)
    models = upstream.script = Models(old=rows, new=rows)
    service = log_labelled(serve(log_state=True), rows[1:300])
    service.decide(request_for(rows[0], "old", reference=rows[0]["id"], images=["AAAA"]))
    service.decide_all(request_for(row, "new", reference=row["id"]) for row in rows[300:])
    service.label(labels_for([rows[0], *rows[300:]]))
    assert service.recalibrate(activate="if-better")["activated"]

    def failing(exchange):
        state = json.loads(exchange.body)["state"]
        if state == rows[1]["state"]:
            return exchange.reply(500, b"{}", {"retry-after-ms": "1"})
        return (
            exchange.reply(200, b'{"model": "new", "answers": {}}') if state == rows[2]["state"] else models(exchange)
        )

    upstream.script = failing
    reason = service.recalibrate(reask="new")["reason"]
    assert all(
        each in reason for each in ("297 items in place of 60", "1 labelled decisions are left out", "2 were refused")
    )
    service.upload(IMPORTED)
    assert "recalibrate first" in service.recalibrate(reask="new")["reason"]

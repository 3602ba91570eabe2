"""The log on both databases: what it holds, and what it survives."""

import resource
import sqlite3
import time

import psutil
import pytest
from alembic import command
from alembic.script import ScriptDirectory

from calibrant.errors import Invalid
from calibrant.settings import Storage
from calibrant.store.decisions import EVERYTHING, Reader
from calibrant.store.records import Decision, Entry, new_id
from calibrant.store.schema import REVISION, alembic_config, migrate, open_database
from calibrant.store.spool import Spool
from calibrant.store.writer import Writer
from tests.support.load import Load, logged_ids
from tests.support.service import eventually
from tests.support.shared import need
from tests.support.upstream import IMPORTED, QUESTIONS, REQUEST, RESPONSE

AWKWARD = "nul \0, lone \ud83d, tab \t, back\\slash, 'quote\", %s ? \n \\N"


@pytest.fixture
def database(tmp_path, new_database):
    opened = open_database(Storage(data_dir=tmp_path, database_url=new_database()), create=True)
    yield opened
    opened.close()


def entry(model="m"):
    return Entry(Decision(new_id(time.time()), time.time(), model, "en", None, None, False, 0, 0, "[]", None), [])


def test_the_migrations_build_the_schema_and_a_newer_one_is_refused(database):
    with database.connect() as connection:
        command.check(config := alembic_config(connection))
        assert ScriptDirectory.from_config(config).get_current_head() == REVISION
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Invalid, match="upgrade Calibrant"):
        migrate(database)


@pytest.mark.parametrize("size", [9, 250])
def test_a_refused_record_does_not_take_its_batch_with_it(database, size):
    batch = [entry() for _ in range(size)]
    batch.insert(size - 3, bad := entry(model=None))
    assert Writer(database).store(batch) == [bad]
    assert len(list(Reader(database).scan(EVERYTHING))) == size


def test_a_spool_is_adopted_once_free_and_replays_only_once(database, tmp_path):
    storage, writer = Storage(data_dir=tmp_path), Writer(database)
    owner, other, entries = Spool(storage), Spool(storage), [entry(), entry(model=None), entry()]

    def replay(spool):
        spool.replay(lambda batch: writer.store(writer.missing(batch)), retry_refused=False)
        return len(list(Reader(database).scan(EVERYTHING)))

    assert owner.append(entries)
    writer.store(entries[:1])
    with next((tmp_path / "spool").iterdir()).open("ab") as segment:
        segment.write(b'[["cut short')
    assert (replay(other), replay(owner), replay(other)) == (1, 2, 2)
    (kept,) = (tmp_path / "spool").iterdir()
    assert (kept.suffix, entries[1].decision.id in kept.read_text()) == (".refused", True)


def test_a_decision_is_read_back_whole_and_pages_do_not_overlap(serve, new_database):
    service = serve(database_url=new_database(), log_state=True)
    service.upload(IMPORTED)
    served = service.decide_all([REQUEST | {"coverage": 0.9}] * 7)
    found, cursor = [], ""
    while cursor is not None:
        page = service.get("/admin/decisions", params={"limit": 3, "cursor": cursor}).json()
        found, cursor = found + page["decisions"], page["next_cursor"]
    assert [each["id"] for each in found] == sorted(
        (each["x_calibrant"]["decision_id"] for each in served), reverse=True
    )
    team = found[0]["answers"]["team"]
    assert (team["question"], team["served"]) == (QUESTIONS["team"], served[0]["answers"]["team"])
    assert team["raw"]["probabilities"] == RESPONSE["answers"]["team"]["probabilities"]
    assert [found[0][name] for name in ("model", "language", "calibration", "state")] == [
        "jev-1",
        "en",
        1,
        REQUEST["state"],
    ]

    question = {"type": "choice", "instructions": AWKWARD, "criteria": {AWKWARD: 10**30, "b": None}}
    reply = {"model": AWKWARD, "answers": {AWKWARD: {"type": "choice", "probabilities": {AWKWARD: 1, "b": 0}}}}
    request = {"state": AWKWARD, "questions": {AWKWARD: question}, "reference": AWKWARD, "x_reply": reply}
    decision = service.decide(request)["x_calibrant"]["decision_id"]
    label = {"reference": AWKWARD, "question": AWKWARD, "label": AWKWARD, "source": AWKWARD}
    assert service.label([label])["accepted"] == 1
    stored = service.get(f"/admin/decisions/{decision}").json()
    assert (stored["state"], stored["labels"][0]["label"]) == (AWKWARD, AWKWARD)
    assert service.get("/admin/report").json()["overall"]["accuracy"] == 1
    assert all(service.get(path).ok for path in ("/ui/decisions", f"/ui/decisions/{decision}", "/ui/report"))
    assert service.metric("log_decisions_total", outcome="refused") == 0


def test_every_id_that_a_caller_saw_survives_a_kill(serve, new_database):
    service = serve(database_url=new_database())
    with Load(service, callers=16) as load:
        load.more(400)
        service.kill()
    service.start()
    eventually(lambda: service.metric("spool_bytes") == 0)
    assert set(load.ids) <= set(logged_ids(service))


def test_a_locked_database_spools_then_a_full_spool_answers_with_no_id(serve):
    service = serve(max_spool_bytes=20_000)
    lock = sqlite3.connect(service.data_dir / "calibrant.db", isolation_level=None)
    lock.execute("BEGIN EXCLUSIVE")
    replies = [service.ask(REQUEST) for _ in range(30)]
    ids = [each.json()["x_calibrant"]["decision_id"] for each in replies]
    assert service.get("/readyz").ok
    assert (ids[0] is not None, ids[-1], "calibrant-decision-id" in replies[-1].headers) == (True, None, False)
    assert service.metric("log_decisions_total", outcome="lost") == ids.count(None)
    lock.close()
    eventually(lambda: service.metric("spool_bytes") == 0)
    assert logged_ids(service) == [each for each in ids if each]
    assert service.label([{"decision_id": ids[1], "question": "team", "label": "sales"}])["accepted"] == 1


def test_a_full_disk_stops_no_decision_and_loses_no_given_id(serve):
    service = serve()
    process = psutil.Process(service.process.pid)
    need(hasattr(process, "rlimit"), "Linux")
    ids = [service.decide(REQUEST)["x_calibrant"]["decision_id"]]
    for room in (4000, 0):
        process.rlimit(psutil.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        ids += [service.decide(REQUEST)["x_calibrant"]["decision_id"] for _ in range(12)]
        time.sleep(0.6)
    assert ids[1] is not None
    assert ids[-1] is None
    process.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    ids.append(service.decide(REQUEST)["x_calibrant"]["decision_id"])
    eventually(lambda: service.metric("spool_bytes") == 0)
    assert logged_ids(service) == [each for each in ids if each]

"""Erased means erased, or a failure that says why."""

import sqlite3
import time

import pytest
import sqlalchemy as sa

from calibrant.feedback import labels
from calibrant.settings import Storage
from calibrant.store import erasure, tables
from calibrant.store.records import Decision, Entry, new_id
from calibrant.store.schema import open_database
from calibrant.store.spool import Spool
from tests.support.service import eventually
from tests.support.upstream import IMPORTED, REQUEST


def database_of(service):
    storage = Storage(data_dir=service.data_dir, database_url=service.settings.get("database_url"))
    return open_database(storage, create=False)


def everything_in(service):
    with database_of(service).connect() as connection:
        rows = [row for table in tables.metadata.sorted_tables for row in connection.execute(sa.select(table))]
    return repr(list(map(tuple, rows)))


def spooled(reference, age):
    moment = time.time() - age
    return Entry(Decision(new_id(moment), moment, "m", "en", None, reference, False, 0, 9, "[]", '"private"'), [])


def test_it_fails_while_a_reader_keeps_the_text_in_the_journal(serve):
    service = serve(log_state=True)
    service.decide(REQUEST)
    service.decide(REQUEST | {"reference": "T-1", "state": "a private matter"})
    reader = sqlite3.connect(service.data_dir / "calibrant.db", isolation_level=None)
    reader.execute("BEGIN")
    reader.execute("SELECT count(*) FROM decisions").fetchall()
    assert "close that program" in service.cli("prune", "--reference", "T-1", status=1).stderr
    reader.close()
    service.cli("prune", "--reference", "T-1")
    assert not any(b"private" in path.read_bytes() for path in service.data_dir.glob("calibrant.db*"))


def test_a_tickets_own_wording_and_options_go_with_it(serve, new_database):
    service = serve(database_url=new_database())
    service.upload(IMPORTED)
    question = {"type": "choice", "instructions": "Who is private?", "criteria": {"Ada private": None, "nobody": None}}
    reply = {"model": "m", "answers": {"who": {"probabilities": {"Ada private": 0.9, "nobody": 0.1}}}}
    own = {"state": "", "questions": {"who": question}, "x_reply": reply}
    service.decide_all([own | {"reference": "T-1"}, REQUEST | {"reference": "T-2"}])
    eventually(lambda: '"choice":[' in (stored := everything_in(service)) and stored.count("Ada private") > 2)
    service.decide(REQUEST | {"reference": "T-1"})
    service.cli("prune", "--reference", "T-1")
    assert "private" not in everything_in(service)
    service.decide(own | {"reference": "T-3"})
    later = [("T-2", "refund", "no"), ("T-3", "who", "nobody")]
    assert (
        service.label([dict(zip(("reference", "question", "label"), each, strict=True)) for each in later])["accepted"]
        == 2
    )


def test_an_upload_that_was_under_way_leaves_no_label(serve, new_database, monkeypatch):
    service = serve(database_url=new_database())
    service.decide_all([REQUEST, REQUEST | {"reference": "T-1"}])
    database = database_of(service)
    store = labels.store_labels

    def erase_first(*arguments, **options):
        erasure.erase(database, Spool(Storage(data_dir=service.data_dir)), "T-1", dry_run=False)
        return store(*arguments, **options)

    monkeypatch.setattr(labels, "store_labels", erase_first)
    content = b"reference,question,label,source\nT-1,refund,no,private"
    assert labels.upload(database, content, sampling=None, dry_run=False).accepted == 0
    assert "private" not in everything_in(service)


def test_another_replicas_spool_does_not_bring_a_ticket_back(serve, postgres, tmp_path):
    url = postgres.new_database()
    first = serve(database_url=url)
    (tmp_path / "away").mkdir()
    assert Spool(Storage(data_dir=tmp_path / "away")).append(
        [spooled("T-1", 9), spooled("T-2", 9), spooled("T-1", -60)]
    )
    first.cli("prune", "--reference", "T-1")
    second = serve(database_url=url, data_dir=tmp_path / "away")
    eventually(lambda: second.metric("spool_bytes") == 0)
    assert postgres.run(url, "SELECT reference FROM decisions ORDER BY id") == [("T-2",), ("T-1",)]


@pytest.mark.parametrize(("reference", "status"), [("T-1", 1), ("T-2", 0)])
def test_it_fails_while_a_running_service_holds_the_ticket_in_its_spool(serve, reference, status):
    service = serve()
    in_use = Spool(Storage(data_dir=service.data_dir))
    assert in_use.append([spooled("T-1", 9)])
    done = service.cli("prune", "--reference", reference, status=status)
    assert ("calibrant_spool_bytes" in done.stderr) == bool(status)

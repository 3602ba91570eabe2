"""Replicas on one PostgreSQL, through outages."""

import os
import subprocess
import time

import pytest

from tests.support.load import Load, logged_ids
from tests.support.postgres import Postgres, tool
from tests.support.service import eventually
from tests.support.shared import program
from tests.support.upstream import IMPORTED, REQUEST

FREEZE_SECONDS = float(os.environ.get("FREEZE_SECONDS", "2"))


@pytest.fixture
def own_postgres():
    with Postgres() as server:
        yield server


def test_replicas_start_together_and_agree(serve, postgres):
    url = postgres.new_database().replace("postgresql:", "postgres:")
    first, second = (each.ready() for each in [serve(wait=False, database_url=url) for _ in range(2)])
    first.upload(IMPORTED)
    eventually(lambda: second.metric("active_calibration") == 1)
    for replica, language in ((first, "en"), (second, "de")):
        replica.decide_all(REQUEST | {"language": language, "reference": f"{language}{at}"} for at in range(750))

    def drift(replica):
        return replica.metric("drift_score", group="all", signal="language")

    eventually(lambda: drift(first) == drift(second) == 0.75)
    assert first.metric("drift_alarm", group="all", signal="language") == 1

    jobs = [each.post("/admin/recalibrations").json()["id"] for each in (first, second, first)]
    while states := postgres.run(url, "SELECT status FROM jobs WHERE status IN ('queued', 'running')"):
        assert states.count(("running",)) <= 1
        time.sleep(0.05)
    assert [second.job(each)["status"] for each in jobs] == ["declined"] * 3
    assert "db-secret" not in first.log + second.log


def test_a_crash_a_freeze_a_kill_and_a_rolling_restart_lose_nothing(serve, own_postgres):
    url = own_postgres.new_database()
    first, second = (each.ready() for each in [serve(wait=False, database_url=url, drain_seconds=2) for _ in range(2)])
    first.upload(IMPORTED)
    eventually(lambda: second.metric("active_calibration") == 1)
    with Load(first, second) as load:
        own_postgres.crash()
        load.more()
        assert not load.failures
        first.kill()
        first.start()
        killed_in_flight = load.more().failures.copy()
        assert first.decide(REQUEST)["x_calibrant"]["calibration"] == 1
        assert (first.get("/admin/decisions").status_code, second.get("/readyz").status_code) == (503, 200)
        own_postgres.start()
        eventually(lambda: first.metric("log_decisions_total", outcome="committed"))
        own_postgres.freeze()
        time.sleep(FREEZE_SECONDS)
        load.more()
        own_postgres.thaw()
        for replica in (first, second):
            replica.stop()
            replica.start()
            load.more()
    eventually(lambda: first.metric("spool_bytes") == second.metric("spool_bytes") == 0)
    logged = logged_ids(first)
    assert set(load.ids) <= set(logged)
    assert len(logged) <= len(load.ids) + 1 + killed_in_flight.total()
    assert load.failures == killed_in_flight
    assert set(killed_in_flight) <= {first.port}


def test_backup_and_restore(serve, postgres, new_database, tmp_path):
    url = new_database()
    service = serve(database_url=url)
    service.upload(IMPORTED)
    service.decide(REQUEST | {"reference": "T-1"})
    service.label([{"reference": "T-1", "question": "team", "label": "sales"}])
    (restored := tmp_path / "restored").mkdir()
    if url:
        target = postgres.new_database()
        subprocess.run([tool("pg_dump"), "--format=custom", f"--file={tmp_path}/dump", url], check=True)
        subprocess.run([tool("pg_restore"), "--no-owner", f"--dbname={target}", tmp_path / "dump"], check=True)
    else:
        target, statement = None, f"VACUUM INTO '{restored}/calibrant.db'"
        subprocess.run([program("sqlite3"), service.data_dir / "calibrant.db", statement], check=True)
    copy = serve(database_url=target, data_dir=restored)
    assert copy.get("/admin/decisions").json() == service.get("/admin/decisions").json()
    assert (copy.decide(REQUEST)["x_calibrant"]["calibration"], copy.upload(IMPORTED)) == (1, 2)
    assert target or (restored / "calibrant.db-wal").exists()

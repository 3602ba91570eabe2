"""PostgreSQL as it is run in production: with a standby, or behind PgBouncer."""

import shutil
import subprocess
import time
from contextlib import suppress

import psycopg
import pytest

from tests.support.load import Load, logged_ids
from tests.support.postgres import Postgres
from tests.support.service import eventually, free_port
from tests.support.shared import need
from tests.support.upstream import IMPORTED, REQUEST


def label_is_taken(service, decision):
    reply = service.post("/v1/labels", json=[{"decision_id": decision, "question": "refund", "label": "no"}])
    return reply.ok and reply.json()["accepted"]


def test_after_a_switchover_labels_and_replay_resume_and_nothing_is_lost(serve):
    with Postgres() as primary:
        url = primary.new_database()
        with Postgres(following=primary) as standby:
            service = serve(database_url=url.replace(f":{primary.port}", f":{primary.port},127.0.0.1:{standby.port}"))
            with Load(service) as load:
                # The old primary comes back at once as a standby, and only later is the other promoted.
                primary.demote(to_follow=standby)
                eventually(lambda: service.metric("database_up") == 0)
                spooled = load.more().ids[-1]
                standby.run(standby.url("postgres"), "SELECT pg_promote()")
                promoted_at = time.monotonic()
                eventually(lambda: label_is_taken(service, spooled))
                print(f"a spooled decision took a label {time.monotonic() - promoted_at:.1f} s after the promotion")
                load.more()
            eventually(lambda: service.metric("spool_bytes") == 0)
            assert (set(load.ids) - set(logged_ids(service)), load.failures) == (set(), {})
            assert service.metric("database_up") == 1


@pytest.fixture
def pooled(postgres):
    """The URL of a database behind PgBouncer, whose clients all share two sessions."""
    pgbouncer = need(shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer"), "pgbouncer")
    port = free_port()
    (postgres.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=tester\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    url = postgres.new_database().replace(f":{postgres.port}", f":{port}")

    def answers():
        with suppress(psycopg.OperationalError):
            return postgres.run(url, "SELECT 1")

    with subprocess.Popen([pgbouncer, "pgbouncer.ini"], stderr=subprocess.DEVNULL, **postgres.as_owner) as process:
        eventually(answers)
        yield url
        process.kill()


def test_behind_pgbouncer_all_works_and_no_setting_leaks(serve, postgres, pooled):
    service = serve(database_url=pooled)
    service.upload(IMPORTED)
    with Load(service, callers=2) as load:
        for at in range(25):
            decision = service.decide(REQUEST | {"reference": at})["x_calibrant"]["decision_id"]
            eventually(lambda: service.get(f"/admin/decisions/{decision}").status_code != 404)  # noqa: B023
            assert label_is_taken(service, decision)
            assert service.get("/admin/decisions").ok
            assert postgres.run(pooled, "SELECT current_setting('enable_seqscan')") == [("on",)]
    assert "deleted 1 " in service.cli("prune", "--reference", "3").stdout
    assert not load.failures
    assert "refused" not in service.log

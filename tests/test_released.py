"""What a release stored opens whole, and gives the answers that it gave. `tests/support/freeze.py` wrote it."""

import gzip
import json
import shutil
import subprocess

import pytest

from calibrant.calibration.lookup import read_calibrator
from tests.support.freeze import ASK_FLAGS, ASKS, READ_BACK, read_back
from tests.support.postgres import tool
from tests.support.service import calibrant, eventually
from tests.support.shared import ROOT, read_lines
from tests.support.upstream import replaying

RELEASED = ROOT / "tests/fixtures/0.1.0"


def stored(name):
    return gzip.decompress((RELEASED / name).read_bytes())


def assert_holds(found, released, place=""):
    """All that was released is there, and a later release may add fields. Processors round the last bits apart."""
    if isinstance(released, dict):
        assert released.keys() <= found.keys(), place
        for key, value in released.items():
            # The released interval was around ECE's biased estimate, and often missed the truth.
            if not f"{place}/{key}".endswith("/intervals/ece"):
                assert_holds(found[key], value, f"{place}/{key}")
    elif isinstance(released, list):
        assert len(found) == len(released), place
        for at, value in enumerate(released):
            assert_holds(found[at], value, f"{place}/{at}")
    elif isinstance(released, float):
        assert found == pytest.approx(released, rel=1e-9, abs=1e-12), place
    else:
        assert found == released, place


@pytest.mark.parametrize("name", ["fitted", "reordering", "imported"])
def test_a_released_file_gives_the_same_answers(serve, name):
    released = read_lines(RELEASED / f"{name}-answers.jsonl.gz")
    applied = calibrant("apply", f"{name}.json", "new-rows.jsonl.gz", *ASK_FLAGS, cwd=RELEASED).stdout
    assert_holds([json.loads(line) for line in applied.splitlines()], released)

    service = serve(calibration=RELEASED / f"{name}.json", audit_rate=0)
    replies = service.decide_all(replaying(row, **ASKS) for row in read_lines(RELEASED / "new-rows.jsonl.gz"))
    assert_holds([reply["answers"] for reply in replies], [row["response"]["answers"] for row in released])


def test_a_stored_group_keeps_the_digest_that_its_evidence_is_stored_under():
    assert read_calibrator((RELEASED / "fitted.json").read_bytes()).groups["team:en"].digest == "3dd50672a07258266186"


def test_the_same_rows_give_the_released_report():
    printed = calibrant("report", "new-rows.jsonl.gz", "--calibration", "fitted.json", "--json", cwd=RELEASED).stdout
    assert_holds(json.loads(printed), json.loads(stored("fitted-report.json.gz")))


def test_a_released_database_opens_whole(serve, new_database, tmp_path):
    url, data_dir = new_database(), tmp_path / "released"
    data_dir.mkdir()
    if url:
        restore = [tool("psql"), "--quiet", "--set", "ON_ERROR_STOP=1", url]
        subprocess.run(restore, input=stored("postgresql.sql.gz"), check=True, capture_output=True)
    else:
        (data_dir / "calibrant.db").write_bytes(stored("sqlite.db.gz"))
    service = serve(database_url=url, data_dir=data_dir)
    released = json.loads(stored(f"{'postgresql' if url else 'sqlite'}-contents.json.gz"))
    report = released["/admin/report"]
    for section in (report["overall"], *report["groups"]):
        for automated in section["max_error"]:
            # The released share counted the answers from before any calibration.
            del automated["share"]
    assert_holds(read_back(service), released)
    assert eventually(lambda: service.metric("observed_coverage"))
    assert service.get("/admin/calibrations/active").content == (RELEASED / "fitted.json").read_bytes()

    row = read_lines(RELEASED / "new-rows.jsonl.gz")[-1]
    assert service.decide(replaying(row, **ASKS))["answers"]["team"]["coverage"] == 0.9
    assert service.recalibrate(days=36_500)["status"] == "succeeded"


def test_a_released_spool_is_replayed_whole(serve, new_database, tmp_path):
    shutil.copytree(RELEASED / "spool", tmp_path / "released/spool")
    service = serve(database_url=new_database(), data_dir=tmp_path / "released")
    eventually(lambda: service.metric("spool_bytes") == 0)
    assert_holds(service.get(READ_BACK[0]).json(), json.loads(stored("spool-contents.json.gz")))

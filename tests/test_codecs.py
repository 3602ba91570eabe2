"""Replicas of two releases share what is stored: a reader skips what it does not know, and deletes none of it."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import calibrant
from calibrant.calibration.file import FORMAT
from calibrant.promises.kinds import every_topic
from calibrant.store import codecs
from calibrant.wire.served import Grant, Served
from tests.support.freeze import ASKS
from tests.support.load import logged_ids
from tests.support.service import eventually
from tests.support.shared import ROOT, read_lines
from tests.support.upstream import IMPORTED, REQUEST

RELEASED = ROOT / "tests/fixtures/0.1.0"
# The positions that this release has added.
UNSET = [None] * 4
LATER = ["a field", {"from": "a later release"}]


def spooled_lines():
    return [json.loads(line) for path in sorted((RELEASED / "spool").iterdir()) for line in path.open()]


def spool_with(data_dir, content):
    (data_dir / "spool").mkdir(parents=True)
    (data_dir / "spool/0.v1.jsonl").write_bytes(content)


def test_a_later_releases_fields_are_skipped_in_the_spool_and_in_answers(serve, tmp_path):
    lines = []
    for decision, questions in spooled_lines():
        decision[9] = json.dumps([[*answer, *UNSET, *LATER] for answer in json.loads(decision[9])])
        lines.append([[*decision, *UNSET, None, *LATER], [question + LATER for question in questions], *LATER])
    spool_with(tmp_path / "later", "".join(json.dumps(line) + "\n" for line in lines).encode())
    shutil.copytree(RELEASED / "spool", tmp_path / "released/spool")
    later, released = (serve(data_dir=tmp_path / name) for name in ("later", "released"))
    eventually(lambda: later.metric("spool_bytes") == released.metric("spool_bytes") == 0)
    assert len(logged_ids(later)) == len(lines)
    assert later.get("/admin/decisions").json() == released.get("/admin/decisions").json()


def test_the_spool_keeps_a_whole_record_that_it_cannot_read_until_its_ticket_is_erased(serve, tmp_path):
    good, unknown_answers, unended, *_ = spooled_lines()
    unknown_answers[0][9] = '{"another": "layout"}'
    unreadable = [b'{"version": 2, "reference": "T-9"}\n', b"[[1, 2], []]\n", b"\xff damaged\n"]
    unreadable.append(json.dumps(unknown_answers).encode() + b"\n")
    content = b"".join([*unreadable, json.dumps(good).encode(), b"\n", json.dumps(unended).encode()])
    spool_with(tmp_path / "data", content)
    service = serve(data_dir=tmp_path / "data")
    assert eventually(lambda: service.metric("log_decisions_total", outcome="refused")) == len(unreadable)
    assert set(logged_ids(service)) == {good[0][0], unended[0][0]}

    def kept():
        return b"".join(path.read_bytes() for path in (tmp_path / "data/spool").iterdir())

    assert kept() == b"".join(unreadable)
    assert "cannot be read" in service.log
    service.cli("prune", "--reference", "T-9")
    assert kept() == b"".join(unreadable[1:])


@pytest.mark.parametrize("name", [topic.key for topic in every_topic([1])])
@pytest.mark.parametrize("made", [True, False])
def test_every_kind_of_promise_is_logged(name, made):
    served = [Served("q", grants={name: Grant(0.25, made)})]
    assert codecs.StoredAnswers(codecs.encode_answers(served, with_layers=False)).decode({}) == served


def test_a_later_releases_fields_are_skipped_in_a_fitted_file():
    fitted = json.loads((RELEASED / "fitted.json").read_text())
    for part in (fitted["calibrant"], *fitted["calibrant"]["groups"], *fitted["calibrant"]["models"].values()):
        part["later"] = LATER
    rows = read_lines(RELEASED / "new-rows.jsonl.gz")
    later = calibrant.Calibration(json.dumps(fitted).encode())
    assert calibrant.apply(rows, later, **ASKS) == calibrant.apply(rows, RELEASED / "fitted.json", **ASKS)
    fitted["calibrant"]["format"] = FORMAT + 1
    with pytest.raises(calibrant.Invalid, match="upgrade Calibrant"):
        calibrant.Calibration(json.dumps(fitted).encode())


def test_a_later_releases_fields_are_skipped_in_a_job_and_in_the_monitors_readings(serve):
    service = serve()
    service.upload(IMPORTED)
    service.decide(REQUEST | {"reference": "T-1"})
    service.label([{"reference": "T-1", "question": next(iter(REQUEST["questions"])), "label": "none of these"}])
    readings = json.dumps([["observed_ece", "default", "", 0.25, "", *LATER], ["later_series", "default", "", 1]])
    request = json.dumps({"days": 2.0, "later": LATER})
    with closing(sqlite3.connect(service.data_dir / "calibrant.db", isolation_level=None)) as database:
        eventually(
            lambda: database.execute("UPDATE watches SET readings = ? WHERE key = 'newest labels'", [readings]).rowcount
        )
        columns = "created_at, status, request, alive_at, activated"
        database.execute(f"INSERT INTO jobs ({columns}) VALUES (0, 'queued', ?, 0, FALSE)", [request])
    assert eventually(lambda: service.metric("observed_ece")) == 0.25
    assert "in the last 2 days" in service.job(1)["reason"]
    assert service.get("/ui").ok

"""A stopped command, a wrong clock, a damaged spool and a full disk."""

import json
import subprocess
import time

import pytest

from calibrant.calibration.lookup import Calibrator
from calibrant.errors import Unavailable
from calibrant.monitoring import drift
from calibrant.settings import Storage
from calibrant.store import codecs, turns, watches
from calibrant.store.calibrations import NEVER_ACTIVATED
from calibrant.store.records import Decision, Entry, new_id
from calibrant.store.schema import open_database
from calibrant.store.writer import Writer
from tests.support.load import logged_ids
from tests.support.service import COMMAND, environment, eventually
from tests.support.shared import ROOT, need
from tests.support.upstream import IMPORTED, REQUEST

SPOOLED = [line for path in sorted((ROOT / "tests/fixtures/0.1.0/spool").iterdir()) for line in path.open("rb")]


def entry(moment, state=None):
    return Entry(Decision(new_id(moment), moment, "m", "en", None, None, False, 0, 0, "[]", state), [])


def test_a_writer_gives_up_on_a_stopped_one_and_says_so(tmp_path, monkeypatch):
    stopped, waiting = (open_database(Storage(data_dir=tmp_path), create=True) for _ in range(2))
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 0.2)
    with stopped.turn(), pytest.raises(Unavailable, match="resume or end it"):
        Writer(waiting).store([entry(time.time())])
    assert Writer(waiting).store([entry(time.time())]) == []


def test_drift_goes_on_once_a_clock_that_ran_ahead_is_put_right(tmp_path, new_database, monkeypatch):
    database = open_database(Storage(data_dir=tmp_path, database_url=new_database()), create=True)
    now = time.time()

    def seen_after_a_decision_at(moment):
        monkeypatch.setattr(time, "time", lambda: moment + 2)
        Writer(database).store([entry(moment)])
        drift.step(database, NEVER_ACTIVATED, Calibrator(), [], 0.05)
        return sum(period.decisions for period in watches.history(database, 0))

    assert [seen_after_a_decision_at(now + ahead) for ahead in (86_400, 0, 5)] == [1, 2, 3]


def test_a_lone_surrogate_in_an_option_does_not_stall_the_monitor(serve):
    service = serve()
    service.upload(IMPORTED)
    question = {"type": "choice", "criteria": {"\ud83d": None, "b": None}}
    reply = {"model": "m", "answers": {"q": {"probabilities": {"\ud83d": 0.9, "b": 0.1}}}}
    service.decide({"state": "", "questions": {"q": question}, "x_reply": reply})
    database = open_database(Storage(data_dir=service.data_dir), create=False)
    assert eventually(lambda: watches.history(database, 0))


def changed(*path, to):
    record = json.loads(SPOOLED[0])
    record[0][9] = json.loads(record[0][9])
    place = record
    for at in path[:-1]:
        place = place[at]
    place[path[-1]] = to
    record[0][9] = json.dumps(record[0][9])
    return json.dumps(record).encode() + b"\n"


@pytest.mark.parametrize(
    "line",
    [
        changed(0, 1, to="yesterday"),
        changed(0, 1, to=1e18),
        changed(0, 10, to="{not JSON"),
        changed(0, 9, 0, 0, to=7),
        changed(0, 9, 0, 1, to="0123456789abcdef"),
        changed(0, 9, 0, 2, to=[1.0]),
        changed(0, 9, 0, 3, to=99),
        changed(0, 9, 0, 4, to=["a"] * 6),
        changed(0, 9, 0, 8, to=[99]),
        changed(1, 0, 1, to="chojce"),
        changed(1, 0, 4, to="[{"),
    ],
    ids=range(11),
)
def test_a_record_that_would_break_the_logs_readers_is_not_replayed(line):
    assert codecs.decode_entry(changed(0, 2, to="another model"))
    assert codecs.decode_entry(line) is None


def test_a_damaged_spool_gives_up_every_whole_record_and_counts_the_rest(serve, tmp_path):
    first, joined, wiped, after, cut = SPOOLED[:5]
    (tmp_path / "data/spool").mkdir(parents=True)
    content = first.rstrip() + joined + wiped[:99] + bytes(len(wiped) - 99) + after + cut[:99]
    (tmp_path / "data/spool/0.v1.jsonl").write_bytes(content)
    service = serve(data_dir=tmp_path / "data")
    assert eventually(lambda: service.metric("log_decisions_total", outcome="lost")) == 1
    assert service.metric("log_decisions_total", outcome="refused") == 1
    assert set(logged_ids(service)) == {json.loads(line)[0][0] for line in (first, joined, after)}


def test_prune_works_on_a_full_disk(serve, tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    try:
        subprocess.run([*own_mounts, "mount", "-t", "tmpfs", "disk", tmp_path], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        need(None, "a mount namespace")
    service = serve(log_state=True, audit_rate=0)
    service.decide_all([REQUEST | {"state": "x" * 100_000}] * 200)
    service.stop()
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=48m disk disk && cp "$0"/calibrant.db* disk && ! cat /dev/zero >disk/all && "$@"'
    prune = [*COMMAND, "prune", "--older-than", "0s", "--data-dir", "disk"]
    command = [*own_mounts, "sh", "-c", script, service.data_dir, *prune]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert "deleted 200 decisions" in done.stdout, done.stderr

import json

from calibrant.settings import Storage
from calibrant.store.schema import open_database
from tests.support.service import calibrant
from tests.support.upstream import REQUEST


def references(service):
    return [json.loads(line)["item"] for line in service.cli("export").stdout.splitlines()]


def test_pruning_keeps_what_was_paid_for_unless_told(serve, new_database):
    service = serve(database_url=new_database(), audit_rate=1)
    for reference in ("labelled", "awaiting", "plain"):
        questions = {"refund": {"type": "noul", "instructions": reference}}
        service.decide(REQUEST | {"reference": reference, "questions": questions})
    service.label([{"reference": "labelled", "question": "refund", "label": "no"}])
    database = open_database(
        Storage(data_dir=service.data_dir, database_url=service.settings["database_url"]), create=False
    )

    def sql(statement):
        with database.connect() as connection:
            result = connection.exec_driver_sql(statement)
            return result.scalar() if result.returns_rows else None

    sql("UPDATE decisions SET audit = FALSE WHERE reference = 'plain'")
    assert "deleted 0 " in service.cli("prune", "--older-than", "1d").stdout
    sql("UPDATE questions SET last_seen = 0")
    assert "would delete 1 decisions; kept 2" in service.cli("prune", "--older-than", "0s", "--dry-run").stdout
    service.cli("prune", "--older-than", "2999-01-01")
    assert (references(service), sql("SELECT count(*) FROM questions")) == (["labelled", "awaiting"], 2)
    service.cli("prune", "--older-than", "0s", "--include-audit")
    assert references(service) == ["labelled"]
    service.cli("prune", "--older-than", "0s", "--include-labelled")
    assert [sql(f"SELECT count(*) FROM {table}") for table in ("decisions", "labels", "questions")] == [0, 0, 0]


def test_erasure_leaves_no_trace_in_the_files(serve):
    service = serve(log_state=True)
    for reference, state in (("T-1", "a private matter"), ("T-2", "another"), ("T-1", "a private matter again")):
        service.decide(REQUEST | {"reference": reference, "state": state})
    service.label([{"reference": "T-1", "question": "team", "label": "sales"}])
    assert "deleted 2 decisions" in service.cli("prune", "--reference", "T-1").stdout
    assert references(service) == ["T-2"]
    assert not any(b"private" in path.read_bytes() for path in service.data_dir.glob("calibrant.db*"))


def test_a_command_on_no_log_makes_none(tmp_path):
    assert "there is no log" in calibrant("export", cwd=tmp_path, status=1).stderr
    assert "--older-than" in calibrant("prune", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
    assert "at schema" in calibrant("migrate", cwd=tmp_path).stdout

"""`import calibrant`: what a notebook or a program does with no service."""

import asyncio
import copy
import json
import subprocess
import sys

import numpy as np
import pytest

import calibrant
from tests.support import helpdesk
from tests.support.manual import code_blocks
from tests.support.service import calibrant as command
from tests.support.tables import as_csv, tickets_table
from tests.support.upstream import replaying
from tests.support.worlds import write_rows

ROWS = helpdesk.tickets(300, seed=21)


@pytest.fixture(scope="module")
def calibration():
    return calibrant.fit(ROWS)


def test_the_manuals_notebook_runs_and_loads_no_server(tmp_path):
    columns = ("text", "label", "lang", "p_")
    table = [{key: each[key] for key in each if key.startswith(columns)} for each in tickets_table(4000, seed=22)]
    (tmp_path / "predictions.csv").write_text(as_csv(table))
    checks = """
import sys
assert report.overall.ece < report.overall.raw.ece / 2
assert abs(np.mean([label in members for label, members in zip(test["label"], answers["set"])]) - 0.9) < 0.04
assert answers["automate"].any() and set(answers["coverage"]) == {0.9}
assert calibrated["answers"]["team"]["coverage"] == 0.9
assert not {"sqlalchemy", "fastapi", "starlette", "uvicorn", "prometheus_client"} & sys.modules.keys()
"""
    script = "\n".join(["import numpy as np", *code_blocks("docs/library.md", "python"), checks])
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_importing_loads_nothing_and_serving_answers_loads_no_scipy(calibration, tmp_path):
    calibration.save(tmp_path / "c.json")
    script = f"""
import sys, calibrant
assert "numpy" not in sys.modules
row = {ROWS[0]!r}
assert calibrant.load("c.json").apply(row, row["response"], coverage=0.9)["answers"]["team"]["set"]
assert "scipy" not in sys.modules
assert all(getattr(calibrant, name).__doc__ for name in dir(calibrant)) and not hasattr(calibrant, "fitt")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_it_gives_what_the_commands_and_the_service_give(calibration, serve, tmp_path):
    untouched = copy.deepcopy(ROWS)
    rows = write_rows(tmp_path / "rows.jsonl", ROWS)
    command("fit", rows, "--out", tmp_path / "command.json")
    calibration.save(str(tmp_path / "library.json"))
    assert (tmp_path / "library.json").read_bytes() == (tmp_path / "command.json").read_bytes()

    loaded = calibrant.load(tmp_path / "library.json")
    asks = {"coverage": 0.9, "max_error": 0.2, "trust": True}
    printed = command("apply", tmp_path / "command.json", rows, "--coverage", 0.9, "--max-error", 0.2, "--trust")
    assert calibrant.apply(ROWS, loaded, **asks) == [json.loads(line) for line in printed.stdout.splitlines()]
    printed = command("report", rows, "--calibration", tmp_path / "command.json", "--json")
    assert json.loads(calibrant.report(ROWS, loaded).model_dump_json()) == json.loads(printed.stdout)

    service = serve(calibration=tmp_path / "library.json", audit_rate=0)
    for row in ROWS[:20]:
        served = service.decide(replaying(row, **asks))
        served["x_calibrant"] |= {"decision_id": None, "calibration": None}
        assert loaded.apply(row, row["response"], **asks) == served
        assert loaded.apply(row | asks | {"coverage": 0.5}, row["response"], coverage=0.9) == served
    assert untouched == ROWS


def test_numpys_numbers_are_numbers(calibration):
    row = copy.deepcopy(ROWS[0])
    expected = calibration.apply(row, row["response"], coverage=0.9)
    team = row["response"]["answers"]["team"]
    team["probabilities"] = {option: np.float64(share) for option, share in team["probabilities"].items()}
    assert calibration.apply(row, row["response"], coverage=np.float64(0.9)) == expected
    assert calibrant.fit([row, *ROWS[1:]]).content == calibration.content


@pytest.mark.parametrize("mark", [False, 0, 0.0, "false", "FALSE", " False ", "0", "no"])
@pytest.mark.parametrize("place", ["target", "row", "column"])
def test_a_label_marked_as_not_random_is_left_out_however_it_is_marked(mark, place):
    def marked(row):
        targets = {name: target | {"random": mark} for name, target in row["targets"].items()}
        return row | ({"targets": targets} if place == "target" else {"random": mark})

    given = tickets_table(60, seed=23) if place == "column" else ROWS[:60]
    rows = [each | {"random": mark} if place == "column" else marked(each) for each in given[:40]] + given[40:]
    known = {"questions": helpdesk.QUESTIONS, "model": helpdesk.MODEL}
    with pytest.warns(calibrant.Notice, match="marked as no random sample"):
        assert calibrant.fit(rows, **known).content == calibrant.fit(given[40:], **known).content
    assert calibrant.report(rows).overall.items == 20


def test_other_labels_are_used_only_when_asked_for(calibration, tmp_path):
    rows = [row | {"random": False} for row in ROWS]
    assert calibrant.fit(rows, any_labels=True).content == calibration.content
    write_rows(tmp_path / "rows.jsonl", rows)
    refused = command("fit", "rows.jsonl", "--out", "c.json", cwd=tmp_path, status=1).stderr
    assert refused.startswith("900 labels are left out, since they are marked as no random sample")
    assert "0 labelled items are too few" in refused


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fitted: fitted.apply(ROWS[0], ROWS[0]["response"], coverage=90), "coverage must be a number above 0"),
        (lambda fitted: fitted.apply(ROWS[0], fitted.apply(ROWS[0], ROWS[0]["response"])), "already calibrated"),
        (lambda fitted: fitted.apply(ROWS[0]["response"], ROWS[0]), "comes before the response"),
        (lambda fitted: calibrant.apply(fitted, ROWS), "the rows come first"),
        (lambda fitted: calibrant.fit(calibrant.apply(ROWS, fitted)), "row 1: the response holds `x_calibrant`"),
        (lambda _: calibrant.fit(ROWS[0]), "rows cannot be a dict"),
        (lambda _: calibrant.fit([ROWS[0], ROWS[1] | {"state": {1}}]), "row 2 is not JSON"),
        (lambda _: calibrant.fit(np.array(["a"])), "rows cannot be a ndarray"),
        (lambda _: calibrant.fit(ROWS, model=3), "model must be its name as text"),
        (lambda _: calibrant.fit([]), "0 labelled items are too few"),
        (lambda _: calibrant.fit(ROWS, decision_grade=16), "decision_grade must be a number above 0 and below 1"),
        (lambda _: calibrant.fit(ROWS, reask=True), "needs --upstream"),
        (lambda _: calibrant.fit(ROWS, out="no/such/folder.json"), "cannot write"),
        (lambda _: calibrant.report(ROWS, sampling="audit"), "sampling must be one of"),
        (lambda _: calibrant.report(ROWS, band=0.5), "band must be"),
        (lambda _: calibrant.report(ROWS, question="fraud"), "no labelled answer that matches"),
    ],
)
def test_it_has_the_commands_guards(calibration, call, cause):
    with pytest.raises(calibrant.Invalid, match=cause):
        call(calibration)


def test_a_misspelt_promise_is_not_ignored(calibration):
    with pytest.raises(TypeError, match="'max_eror'"):
        calibration.apply(ROWS[0], ROWS[0]["response"], max_eror=0.05)


def test_asking_works_inside_a_notebooks_event_loop(calibration, upstream, tmp_path):
    recorded = {row["state"]: row["response"] for row in ROWS}
    upstream.script = lambda asked: asked.reply(200, json.dumps(recorded[json.loads(asked.body)["state"]]).encode())
    rows = (row | {"response": None} if at % 10 == 0 else row for at, row in enumerate(ROWS))

    async def cell():
        return calibrant.fit(rows, upstream=upstream.url, out=tmp_path / "c.json")

    assert asyncio.run(cell()).content == calibration.content
    assert len((tmp_path / "rows.answers.jsonl").read_text().splitlines()) == len(upstream.received) == 30


def test_a_notebook_shows_the_report_apart_from_its_own_page(calibration, page):
    name = '"><b id="intruder">'
    rows = [json.loads(json.dumps(row).replace('"refund"', json.dumps(name))) for row in ROWS]
    page.set_content(f"<h1>Notebook</h1>{calibrant.report(rows, calibration)._repr_html_()}")
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name=f"{name} · de").click()
    assert frame.locator(":target > h2").inner_text() == f"{name} · de"
    assert (page.locator("h1").inner_text(), page.locator("#intruder").count()) == ("Notebook", 0)
    assert frame.locator("#intruder").count() == 0

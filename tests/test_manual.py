"""The manual and openapi.yaml say what the code does. `python -m tests.test_manual` rewrites openapi.yaml."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
import typer.main
import yaml

from calibrant.cli.main import app
from calibrant.settings import Settings
from calibrant.web.app import create_api
from calibrant.wire.served import Note
from tests.support.manual import PAGES, code_blocks
from tests.support.service import TOKEN, environment
from tests.support.shared import ROOT, program
from tests.support.tables import as_csv, tickets_table
from tests.support.upstream import IMPORTED, labels_for, replaying
from tests.support.worlds import World, seeded, write_rows

TEXT = "\n".join(page.read_text() for page in PAGES)


def description():
    return json.loads(json.dumps(create_api().openapi()))


def test_openapi_yaml_is_current():
    assert yaml.safe_load((ROOT / "openapi.yaml").read_text()) == description(), "run `make openapi`"


def test_every_setting_flag_route_note_metric_alert_and_package_is_in_the_manual(serve):
    commands = typer.main.get_command(app).commands
    names = [
        *(f"CALIBRANT_{name.upper()}" for name in Settings.model_fields),
        *(f"calibrant {name}" for name in commands),
        *(
            option.opts[0]
            for command in commands.values()
            for option in command.params
            if option.opts[0].startswith("--")
        ),
        *description()["paths"],
        *get_args(Note),
        *re.findall(r"^# TYPE (\w+)", serve().get("/metrics").text, re.MULTILINE),
        *re.findall(r"alert: (\w+)", (ROOT / "docker/prometheus/alerts.yml").read_text()),
        *(
            f"`{path.name}"
            for path in (ROOT / "app/calibrant").iterdir()
            if not path.name.startswith(("_", "py.typed"))
        ),
    ]
    assert [name for name in names if name not in TEXT] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], (path, anchor)


@pytest.mark.parametrize(
    "page",
    [f"docs/{name}.md" for name in ("first-promise", "api", "fitting", "labels", "promises", "reports", "trust")],
)
def test_the_examples_run(serve, tmp_path, page):
    """Blocks marked `bash` run as they stand; those marked `sh` need what only the reader has."""
    program("curl")
    service = serve(data_dir=tmp_path / "calibrant-data")
    rows = World().rows(seeded(), 200)
    service.decide_all(replaying(row, reference=row["id"]) for row in rows)
    service.label(labels_for(rows))
    for name in ("rows.jsonl", "test.jsonl"):
        write_rows(tmp_path / name, rows)
    (tmp_path / "calibration.json").write_text(json.dumps(IMPORTED))
    (tmp_path / "predictions.csv").write_text(as_csv(tickets_table(100, seed=1)))
    script = "\n".join(code_blocks(page, "bash")).replace("127.0.0.1:8080", f"127.0.0.1:{service.port}")
    variables = environment() | {"TOKEN": TOKEN, "KEY": "key"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    strict = 'curl() { command curl --fail-with-body --no-progress-meter "$@"; }\n'
    done = subprocess.run(
        ["bash", "-euc", strict + script], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert (bool(script), done.returncode) == (True, 0), done.stdout + done.stderr


if __name__ == "__main__":
    (ROOT / "openapi.yaml").write_text(yaml.safe_dump(description(), sort_keys=False, allow_unicode=True, width=120))

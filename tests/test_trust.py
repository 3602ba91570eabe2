"""Predicting each answer's error."""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from calibrant.errors import Invalid
from calibrant.evidence.collect import collect
from calibrant.fitting import trust
from calibrant.fitting.fit import fit
from calibrant.fitting.ratings import grade_from_ratings
from tests.support.service import calibrant
from tests.support.shared import need, shared_rows
from tests.support.upstream import labels_for, replaying
from tests.support.worlds import World, seeded, write_rows

WORLD = World(signal=2.5)
EMBEDDER = "Xenova/all-MiniLM-L6-v2"


def with_layers(random, items, copies=1, planted=0.0, width=24):
    """Each item has its own activations. One direction of layer 7 says whether its answer is wrong."""
    answers = WORLD.answers(random, items, copies)
    layers = {name: random.standard_normal((items, width)) for name in ("3", "7", "11")}
    layers["7"][:, 5] += planted * np.array([each.top != each.truth.gold for each in answers[::copies]])
    return [
        each._replace(layers={name: values[at // copies].tolist() for name, values in layers.items()})
        for at, each in enumerate(answers)
    ]


def richest(answers):
    return fit(collect(answers)).trust[WORLD.model][-1]


def test_the_probe_finds_a_planted_layer():
    trial = richest(with_layers(seeded(), 600, planted=2))
    assert (trial.features, trial.source, trial.used) == ("activations", "7", True)


@pytest.mark.parametrize(("items", "copies"), [(500, 1), (120, 6)])
def test_noise_and_repeated_rows_show_no_gain(items, copies):
    assert not any(richest(with_layers(seeded(seed), items, copies, width=80)).used for seed in range(5))


def test_repeated_rows_would_fool_folds_that_split_items(monkeypatch):
    monkeypatch.setattr(trust, "_units", lambda sample: np.arange(len(sample)))
    assert richest(with_layers(seeded(), 120, 6, width=80)).used


def test_a_bucket_that_no_answers_earn_stays_empty():
    (probe,) = fit(collect(World(signal=0.5).answers(seeded(), 600))).file.calibrant.models[WORLD.model].probes
    assert probe.edges == {}


def test_unseen_banking77(tmp_path):
    rows = shared_rows("minilm-banking77")
    write_rows(tmp_path / "a.jsonl", rows[::2])
    write_rows(tmp_path / "b.jsonl", rows[1::2])
    calibrant("fit", "a.jsonl", "--out", "c.json", cwd=tmp_path)
    figures = json.loads(calibrant("report", "b.jsonl", "--calibration", "c.json", "--json", cwd=tmp_path).stdout)[
        "overall"
    ]["trust"]
    high = figures["buckets"][0]
    assert figures["pearson"] >= 0.75
    assert (high["trust"], high["share"] >= 0.3, high["decision_grade"]) == (
        "high",
        True,
        pytest.approx(0.95, abs=0.02),
    )
    assert all(abs(each["predicted"] - each["observed"]) < 0.08 for each in figures["deciles"])


def test_an_upstreams_error_head_is_learnt_from_the_log_and_never_passed_on(serve):
    rows = WORLD.rows(seeded(), 400)
    for row in rows:
        answer = row["response"]["answers"]["q"]
        answer["x_activations"] = {"head": [float(answer["choice"] != row["targets"]["q"]["label"])]}
    private, service = serve(), serve(log_activations=True)
    private.decide(replaying(rows[0]))
    assert "x_activations" not in private.cli("export").stdout
    assert "x_activations" not in json.dumps(service.decide_all(replaying(row, reference=row["id"]) for row in rows))
    service.label(labels_for(rows))
    assert service.recalibrate(activate="if-better")["activated"]
    service.post("/admin/calibrations/1/activate")
    answer, predicted = rows[0]["response"]["answers"]["q"], []
    for layers in ({"head": [0]}, {"head": [1]}, {"head": [1, 2]}):
        answer["x_activations"] = layers
        predicted.append(service.decide(replaying(rows[0], trust=True))["answers"]["q"]["expected_error"])
    assert predicted[0] < predicted[2] < predicted[1]


def test_text_features_are_used_when_they_win(serve, tmp_path):
    need(find_spec("onnxruntime"), "the `text` extra")
    rows = WORLD.rows(seeded(), 300)
    for at, row in enumerate(rows):
        wrong = row["response"]["answers"]["q"]["choice"] != row["targets"]["q"]["label"]
        row["state"] = f"{'A riddle about law' if wrong else 'The weather is fine'}, number {at}".ljust(40, ".")
    write_rows(tmp_path / "rows.jsonl", rows)
    calibrant("fit", "rows.jsonl", "--out", "c.json", "--embedder", EMBEDDER, cwd=tmp_path)
    service = serve(calibration=tmp_path / "c.json", embedder=EMBEDDER)
    asked = [rows[0] | {"state": text.ljust(40, ".")} for text in ("The weather is fine", "A riddle about law")]
    served = [service.decide(replaying(row, trust=True))["answers"]["q"]["expected_error"] for row in asked]
    assert served[1] > served[0] + 0.2
    write_rows(tmp_path / "asked.jsonl", asked)
    applied = calibrant("apply", "c.json", "asked.jsonl", "--trust", "--embedder", EMBEDDER, cwd=tmp_path).stdout
    assert [json.loads(line)["response"]["answers"]["q"]["expected_error"] for line in applied.splitlines()] == served
    assert EMBEDDER in calibrant("apply", "c.json", "asked.jsonl", "--trust", cwd=tmp_path).stderr


def test_a_worker_loads_nothing_heavy():
    code = "import sys, calibrant.web.app; print(*{'onnxruntime', 'scipy', 'alembic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_the_decision_grade_is_chosen_by_f1():
    assert grade_from_ratings(b"TVD;Rating\n0,05;good\n0,1;bad\n0,125;Good\n0,2;good\n0,3;bad\n0,6;bad\n") == 0.2
    with pytest.raises(Invalid, match="row 2"):
        grade_from_ratings(b"tvd,rating\n0.1,fine\n")

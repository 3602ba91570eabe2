"""`calibrant fit` and `apply`, and the groups that a fit makes."""

import gzip
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from calibrant.errors import Invalid
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.stats.scaling import Temperature
from calibrant.wire.labelled import CONTESTED, Truth
from calibrant.wire.questions import read_question
from tests.support.service import calibrant
from tests.support.upstream import QUESTIONS, replaying
from tests.support.worlds import World, fitted, labelled_in, seeded, write_rows

WORLD = World(width=6, signal=6, noise=1.5, lean=3)
NOUL = World("noul", 2)


def test_apply_and_the_service_agree_and_the_same_rows_give_the_same_file(serve, tmp_path):
    random = seeded()
    rows = WORLD.rows(random, 500) + NOUL.rows(random, 200, "de", "n") + World("score").rows(random, 100, "tr", "s")
    write_rows(tmp_path / "rows.jsonl", rows)
    table = calibrant("fit", "rows.jsonl", "--out", "a.json", cwd=tmp_path).stdout
    printed = r"q:en +question_language +500", r"q:en +0.05 +\d+% \(\d+%–\d+%\)", r"q:en: the top option .* for \+\d"
    assert all(re.search(each, table) for each in printed)
    assert "RMSE" not in table
    assert "RMSE" in calibrant("fit", "rows.jsonl", "--out", "a.json", "--trust", cwd=tmp_path).stdout
    saved = "\ufeff" + "\r\n\r\n".join(json.dumps(row) for row in reversed(rows))
    (tmp_path / "saved.jsonl.gz").write_bytes(gzip.compress(saved.encode()))
    calibrant("fit", "saved.jsonl.gz", "--out", "b.json", cwd=tmp_path)
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()

    flags = ("--coverage", "0.9", "--max-error", "0.1", "--trust")
    applied = calibrant("apply", "a.json", "rows.jsonl", *flags, cwd=tmp_path).stdout
    service = serve(calibration=tmp_path / "a.json", audit_rate=0)
    served = service.decide_all(replaying(row, coverage=0.9, max_error=0.1, trust=True) for row in rows)
    for line, reply in zip(applied.splitlines(), served, strict=True):
        response = json.loads(line)["response"]
        assert (response["answers"], response["x_calibrant"]["answers"]) == (
            reply["answers"],
            reply["x_calibrant"]["answers"],
        )
    (tmp_path / "again.jsonl").write_text(applied)
    for command in (("apply", "a.json", "again.jsonl"), ("fit", "again.jsonl", "--out", "c.json")):
        assert "line 1: the response holds `x_calibrant`" in calibrant(*command, cwd=tmp_path, status=1).stderr
    assert "overwritten" in calibrant("fit", "rows.jsonl", "--out", "rows.jsonl", cwd=tmp_path, status=1).stderr


def test_each_answer_is_fitted_in_the_group_that_serves_it():
    random, rare = seeded(), [replace(WORLD, instructions=f"Rare {at}?") for at in range(3)]
    sizes = {"en": 150, "de-de": 80, "de-at": 70, "zh-hant": 150, "zh-hant-tw": 9, "tr": 30, "it": 25}
    answers = [each for language, size in sizes.items() for each in WORLD.answers(random, size, language=language)]
    answers += [each for world in rare for each in world.answers(random, 20, name="rare")]
    answers += NOUL.answers(random, 12, name="n") + replace(WORLD, model="other").answers(random, 49, copies=4)
    result = fit(collect(answers))
    assert {each.spec.name: (each.spec.scope, each.spec.labels) for each in result.groups} == {
        "q:en@simulated": ("question_language", 150),
        "q:de@simulated": ("question_language", 150),
        "q:zh-hant@simulated": ("question_language", 159),
        "q@simulated": ("question", 55),
        "choice:en@simulated": ("pooled", 60),
        "default@simulated": ("pooled", 12),
        "default@other": ("pooled", 196),
    }
    calibration = fitted(answers)
    served = [calibration.route(each.traffic).group.name for each in answers]
    assert all(served.count(each.spec.name) == each.spec.labels for each in result.groups)
    assert not any(
        group.promise(ErrorBound).thresholds for group in calibration.groups.values() if group.scope == "pooled"
    )
    assert calibration.groups["default@simulated"].promise(Coverage).thresholds[-1].level == 0.92
    assert calibration.route(replace(WORLD, instructions="New?").traffic()).note == "unseen_question"


def test_questions_asked_once_speak_for_new_ones():
    random = seeded()
    worlds = [replace(WORLD, width=4 + at % 3, instructions=f"Only {at}?") for at in range(200)]
    calibration = fitted([each for world in worlds for each in world.answers(random, 1)])
    assert calibration.route(WORLD.traffic()).group.scope == "pooled"
    for unlike in (NOUL, replace(WORLD, width=77)):
        assert calibration.route(unlike.traffic()).note == "unseen_question"
    mixed = [each for world in worlds[:30] for each in world.answers(random, 1)] + NOUL.answers(random, 40)
    assert {each.spec.name: each.spec.labels for each in fit(collect(mixed)).groups} == {
        "default": 40,
        "new default": 30,
    }


def test_rounded_answers_that_are_right_are_automated():
    def answers(seed):
        drawn = NOUL.answers(seeded(seed), 300)
        return [
            each._replace(raw=[0, 1], top=1, truth=Truth(int(at > 1))) if at < 210 else each
            for at, each in enumerate(drawn)
        ]

    assert all(fitted(answers(seed)).groups["q:en"].promise(ErrorBound).threshold_for(0.05) for seed in range(5))


def test_a_tied_dist_is_no_label_and_a_description_is_no_number():
    row = NOUL.rows(seeded(), 1)[0] | {"targets": {"q": {"dist": {"yes": 1, "no": 1}}}}
    assert labelled_in([row])[0].truth.gold == CONTESTED
    with pytest.raises(ValueError, match="use one of '0'"):
        read_question({"type": "score", "criteria": list("12345")}, {}).option_for("5")
    named = read_question({"type": "score", "criteria": {"low": "a", "high": "b"}}, {})
    assert named.offering(["0", "1"]).option_for("High") == 1


def test_a_model_that_is_only_too_sure_gets_one_temperature():
    answers = World(noise=0, sharpness=3, rounded=False).answers(seeded(), 1500)
    (group,) = fit(collect(answers)).file.calibrant.groups
    assert group.scaling.weights == [pytest.approx(1 / 3, rel=0.15)]


def test_soft_targets_count():
    answers = [
        each._replace(raw=[0.01, 0.99], top=1, truth=Truth(1, [0.3, 0.7])) for each in NOUL.answers(seeded(), 300)
    ]
    scaling = fitted(answers).route(NOUL.traffic()).scaling
    assert scaling.belief(np.array([[0.01, 0.99]]), np.array([1]))[0, 1] == pytest.approx(0.7, abs=0.01)


def test_the_jevoss_keys_are_a_correct_jevoss_fit():
    answers = WORLD.answers(seeded(), 400) + NOUL.answers(seeded(1), 149, language="de")
    file = fit(collect(answers)).file
    raw, gold = np.array([each.raw for each in answers[:400]]), [each.truth.gold for each in answers[:400]]

    def on_truth(temperature):
        return Temperature(temperature).belief(raw)[np.arange(400), gold]

    best = minimize_scalar(lambda each: -np.log(on_truth(each)).sum(), bounds=(0.25, 8), method="bounded").x
    assert set(file.temperatures) == set(file.conformal) == {"default", "choice", "choice:en"}
    assert file.temperatures["choice:en"] == pytest.approx(best, abs=1e-3)
    assert file.conformal["default"]["0.9"] == pytest.approx(
        np.sort(1 - on_truth(file.temperatures["choice:en"]))[360], abs=1e-6
    )
    assert (file.fitted_on, file.min_group) == (549, 150)


@pytest.mark.parametrize(
    ("question", "label", "option"),
    [
        *(("refund", each, "yes") for each in (True, 1, "TRUE", " Yes ", 1.0)),
        *(("refund", each, "no") for each in (False, 0, "false", "0")),
        *(("urgency", each, "1") for each in (1, "1", 1.0, "1,0", "today")),
        ("team", " BİLLİNG ", "billing"),
    ],
)
def test_labels_match_however_they_are_spelt(question, label, option):
    asked = read_question(QUESTIONS[question], {})
    assert asked.options[asked.option_for(label)] == option


def test_an_ambiguous_label_is_refused():
    asked = read_question({"type": "choice", "criteria": {"Top up": None, "top_up": None}}, {})
    assert asked.options[asked.option_for("top_up")] == "top_up"
    with pytest.raises(ValueError, match="could mean"):
        asked.option_for("TOP UP")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"targets": {"q": {"label": "nope"}}}, "'nope' is not an option; use one of 'o000'"),
        ({"targets": {"q": {"dist": {"o000": -1}}}}, "dist must map"),
        ({"targets": {"other": {"label": "o000"}}}, "names no question"),
        ({"response": None}, "--upstream"),
        ({"response": {"answers": {"q": {"probabilities": {"o000": "1"}}}}}, "not all numbers"),
        ({"lang": "Türkçe"}, "language tag"),
        ({"Targets": {}}, "must be written 'targets'"),
        ({"questions": "q"}, "`questions` must be an object"),
    ],
)
def test_a_bad_row_names_its_file_line_and_cause(tmp_path, change, cause):
    good, bad = WORLD.rows(seeded(), 2)
    with pytest.raises(Invalid) as raised:
        labelled_in(write_rows(tmp_path / "rows.jsonl", [good, bad | change]))
    assert str(raised.value).startswith(f"{tmp_path}/rows.jsonl, line 2: ")
    assert cause in str(raised.value)


def test_too_few_labels_says_how_many_are_needed():
    with pytest.raises(Invalid, match="a fit needs 10"):
        fit(collect(WORLD.answers(seeded(), 9)))


def test_asking_backs_off_resumes_and_pays_once(upstream, tmp_path):
    rows = WORLD.rows(seeded(), 80)
    recorded, paid, stop_at = {row["state"]: row["response"] for row in rows}, [], [30]
    write_rows(tmp_path / "recorded.jsonl", rows)
    write_rows(tmp_path / "rows.jsonl", rows[:10] + [row | {"response": None} for row in rows[10:]])

    def model(exchange):
        if len(upstream.received) % 7 == 0:
            exchange.reply(429, b"{}", {"retry-after-ms": "5"})
        elif len(paid) >= stop_at[0]:
            exchange.reply(401, b"{}")
        else:
            paid.append(state := json.loads(exchange.body)["state"])
            exchange.reply(200, json.dumps(recorded[state]).encode())

    upstream.script = model
    command = ("fit", "rows.jsonl", "--out", "asked.json", "--upstream", upstream.url)
    assert "CALIBRANT_UPSTREAM_API_KEY" in calibrant(*command, cwd=tmp_path, status=1).stderr
    stop_at[0] = 1000
    calibrant(*command, cwd=tmp_path, upstream_api_key="key")
    assert sorted(paid) == sorted(row["state"] for row in rows[10:])
    assert upstream.received[-1].headers["authorization"] == "Bearer key"
    calibrant(*command, cwd=tmp_path)
    assert len(paid) == 70
    calibrant("fit", "recorded.jsonl", "--out", "recorded.json", cwd=tmp_path)
    assert (tmp_path / "asked.json").read_bytes() == (tmp_path / "recorded.json").read_bytes()

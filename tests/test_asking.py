"""`fit --upstream` asks as live traffic would, and pays only for what it uses."""

import json

import pytest

import calibrant
from calibrant.errors import Invalid
from tests.support.shared import shared
from tests.support.worlds import World, seeded

ROWS = World().rows(seeded(), 30)
UNANSWERED = [row | {"response": None} for row in ROWS]
RECORDED = {row["state"]: row["response"] for row in ROWS}


@pytest.fixture
def ask(upstream, tmp_path):
    """Fits, and gives the calibration and the requests that were sent."""

    def fit(rows, answer=lambda request: RECORDED[request["state"]], **options):
        def script(exchange):
            response = answer(json.loads(exchange.body))
            exchange.reply(200 if response else 422, json.dumps(response).encode())

        upstream.received.clear()
        upstream.script = script
        calibration = calibrant.fit(rows, upstream=upstream.url, out=tmp_path / "c.json", **options)
        return calibration, [json.loads(each.body) for each in upstream.received]

    return fit


def test_lang_and_images_are_sent_and_the_owners_notes_are_not(ask):
    _, sent = ask([row | {"lang": "de", "images": ["aGk="], "verdict": "o001"} for row in UNANSWERED])
    assert {frozenset(request) for request in sent} == {frozenset(("model", "state", "questions", "lang", "images"))}
    assert sent[0]["lang"] == "de"


def test_an_upstream_that_refuses_lang_is_asked_without(ask):
    _, sent = ask(UNANSWERED, lambda request: None if "lang" in request else RECORDED[request["state"]], concurrency=1)
    assert ["lang" in request for request in sent] == [True] + [False] * 30


def test_a_row_that_lacks_its_image_is_refused_before_any_is_asked(ask, upstream):
    with pytest.raises(Invalid, match="image"):
        ask([*UNANSWERED, UNANSWERED[0] | {"state": f"See <image:{'0' * 32}>"}])
    assert not upstream.received


def test_a_label_unknown_has_its_whole_question_asked_with_abstain(ask):
    probabilities = {"billing": 0.6, "technical": 0.1, "sales": 0.1, "unknown": 0.2}
    response = {"model": "m", "answers": {"team": {"type": "choice", "probabilities": probabilities}}}
    calibration, sent = ask(shared("faults/jevoss_unknown.jsonl"), lambda _: response)
    assert [request["abstain"] for request in sent] == [True] * 12
    assert calibration.apply(sent[0], response)["x_calibrant"]["answers"]["team"]["group"]


@pytest.mark.parametrize("rows", [ROWS, UNANSWERED])
def test_rows_that_the_fit_would_drop_are_not_paid_for(ask, rows):
    dropped = [
        rows[0] | {"random": False},
        rows[1] | {"targets": {"q": {"label": "o001", "random": False}}},
        rows[2] | {"targets": {"q": {"label": "o001", "weight": 0}}},
        rows[3] | {"targets": {"q": {"sources": {"a": "o001", "b": "o002"}}}},
    ]
    with pytest.warns(calibrant.Notice):
        assert len(ask(dropped + rows[4:], reask=True)[1]) == 26
        assert len(ask(dropped + rows[4:], reask=True, any_labels=True)[1]) == 29


def test_reasking_resumes_but_never_reuses_a_finished_run(ask):
    def answering_as(model, most=30):
        paid = []

        def answer(request):
            paid.append(request["state"])
            return RECORDED[request["state"]] | {"model": model} if len(paid) <= most else None

        return answer

    rows = [row | {"model": "retired"} for row in ROWS]
    options = {"reask": True, "model": "latest", "concurrency": 1}
    assert ask(rows, answering_as("first"), **options)[0].calibrator.models == {"first"}
    with pytest.raises(Invalid, match="run it again"):
        ask(rows, answering_as("second", most=12), **options)
    calibration, sent = ask(rows, answering_as("second"), **options)
    assert (calibration.calibrator.models, [request["model"] for request in sent]) == ({"second"}, ["latest"] * 18)

"""`POST /v1/decisions`, through the official `openai` SDK and by hand."""

import json

import openai
import pytest

import calibrant
from tests.support.listed import listed_request, listed_response
from tests.support.manual import code_blocks
from tests.support.service import eventually
from tests.support.upstream import IMPORTED, LISTED_REQUEST, LISTED_RESPONSE, labels_for, replaying
from tests.support.worlds import World, seeded
from tests.support.writers import useful

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.Notice")
PROMISES = {"coverage": 0.9, "max_error": 0.2}
WORLDS = {"choice": World(lean=1), "score": World("score"), "noul": World("noul", 2)}
PIXEL = "data:image/png;base64," + "iVBORw0KGgo" * 40


def decide(service, request):
    reply = service.post("/v1/decisions", json=request, token="caller-key")
    assert reply.status_code == 200, reply.text
    return reply.json()


def asking(questions, answers, **fields):
    return {
        "model": "m",
        "input": "Hello",
        "questions": questions,
        "x_reply": {"model": "m", "answers": answers},
    } | fields


def predicate(probability, name=None):
    return {"type": "predicate", "name": name, "probability": probability}


def test_the_manuals_example_reads_sets_and_automation_sync_and_async(serve, upstream, monkeypatch, capsys):
    service = serve()
    service.upload(IMPORTED)
    team_alone = LISTED_RESPONSE | {"answers": LISTED_RESPONSE["answers"][:1]}
    upstream.script = lambda exchange: exchange.reply(200, json.dumps(team_alone).encode())
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    (example,) = code_blocks("docs/openai.md", "python")
    exec(example.replace("http://127.0.0.1:8080", service.url), {"__name__": "example"})
    assert capsys.readouterr().out == "billing ['billing', 'technical'] False\n['billing', 'technical']\n"
    for path, headers, body in upstream.received:
        assert (path, headers["authorization"]) == ("/v1/decisions", "Bearer key")
        assert json.loads(body).keys() == {"model", "input", "questions"}


@pytest.mark.parametrize("kind", WORLDS)
def test_the_same_answers_give_the_same_numbers_in_either_shape(serve, kind):
    rows = WORLDS[kind].rows(seeded(), 500)
    fitted = [calibrant.fit(each) for each in (rows, list(map(listed_request, rows)))]
    groups = [json.loads(each.content)["calibrant"]["groups"] for each in fitted]
    assert groups[0] == groups[1]
    assert calibrant.report(rows, fitted[0]).overall == calibrant.report(map(listed_request, rows), fitted[0]).overall

    service = serve(audit_rate=0)
    service.upload(fitted[0].content)
    automated = set()
    for row in rows[:30]:
        usual = service.decide(replaying(row, **PROMISES))
        (expected,) = listed_response(usual, row["questions"])["answers"]
        promised = {field: usual["answers"]["q"][field] for field in ("set", "automate", *PROMISES)}
        if kind == "score":
            promised["set"] = list(map(int, promised["set"]))
        request = listed_request(replaying(row, **PROMISES))
        (served,) = decide(service, request)["answers"]
        assert served == expected | promised
        assert fitted[0].apply(request, request["x_reply"])["answers"] == [served]
        automated.add(served["automate"])
    assert True in automated or kind == "score"


def test_confidence_is_that_of_the_published_examples():
    unchanged = calibrant.Calibration(json.dumps({"temperatures": {"default": 1.0}}).encode())
    choices = [{"value": name} for name in "abcd"]
    questions = [{"type": "choice", "choices": choices}, {"type": "score", "levels": [{"label": "x"}] * 3}]
    shares = [zip("abcd", (0.95, 0.02, 0.01, 0.02), strict=True), enumerate((0.1, 0.7, 0.2))]
    answers = [
        {"type": question["type"], "probabilities": [{"value": value, "probability": share} for value, share in given]}
        for question, given in zip(questions, shares, strict=True)
    ]
    choice, score = unchanged.apply({"input": "Hi", "questions": questions}, {"answers": answers})["answers"]
    assert (choice["confidence"], score["score"], score["confidence"]) == pytest.approx((0.93, 1.1, 0.55), abs=0.005)


def test_a_boolean_and_its_spelling_stay_apart_in_sets_labels_and_exports(serve):
    service = serve()
    service.upload(IMPORTED)
    values = {"true": 0.1, True: 0.6, False: 0.3}
    question = {"type": "choice", "name": "q", "instructions": "?", "choices": [{"value": each} for each in values]}
    entries = [{"value": value, "probability": share} for value, share in values.items()]
    answer = {"type": "choice", "name": "q", "choice": True, "confidence": 0.4, "probabilities": entries}
    for reference, label in (("a", True), ("b", "true")):
        (served,) = decide(service, asking([question], [answer], coverage=0.9, reference=reference))["answers"]
        assert json.dumps([served["choice"], served["set"]]) == "[true, [true, false]]"
        service.label([{"reference": reference, "question": "q", "label": label}])
    exported = list(map(json.loads, service.cli("export").stdout.splitlines()))
    assert calibrant.report(exported, sampling="all").overall.accuracy == 0.5
    assert exported[0]["questions"] == [question]


def test_unnamed_and_same_named_questions_and_refusals_keep_their_places(serve):
    service = serve()
    service.upload(IMPORTED)
    names = None, "x", "x", "y"
    questions = [
        {"type": "predicate", "instructions": f"{at}?"} | ({"name": name} if name else {})
        for at, name in enumerate(names)
    ]
    refusal = {"type": "refusal", "name": "y"}
    reply = decide(service, asking(questions, [predicate(0.9), predicate(0.8, "x"), predicate(0.2, "x"), refusal]))
    assert [each["name"] for each in reply["answers"]] == list(names)
    assert [each["probability"] for each in reply["answers"][:3]] == pytest.approx([3 / 4, 2 / 3, 1 / 3], abs=1e-3)
    assert (reply["answers"][3], reply["x_calibrant"]["answers"]["y"]["note"]) == (refusal, "not_calibratable")
    assert list(reply["x_calibrant"]["answers"]) == ["0", "x#1", "x#2", "y"]

    decision = reply["x_calibrant"]["decision_id"]
    service.label([{"decision_id": decision, "question": "x#2", "label": False}])
    (row,) = map(json.loads, service.cli("export", "--labelled").stdout.splitlines())
    assert ([each["instructions"] for each in row["questions"]], row["targets"]["x#2"]["label"]) == (["2?"], "no")


def test_answers_out_of_order_are_never_given_another_questions_promise():
    rows = WORLDS["noul"].rows(seeded(), 200)
    asked = listed_request(rows[0])["questions"][0]
    request = {"input": "Hi", "lang": "en", "questions": [asked, asked | {"name": "other", "instructions": "New?"}]}
    response = {"model": "simulated", "answers": [predicate(0.9, "other"), predicate(0.9, "q")]}
    other, own = calibrant.fit(rows).apply(request, response, coverage=0.9)["answers"]
    assert (other["coverage"], own["coverage"]) == (None, 0.9)


def test_messages_give_their_users_language_and_images_pass_on_unlogged(serve, upstream):
    service = serve()
    text = {"type": "input_text", "text": "Meine Rechnung ist leider falsch, bitte erstatten Sie den Betrag."}
    messages = [
        {"role": "developer", "content": "You sort the tickets of a large shop, and you are always careful."},
        {"role": "user", "content": [text, {"type": "input_image", "image_url": PIXEL}]},
    ]
    stamp = decide(service, LISTED_REQUEST | {"input": messages})["x_calibrant"]
    assert (stamp["language"], json.loads(upstream.received[0].body)["input"]) == ("de", messages)
    logged = service.get(f"/admin/decisions/{stamp['decision_id']}").text
    assert ("Rechnung" in logged, PIXEL in logged) == (False, False)


def test_errors_reach_the_sdk_in_its_own_shape(serve, upstream):
    client = openai.OpenAI(base_url=f"{serve().url}/v1", api_key="key", max_retries=0)
    with pytest.raises(openai.UnprocessableEntityError, match="above 0 and below 1") as ours:
        client.decisions.create(**LISTED_REQUEST, extra_body={"coverage": 90})
    assert ours.value.param == "coverage"

    slow_down = {"error": {"message": "Slow down", "type": "rate_limit", "param": None, "code": "tokens"}}
    upstream.script = lambda exchange: exchange.reply(429, json.dumps(slow_down).encode(), {"retry-after": "7"})
    with pytest.raises(openai.RateLimitError) as theirs:
        client.decisions.create(**LISTED_REQUEST)
    assert (theirs.value.code, theirs.value.response.headers["retry-after"]) == ("tokens", "7")

    upstream.script = lambda exchange: exchange.reply(200, b'{"answers": {}}')
    with pytest.raises(openai.InternalServerError) as unreadable:
        client.decisions.create(**LISTED_REQUEST)
    assert (unreadable.value.status_code, unreadable.value.type) == (502, "upstream_error")


def test_its_traffic_is_labelled_refitted_with_text_and_watched_for_drift(serve):
    service = serve(log_state=True, audit_rate=0)
    rows = World(noise=2, writer=useful).rows(seeded(), 500)
    service.decide_all(listed_request(replaying(row, reference=row["id"])) for row in rows)
    service.label(labels_for(rows))
    assert service.recalibrate(activate="if-better")["activated"]
    assert "text" in service.get("/admin/calibrations/active").json()["calibrant"]["groups"][0]["scaling"]

    unsure = World(signal=0.1, noise=0.1, writer=useful).rows(seeded(1), 400)
    replies = service.decide_all(listed_request(replaying(row, **PROMISES)) for row in unsure)
    assert replies[-1]["answers"][0]["coverage"] == 0.9
    assert eventually(lambda: service.metric("drift_alarm", signal="confidence"))

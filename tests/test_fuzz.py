"""Whatever our parsers are given, they answer or raise one of our errors. HYPOTHESIS_PROFILE=long digs deeper."""

import copy
import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import calibrant
from calibrant.calibration.lookup import read_calibrator
from calibrant.errors import CalibrantError
from calibrant.evidence.collect import collect
from calibrant.feedback.labels import upload
from calibrant.fitting.fit import fit
from calibrant.proxy.request import read_request
from calibrant.settings import Limits, Storage
from calibrant.store import codecs
from calibrant.store.records import Decision, Entry, new_id
from calibrant.store.schema import open_database
from calibrant.store.writer import Writer
from calibrant.upstream.reply import read_reply
from calibrant.wire.dialects import OPENAI, SYSTEMONE
from calibrant.wire.jsontext import dumps, loads
from calibrant.wire.sizes import nests_deeper
from tests.support.deciding import answered
from tests.support.service import TOKEN
from tests.support.shared import ROOT
from tests.support.upstream import IMPORTED, LISTED_REQUEST, LISTED_RESPONSE, REQUEST, RESPONSE
from tests.support.worlds import World, seeded

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::calibrant.Notice")

WORLD = World(width=3, lean=3)
LIMITS = Limits()
texts = st.text(st.characters(), max_size=6) | st.sampled_from(
    ["choice", "score", "noul", "unknown", "0", "\ud800", "\0", '\\"[']
)
numbers = (
    st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([0, 1, 10**400, 5e-324, 1e12, -1e12])
)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@st.composite
def mutated(draw, original):
    """The document with a few values replaced, removed or added, anywhere in it."""
    document = copy.deepcopy(original)
    for _ in range(draw(st.integers(1, 3))):
        holder = document
        while holder:
            key = draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if isinstance(holder[key], dict | list) and holder[key] and draw(st.integers(0, 4)):
                holder = holder[key]
                continue
            if action := draw(st.integers(0, 4)):
                holder[draw(texts) if action == 1 and isinstance(holder, dict) else key] = draw(numbers | values)
            else:
                del holder[key]
            break
    return document


def encoded(strategy):
    return strategy.map(lambda value: json.dumps(value).encode())


def depth(value):
    return (
        1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)
        if isinstance(value, dict | list)
        else 0
    )


def calibrated(calibration, request, response):
    decided = answered(calibration, request, response, coverage=0.9, max_error=0.1, trust=True)
    for served in decided:
        if served.probabilities:
            assert sum(served.probabilities) == pytest.approx(1)
            assert served.probabilities[served.top] == max(served.probabilities)
        assert served.members is None or served.members[0] == served.top
    json.dumps(response, allow_nan=False)
    questions = {served.answer.question.key: served.answer.question for served in decided if served.answer}
    logged = codecs.StoredAnswers(codecs.encode_answers(decided, with_layers=True)).decode(questions)
    assert logged == [replace(served, scope=None) for served in decided]
    return decided


@given(values)
@example([-(2**63) - 1, 2**64, 0.00012345678901234567])
def test_json_round_trips_and_its_depth_is_exact(value):
    text = json.dumps(value).encode()
    assert repr(loads(dumps(loads(text)))) == repr(json.loads(text))
    assert (nests_deeper(text, depth(value)), nests_deeper(text, depth(value) - 1)) == (False, True)


@given(
    encoded(mutated(REQUEST | {"coverage": 0.9, "reference": "T", "abstain": False})) | st.binary(),
    st.sampled_from(["", "multipart/form-data; boundary=b", 'multipart/x; boundary="', "multipart/form-data"]),
    st.text(st.characters(max_codepoint=255), max_size=5),
)
def test_requests(body, content_type, header):
    if content_type:
        body = b'--b\r\nContent-Disposition: form-data; name="request"\r\n\r\n' + body + b"\r\n--b--"
    with suppress(CalibrantError):
        request = read_request(
            SYSTEMONE, body, {"content-type": content_type, "calibrant-reference": header}, LIMITS, b"key"
        )
        assert "coverage" not in request.fields
        calibrated(read_calibrator(dumps(IMPORTED)), request.fields, copy.deepcopy(RESPONSE))


@given(
    st.tuples(mutated(LISTED_REQUEST), st.just(LISTED_RESPONSE))
    | st.tuples(st.just(LISTED_REQUEST), mutated(LISTED_RESPONSE))
)
def test_listed_requests_and_replies(pair):
    request, response = (json.dumps(each).encode() for each in pair)
    with suppress(CalibrantError):
        fields = read_request(OPENAI, request, {}, LIMITS, b"key").fields
        calibrated(read_calibrator(dumps(IMPORTED)), fields, read_reply(response, LIMITS.max_values, OPENAI))


ROW = WORLD.rows(seeded(), 1)[0]
ROW["targets"]["q"] |= {"dist": {"o000": 1, "o001": 2}, "loss": 2, "sources": {"a": "o000", "b": "o001"}}
ROW["response"]["answers"]["q"]["x_activations"] = {"1": [0.5]}
FITTED = json.loads(fit(collect(WORLD.answers(seeded(), 400))).file.to_bytes())
CALIBRATIONS = [read_calibrator(dumps(each)) for each in (IMPORTED, FITTED)]


@given(
    st.one_of(
        st.tuples(st.just(request), mutated(response["answers"]))
        for request, response in ((REQUEST, RESPONSE), (ROW, ROW["response"]))
    )
)
def test_upstream_replies(pair):
    for calibration in CALIBRATIONS:
        response = {"model": WORLD.model, "answers": copy.deepcopy(pair[1])}
        calibrated(calibration, pair[0], response)
        assert list(response["x_calibrant"]["answers"]) == list(pair[1])


@given(
    encoded(
        mutated(FITTED)
        | mutated(IMPORTED)
        | mutated(FITTED["calibrant"]).map(lambda part: FITTED | {"calibrant": part})
    )
    | st.binary()
)
def test_calibration_files(content):
    with suppress(CalibrantError):
        assert calibrated(read_calibrator(content), ROW, copy.deepcopy(ROW["response"]))


def read_every_way(rows, **options):
    with suppress(CalibrantError):
        assert json.loads(calibrant.report(rows, **options).model_dump_json())["groups"] is not None
    with suppress(CalibrantError):
        json.dumps(calibrant.apply(rows, calibrant.Calibration(dumps(IMPORTED)), coverage=0.9, **options).records())


@given(encoded(mutated(ROW) | mutated([ROW])) | st.binary())
def test_rows(tmp_path, content):
    (tmp_path / "rows").write_bytes(content)
    read_every_way(tmp_path / "rows")


LINE = {"id": "T", "question": "q", "label": "o000", "p_o000": 0.5, "p_o001": "0,5", "p_o002": "", "noul": None}
LINE |= {"text": "Hello", "lang": "en", "random": 1, "choice": "o001", "model": "m", "item": 1.0}
table_cells = texts | st.sampled_from(["0.5", "50%", "o000", "q", "nan", "inf", "-1", '"', ";", "\r", "\n", ""])


@given(mutated([LINE, LINE]), st.lists(table_cells, max_size=14), st.sampled_from([None, {"q": WORLD.asked}]))
def test_tables(tmp_path, records, cells, questions):
    read_every_way(records, questions=questions)
    (tmp_path / "table").write_bytes(f"{','.join(LINE)}\n{','.join(cells)}".encode(errors="surrogatepass"))
    read_every_way(tmp_path / "table", questions=questions)


@pytest.fixture(scope="module")
def database(tmp_path_factory, new_database):
    opened = open_database(Storage(data_dir=tmp_path_factory.mktemp("fuzz"), database_url=new_database()), create=True)
    decided = calibrated(CALIBRATIONS[0], REQUEST, copy.deepcopy(RESPONSE))
    answers = codecs.encode_answers(decided, with_layers=False)
    decision = Decision(new_id(time.time()), time.time(), "m", "en", None, "T", False, 3, 0, answers, None)
    Writer(opened).store([Entry(decision, [served.answer.question for served in decided])])
    return opened


LABELS = {
    "labels": [{"reference": "T", "question": "team", "label": "sales", "dist": {"sales": 1}, "source": "a", "loss": 1}]
}
cells = st.lists(texts | st.sampled_from(["T", "team", "sales", '"', ",", "\r", "\n", "1e999", "nan"]), max_size=5).map(
    ",".join
)


@given(
    encoded(mutated(LABELS))
    | st.binary()
    | cells.map(lambda row: f"reference,question,label,loss,dist\n{row}".encode(errors="surrogatepass"))
)
def test_labels(database, content):
    try:
        assert upload(database, content, sampling="random", dry_run=False).model_dump_json()
    except CalibrantError as error:
        assert error.status == 422


def test_schemathesis_finds_no_500_and_no_reply_outside_the_description(serve, tmp_path):
    service = serve()
    service.upload(IMPORTED)
    service.decide(REQUEST)
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        ROOT / "openapi.yaml",
        "--url",
        service.url,
        "--checks",
        checks,
    ]
    command += [
        "-H",
        f"Authorization: Bearer {TOKEN}",
        "--seed",
        "1",
        "--max-examples",
        "15",
        "--phases",
        "examples,coverage,fuzzing",
    ]
    result = subprocess.run([*command, "--suppress-health-check", "all"], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout[-5000:]

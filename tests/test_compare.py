"""`compare`. `benchmarks/comparing.py` runs its simulations in full."""

import json

import numpy as np
import pytest

import calibrant
from calibrant.comparing import ranking, yields
from tests.support import service as processes
from tests.support.contests import asked_again, twins
from tests.support.listed import listed_request
from tests.support.models import Models
from tests.support.shared import shared_rows
from tests.support.upstream import labels_for
from tests.support.worlds import World, seeded, write_rows

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.Notice")
ROWS = World().rows(seeded(), 300)
WORSE = asked_again(ROWS, seeded(1), noise=4, model="worse")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ranks(comparison):
    return {each.name: each.rank for each in comparison.contenders}


def test_the_stronger_model_wins_in_files_of_any_order(tmp_path):
    weak = write_rows(tmp_path / "weak.jsonl", shared_rows("large/bank-weak")[:1000])
    strong = write_rows(tmp_path / "<b>strong.jsonl", shared_rows("large/bank-strong")[:1100][::-1])
    done = processes.calibrant(
        "compare", weak.name, strong.name, "--no-text", "--html", "page.html", "--json", cwd=tmp_path
    )
    found = calibrant.Comparison.model_validate_json(done.stdout)
    assert ranks(found) == {"weak.jsonl": 2, "<b>strong.jsonl": 1}
    assert (found.answers, [each.unanswered for each in found.contenders]) == (1000, [100, 0])
    readings = found.contenders[1].readings
    assert all(readings[name].interval[0] > 0 for name in ("accuracy", "raw_accuracy"))
    assert all(readings[name].interval[1] < 0 for name in ("nll", "raw_nll", "brier", "set_size"))
    assert readings["raw_accuracy"].value == pytest.approx(
        calibrant.report(shared_rows("large/bank-strong")[:1000]).overall.accuracy
    )
    assert "&lt;b&gt;strong.jsonl is the best" in (tmp_path / "page.html").read_text()


def test_a_model_ties_with_itself_and_would_not_if_any_lead_counted(monkeypatch):
    monkeypatch.setattr(yields, "PARTS", 2)

    def ties():
        return sum(set(ranks(calibrant.compare(twins(seed, 200, noise=1))).values()) == {1} for seed in range(20))

    assert ties() >= 18
    monkeypatch.setattr(ranking, "_RISK", 0.9)
    assert ties() < 12


def test_repeats_measure_a_planted_jitter(upstream):
    rows = World("noul", 2, signal=1.5, noise=0.2, sharpness=1, rounded=False).rows(seeded(), 300)
    on_yes = {row["state"]: row["response"]["answers"]["q"]["noul"] for row in rows}
    random = seeded(2)

    def shaky(request):
        """Only where it is unsure."""
        yes = on_yes[request["state"]]
        return {"answers": {"q": {"type": "noul", "noul": yes + (0.25 < yes < 0.75) * random.normal(0, 0.04)}}}

    upstream.script = Models(steady=rows, shaky=shaky)
    found = calibrant.compare(rows, upstream=upstream.url, models=["steady", "shaky"], repeats=3, max_error=0.25)
    steady, jittery = (each.repeats for each in found.contenders)
    assert (steady.overall.moved, steady.overall.automate_flips, steady.overall.top_flips) == (0, 0, 0)
    by_band = {band.low: band for band in jittery.bands}
    assert (by_band[0.5].spread, by_band[0.9].spread) == (pytest.approx(0.04, rel=0.15), pytest.approx(0))
    assert 0 < jittery.overall.automate_flips < 0.3
    assert set(upstream.script.calls_to("shaky")) == {3}
    assert "shaky, asked again" in found.to_html()


def test_a_model_named_twice_is_asked_twice_and_latency_tokens_and_cost_are_told(upstream):
    usage = {"input_tokens": 20, "output_tokens": 3, "cost": 0.002}
    upstream.script = Models(m=[row | {"response": row["response"] | {"usage": usage}} for row in ROWS])
    found = calibrant.compare(map(listed_request, ROWS[:60]), upstream=upstream.url, models=["m", "m"])
    assert (ranks(found), upstream.script.calls_to("m")) == ({"m": 1, "m (2)": 1}, [2] * 60)
    readings = found.contenders[1].readings
    assert (readings["tokens"].value, readings["cost"].value) == pytest.approx((23, 0.002))
    assert readings["seconds"].value > 0


def test_wordings_are_asked_and_kept_answers_are_not_paid_for_again(upstream):
    responses = {
        words: {row["state"]: row["response"] for row in rows} for words, rows in (("Clear?", ROWS), ("Vague?", WORSE))
    }
    upstream.script = Models(
        simulated=lambda request: responses[request["questions"]["q"]["instructions"]][request["state"]]
    )
    wordings = [{"q": World(instructions=words).asked} for words in ("Vague?", "Clear?")]
    for _ in range(2):
        found = calibrant.compare(ROWS, upstream=upstream.url, questions=wordings, answers="kept.jsonl")
        assert (ranks(found), len(upstream.received)) == ({"wording 1": 2, "wording 2": 1}, 600)


def test_the_logs_answers_are_the_rival_of_one_model(serve, upstream, tmp_path):
    upstream.script = Models(old=ROWS, worse=WORSE)
    service = serve(log_state=True)
    service.decide_all(
        {"model": "old", "state": row["state"], "questions": row["questions"], "reference": row["id"]} for row in ROWS
    )
    service.label(labels_for(ROWS))
    done = service.cli("compare", "--upstream", upstream.url, "--model", "worse", cwd=tmp_path)
    assert "On 300 labelled answers" in done.stdout
    assert done.stdout.endswith("as recorded is the best, by calibrated log loss.\n")
    assert "300/300" in done.stderr


def test_a_key_that_one_model_wrote_reverses_the_ranking():
    def with_keys(row, worse):
        label = row["targets"]["q"]["label"]
        sources = {"agent": label, "lead": label, "copied": worse["response"]["answers"]["q"]["choice"]}
        return row | {"targets": {"q": {"sources": sources}}}

    found = calibrant.compare(map(with_keys, ROWS + WORSE, WORSE * 2))
    assert ranks(found) == {"simulated": 1, "worse": 2}
    by_key = {key.source: (key.ranks, key.ranking) for key in found.answer_keys}
    assert by_key == {"agent": ([1, 2], "survives"), "lead": ([1, 2], "survives"), "copied": ([2, 1], "reversed")}


def test_answers_on_which_two_keys_differ_are_asked_for_too(upstream):
    upstream.script = Models(good=ROWS, worse=WORSE)
    keys = [{"a": row["targets"]["q"]["label"], "b": "o000"} for row in ROWS]
    rows = [row | {"targets": {"q": {"sources": sources}}} for row, sources in zip(ROWS, keys, strict=True)]
    found = calibrant.compare(rows, upstream=upstream.url, models=["good", "worse"])
    assert (found.answers < 100, [key.n for key in found.answer_keys]) == (True, [300, 300])


def test_weights_count():
    def weighted(row):
        is_right = row["response"]["answers"]["q"]["choice"] == row["targets"]["q"]["label"]
        return 1 if is_right else 3

    weights = list(map(weighted, ROWS))
    rows = [
        row | {"targets": {"q": row["targets"]["q"] | {"weight": weight}}}
        for row, weight in zip(ROWS + WORSE, weights * 2, strict=True)
    ]
    accuracy = calibrant.compare(rows).contenders[0].readings["raw_accuracy"].value
    assert accuracy == pytest.approx(np.average(np.equal(weights, 1), weights=weights))


def test_answers_about_one_item_are_paired_only_where_it_is_sure(tmp_path):
    english, german = (
        [row | {"item": row["id"], "lang": tag} for row in rows] for tag, rows in (("en", ROWS), ("de", WORSE))
    )
    files = {"both": english + german + german[:100], "german": german}
    found = calibrant.compare([write_rows(tmp_path / f"{name}.jsonl", rows) for name, rows in files.items()])
    assert (found.answers, found.contenders[1].readings["raw_nll"].difference) == (200, 0)


def test_a_refused_or_unanswered_row_is_left_out_and_a_later_fit_asks_for_it(upstream, tmp_path):
    models = Models(a=ROWS, b=ROWS)

    def moody(exchange):
        request = json.loads(exchange.body)
        replies = {ROWS[0]["state"]: (400, b"{}"), ROWS[1]["state"]: (200, b'{"answers": {}}')}
        is_spoilt = request["state"] in replies and (request["model"] == "b") == (request["state"] == ROWS[1]["state"])
        return exchange.reply(*replies[request["state"]]) if is_spoilt else models(exchange)

    upstream.script = moody
    file = write_rows(tmp_path / "rows.jsonl", [row | {"response": None} for row in ROWS])
    found = calibrant.compare(file, upstream=upstream.url, models=["a", "b"])
    assert (found.answers, [each.unanswered for each in found.contenders]) == (298, [1, 1])
    upstream.script = models
    assert json.loads(calibrant.fit(file, upstream=upstream.url, model="a").content)["fitted_on"] == 300


@pytest.mark.parametrize(
    ("rows", "wording", "cause"),
    [
        ([{"text": "Hi", "label": "a", "p_a": 0.5, "p_b": 0.5}], None, "give that with --questions"),
        (ROWS, {"other": World().asked}, "no question of a name that the rows have"),
        ([listed_request(ROWS[0])], [{"type": "predicate", "instructions": "?"}], "has unnamed questions"),
    ],
)
def test_nothing_is_asked_in_a_wording_that_does_not_fit(upstream, rows, wording, cause):
    with pytest.raises(calibrant.Invalid, match=cause):
        calibrant.compare(rows, upstream=upstream.url, models=["m"], questions=[wording] if wording else [])
    assert upstream.received == []


def without_ids(rows):
    return [{field: value for field, value in row.items() if field != "id"} for row in rows]


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ([ROWS], {}, "fewer than two contenders"),
        ([ROWS], {"models": ["m"]}, "need --upstream"),
        ([ROWS], {"models": "m"}, "are lists"),
        ([ROWS, WORSE], {"repeats": 0}, "repeats must be"),
        ([ROWS[:150], WORSE[150:]], {}, "0 labelled items were answered by every contender"),
        ([without_ids(ROWS), without_ids(WORSE[::-1])], {}, "give them the same labels, and each row an `id`"),
        ([[row | {"state": None} for row in ROWS]], {"upstream": "http://127.0.0.1:9", "models": ["m"]}, "--log-state"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, files, options, cause):
    paths = [write_rows(tmp_path / f"{at}.jsonl", rows) for at, rows in enumerate(files)]
    with pytest.raises(calibrant.Invalid, match=cause):
        calibrant.compare(paths, **options)

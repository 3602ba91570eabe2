"""What a calibration does to one answer."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.calibration.lookup import Calibrator, read_calibrator
from calibrant.deciding.decide import decide
from calibrant.deciding.exchange import read_case
from calibrant.promises.asks import read_wishes
from calibrant.wire.jsontext import dumps
from tests.support.deciding import answered
from tests.support.upstream import QUESTIONS, RESPONSE
from tests.support.worlds import World, fitted, seeded

SAME = {"temperatures": {"default": 1}, "conformal": {"default": {"0.8": 0.5, "0.9": 0.85}}}


def run(answer, question=None, file=SAME, language="en", model="m", request=None, **asks):
    question = question or {"type": answer["type"], "criteria": dict.fromkeys(answer.get("probabilities") or ())}
    response = {"model": model, "answers": {"q": copy.deepcopy(answer)}}
    calibrator = file if isinstance(file, Calibrator) else read_calibrator(dumps(file))
    answered(calibrator, {"questions": {"q": question}, "lang": language} | (request or {}), response, **asks)
    return response["answers"]["q"], response["x_calibrant"]["answers"]["q"]


def choice(*values, **more):
    return {
        "type": "choice",
        "confidence": -1,
        "probabilities": {f"o{at:03}": each for at, each in enumerate(values)},
    } | more


def test_confidence_follows_the_two_formulas():
    assert run(choice(0.7, 0.2, 0.1))[0]["confidence"] == pytest.approx(0.55)
    score, _ = run(RESPONSE["answers"]["urgency"] | {"confidence": -1, "score": -1}, QUESTIONS["urgency"])
    assert (score["confidence"], score["score"]) == pytest.approx((0.4, 0.4))
    assert score["legend"] == RESPONSE["answers"]["urgency"]["legend"]


def test_layas_and_jevalts_fields_are_recomputed():
    answer = {
        "type": "score",
        "score": 0,
        "unknown": 0,
        "answer_confidence": 0,
        "action": "route",
        "x_activations": {"1": [1]},
    }
    answer["probabilities"] = {"low": 0.04, "high": 0.64, "unknown": 0.25, "mid": 0.01}
    question = {"type": "score", "criteria": {"low": "a", "mid": "b", "high": "c"}}
    got, _ = run(answer, question, {"temperatures": {"score": 2}}, request={"abstain": True})
    assert (got["unknown"], got["answer_confidence"], got["score"]) == pytest.approx((0.5 / 1.6, 0.5, 1.7 / 1.1))
    assert list(got["probabilities"]) == ["low", "high", "unknown", "mid"]
    assert got["action"] == "route"
    assert "x_activations" not in got


@pytest.mark.parametrize(
    ("answer", "probabilities", "members"),
    [
        (choice(0.66, 0.33), [2 / 3, 1 / 3], [0, 1]),
        (choice(0, 1), [0, 1], [1]),
        (choice(0.5, 0.5, choice="o001"), [0.5, 0.5], [1, 0]),
        (choice(0.1, 0.9, choice="o000"), [0.1, 0.9], [1]),
        (choice(1), [1], [0]),
        (choice(*[1 / 255] * 255, choice="o200"), [1 / 255] * 255, [200]),
    ],
    ids=["sum of 0.99", "integers", "tie", "wrong choice", "one option", "255 options, none at the threshold"],
)
def test_awkward_probabilities(answer, probabilities, members):
    got, _ = run(answer, coverage=0.9)
    assert list(got["probabilities"].values()) == pytest.approx(probabilities, abs=1e-9)
    assert got["set"] == [f"o{at:03}" for at in members]
    assert got["choice"] == got["set"][0]
    assert 0 <= got["confidence"] <= 1


@pytest.mark.parametrize(
    "answer",
    [
        choice(),
        choice(0, 0),
        choice(-0.1, 1.1),
        choice("0.5", 0.5),
        {"type": "box", "top": 0.1},
        {"type": "noul", "noul": 2},
    ],
)
def test_what_cannot_be_calibrated_passes_as_it_came(answer):
    assert run(answer, coverage=0.9, max_error=0.1) == (
        answer,
        {"group": None, "scope": None, "note": "not_calibratable"},
    )


def test_an_option_left_out_counts_as_zero():
    got, _ = run(
        choice(1), {"type": "choice", "criteria": {"o000": None, "b": None}}, {"temperatures": {"default": 12}}
    )
    assert got["probabilities"] == pytest.approx({"o000": 1 / 1.1, "b": 0.1 / 1.1})


@pytest.mark.parametrize(("file", "level"), [(SAME, 0.91), (SAME | {"fitted_on": 8}, 0.9)])
def test_a_level_that_is_not_fitted_or_not_supported_rules_nothing_out(file, level):
    got, treatment = run(choice(0.01, 0.99), file=file, coverage=level)
    assert (got["set"], got["coverage"], treatment["note"]) == (["o001", "o000"], None, "level_not_fitted")


def test_a_threshold_rounded_down_keeps_its_tie():
    file = {"temperatures": {"default": 1}, "conformal": {"default": {"0.9": 0.833333}}}
    assert len(run(choice(4, 1, 1), file=file, coverage=0.9)[0]["set"]) == 3


def test_keys_are_looked_up_apart_in_each_map_and_nouls_need_their_own():
    file = {
        "temperatures": {"choice:DE": 2, "default": 1},
        "conformal": {"choice": {"0.9": 0.8}, "default": {"0.9": 1}},
    }
    got, treatment = run(choice(0.9, 0.1), file=file, language="de-de", coverage=0.9)
    assert (got["probabilities"]["o001"], len(got["set"]), treatment["group"]) == (pytest.approx(0.25), 2, "choice")
    noul = {"type": "noul", "noul": 0.9}
    assert not {"set", "coverage"} & run(noul, file=file, coverage=0.9)[0].keys()
    assert run(noul, file=file | {"conformal": {"noul": {"0.9": 0.95}}}, coverage=0.9)[0]["set"] == ["yes", "no"]


def test_an_imported_file_never_automates_or_predicts():
    got, treatment = run(choice(1, 0), max_error=0.2, trust=True)
    assert [got[name] for name in ("automate", "max_error", "expected_error", "trust")] == [False, None, None, None]
    assert treatment["note"] == "level_not_fitted"


def test_with_no_calibration_answers_pass_through():
    answer = choice(0.33, 0.66)
    assert run(answer, file=Calibrator()) == (answer, {"group": None, "scope": None, "note": "no_calibration"})


WORLD = World(width=6, signal=6, noise=1.5, lean=2)


@pytest.fixture(scope="module")
def file():
    return fitted(WORLD.answers(seeded(), 1500) + World("score", 6, noise=2, lean=3).answers(seeded(1), 600))


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"model": "next"}, "unseen_model"),
        ({"language": "fr"}, "unseen_language"),
        ({"question": WORLD.asked | {"instructions": "Reworded?"}}, "unseen_question"),
        ({"request": {"reasoning": True}}, "unseen_question"),
    ],
)
def test_a_fitted_file_promises_only_what_it_saw(file, change, note):
    answer = choice(0.99, 0.01, 0, 0, 0, 0)
    asks = {"question": WORLD.asked, "model": WORLD.model, "coverage": 0.9, "max_error": 0.2, "trust": True}
    got, treatment = run(answer, file=file, **asks | change)
    assert (len(got["set"]), got["coverage"], got["automate"], got["trust"]) == (6, None, False, None)
    assert treatment == {"group": None, "scope": None, "note": note}
    assert (got["probabilities"] == answer["probabilities"]) == (note == "unseen_model")


def test_the_order_of_a_choices_options_is_no_new_question(file):
    question = WORLD.asked | {"criteria": dict(reversed(WORLD.asked["criteria"].items()))}
    got, treatment = run(
        choice(1, 0, 0, 0, 0, 0), question, file, "en-gb", WORLD.model, coverage=0.905, max_error=0.195
    )
    assert (got["coverage"], got["max_error"], treatment["scope"]) == (0.91, 0.19, "question_language")


percents = (
    st.lists(st.integers(0, 100), min_size=6, max_size=6).filter(any).map(lambda each: [part / 100 for part in each])
)


@given(percents, st.floats(0.5, 0.98), st.floats(0.5, 0.98))
def test_the_choice_leads_its_set_and_sets_grow_with_the_level(file, raw, low, high):
    levels = sorted((low, high))
    small, large = (run(choice(*raw), WORLD.asked, file, model=WORLD.model, coverage=each)[0] for each in levels)
    served = [large["probabilities"][option] for option in large["set"]]
    assert large["choice"] == large["set"][0]
    assert served == sorted(served, reverse=True)
    assert served[0] == max(large["probabilities"].values())
    assert sum(large["probabilities"].values()) == pytest.approx(1)
    assert set(small["set"]) <= set(large["set"])


@given(percents, st.floats(0.5, 0.99))
def test_a_scores_set_is_a_run_of_levels(file, raw, level):
    answer = {"type": "score", "probabilities": {str(at): each for at, each in enumerate(raw)}}
    got, _ = run(answer, World("score", 6).asked, file, model=WORLD.model, coverage=level)
    levels = sorted(map(int, got["set"]))
    assert got["coverage"] >= level - 1e-9
    assert levels == list(range(levels[0], levels[-1] + 1))


def test_an_answer_gets_the_same_bits_alone_and_in_a_crowd_and_deciding_changes_nothing(file):
    rows = WORLD.rows(seeded(2), 200) + World("score", 6).rows(seeded(3), 100)
    untouched = copy.deepcopy(rows)
    asks = [{"coverage": 0.9, "max_error": 0.1, "trust": True}, {"coverage": 0.99}, {}]
    cases = [
        read_case(
            row, row["response"], read_wishes(asks[at % 3]).asks(row), language="en", state_length=10, embeddings={}
        )
        for at, row in enumerate(rows)
    ]
    assert decide(file, cases) == [decide(file, [case])[0] for case in cases]
    assert rows == untouched

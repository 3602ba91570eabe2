"""Questions that change their words: ids, changes that do not count, and advice on those that do."""

import json
import re
import unicodedata
from dataclasses import replace
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrant
from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import calibrator_from
from calibrant.calibration.merging import merged
from calibrant.calibration.rewording import rewordings
from calibrant.wire.questions import Question, read_question
from tests.support.life import USUAL
from tests.support.service import eventually
from tests.support.tables import records_of
from tests.support.upstream import labels_for, replaying
from tests.support.worlds import seeded

IDS = {"question_ids": {"q": "routing"}}
CURLY = replace(USUAL, instructions=" Is it the “café’s” fault?\n")
PLAIN = replace(USUAL, instructions='Is it the "café\'s" fault?')


def on_day(day):
    return replace(USUAL, instructions=f"Today is day {day} of March. Which team?")


def thirty_days():
    return [row for day in range(1, 31) for row in on_day(day).rows(seeded(day), 50)]


def treatment(calibration, world, **fields):
    row = world.rows(seeded(), 1)[0] | fields
    return calibration.apply(row, row["response"], coverage=0.9, max_error=0.1)["x_calibrant"]["answers"]["q"]


def test_thirty_dates_make_one_group_under_an_id_and_serve_a_new_date():
    with pytest.warns(calibrant.Notice, match="'q' has 30 wordings.*question_ids"):
        apart = calibrant.fit(thirty_days())
    assert (len(apart.calibrator.groups), treatment(apart, on_day(31))["note"]) == (30, "unseen_question")

    together = calibrant.fit([row | IDS for row in thirty_days()])
    assert [group.items for group in together.calibrator.groups.values()] == [1500]
    assert treatment(together, on_day(31), **IDS) == {"group": "q:en", "scope": "question_language"}
    assert b"March" not in together.content
    for other in (replace(on_day(31), width=4), replace(on_day(31), kind="score")):
        assert treatment(together, other, **IDS)["note"] == "unseen_question"
    assert len(calibrant.report([row | IDS for row in thirty_days()], together).groups) == 1


def test_a_table_takes_its_ids_from_a_whole_request():
    request = {"questions": {"q": on_day(1).asked}} | IDS
    calibration = calibrant.fit(records_of(USUAL.rows(seeded(), 200), ["q"]), questions=request, model=USUAL.model)
    assert treatment(calibration, on_day(2), **IDS)["group"] == "q:en"


def test_the_log_keeps_each_wording_and_a_job_fits_them_as_one(serve, new_database, upstream):
    service = serve(database_url=new_database())
    rows = thirty_days()[::5]
    service.decide_all(replaying(row, reference=row["id"], **IDS) for row in rows)
    assert b"question_ids" not in upstream.received[0].body
    assert service.label(labels_for(rows), "")["counted"]["answers"] == len(rows)
    assert service.recalibrate(activate="if-better")["activated"]
    tomorrow = replaying(on_day(31).rows(seeded(), 1)[0], coverage=0.9, **IDS)
    assert eventually(lambda: service.decide(tomorrow)["answers"]["q"]["coverage"]) == 0.9
    exported = [json.loads(line) for line in service.cli("export", "--labelled").stdout.splitlines()]
    assert {row["item"]: row["questions"] for row in exported} == {row["id"]: row["questions"] for row in rows}
    assert len(calibrant.fit(exported).calibrator.groups) == 1


@given(st.text(max_size=20), st.sampled_from(["NFC", "NFD"]), st.sampled_from(["", " ", "\n\t", "\xa0"]))
def test_surrounding_space_quotes_and_unicode_form_do_not_count_and_words_do(text, form, space):
    def question(instructions):
        return read_question({"type": "choice", "instructions": instructions, "criteria": {"a": instructions}}, {})

    plain = question(f'x{text}\'s "y"')
    changed = question(space + unicodedata.normalize(form, f"x{text}’s “y”") + space)
    assert plain.identity == changed.identity != question(f'x{text}\'s "z"').identity
    for each in (changed, changed.offering(["a", "unknown"])):
        from_log = Question(each.key, each.type, each.options, each.ordered, each.wording)
        assert from_log.keys == each.keys
    assert plain.offering(["unknown"]).identity == changed.offering(["unknown"]).identity != plain.identity


def test_such_variants_are_fitted_as_one_and_adding_an_id_loses_nothing():
    calibration = calibrant.fit(CURLY.rows(seeded(), 100) + PLAIN.rows(seeded(1), 100))
    decomposed = replace(USUAL, instructions=unicodedata.normalize("NFD", PLAIN.instructions))
    assert {treatment(calibration, world)["group"] for world in (CURLY, PLAIN, decomposed)} == {"q:en"}
    assert treatment(calibration, PLAIN, **IDS)["group"] == "q:en"


def test_a_file_that_knows_the_exact_wording_still_serves_it_and_gives_way_in_a_merge():
    fields = json.loads(calibrant.fit(CURLY.rows(seeded(), 200)).content)
    fields["calibrant"] |= {"format": 1, "questions": {}}
    # The key that release 0.1.0 gave this wording.
    fields["calibrant"]["groups"][0] |= {"name": "old", "serves": {"e53f666d865aad18": ["en"]}}
    old = json.dumps(fields).encode()
    assert treatment(calibrant.Calibration(old), CURLY)["group"] == "old"
    new = calibrant.fit(CURLY.rows(seeded(1), 200)).content
    assert list(calibrator_from(merged(read_file(old), read_file(new))).groups) == ["q:en"]


def test_the_dashboard_and_the_job_say_what_differs_and_their_remedy_works(serve):
    service = serve()
    service.upload(calibrant.fit(on_day(1).rows(seeded(), 300)).content)
    rows = on_day(2).rows(seeded(1), 5)
    service.decide_all(replaying(row, coverage=0.9) for row in rows)
    for said in (unescape(service.get("/ui").text), service.recalibrate()["reason"]):
        assert "'q' has no promise, since it differs from the fitted 'q': it says '2' where that said '1'" in said
        ids = json.loads(re.search(r'send "question_ids": (\{.*?\})', said)[1])
    assert service.decide(replaying(rows[0], coverage=0.9, question_ids=ids))["answers"]["q"]["coverage"] == 0.9
    wider = replace(on_day(2), width=4).rows(seeded(), 1)[0]
    assert service.decide(replaying(wider, coverage=0.9, question_ids=ids))["answers"]["q"]["coverage"] is None
    both = on_day(1).rows(seeded(), 100) + [row | {"question_ids": ids} for row in on_day(2).rows(seeded(1), 100)]
    assert [group.items for group in calibrant.fit(both).calibrator.groups.values()] == [200]


def test_advice_names_new_options_and_a_missing_id_and_spares_other_questions():
    calibrator = calibrant.fit([row | IDS for row in USUAL.rows(seeded(), 100)]).calibrator
    (options,) = rewordings(calibrator, [("q", replace(USUAL, width=4).question)])
    assert "it adds the options 'o003'; undo that, or label" in options
    (missing,) = rewordings(calibrator, [("q", on_day(1).question)])
    assert 'send "question_ids": {"q":"routing"}' in missing
    assert rewordings(calibrator, [("mood", replace(USUAL, instructions="How angry are they?").question)]) == []


def test_labels_from_before_an_id_join_those_under_it():
    calibration = calibrant.fit(USUAL.rows(seeded(), 1000) + [row | IDS for row in USUAL.rows(seeded(1), 30)])
    assert [group.items for group in calibration.calibrator.groups.values()] == [1030]
    assert treatment(calibration, USUAL) == treatment(calibration, on_day(1), **IDS)


def test_an_operators_stop_outlasts_a_refit_under_an_id(serve):
    service = serve()
    service.upload(calibrant.fit(USUAL.rows(seeded(), 500)).content)
    service.post("/admin/suspensions", json={"group": "q:en"})
    service.upload(calibrant.fit([row | IDS for row in USUAL.rows(seeded(1), 500)]).content, "?merge=true")
    reply = service.decide(replaying(on_day(1).rows(seeded(), 1)[0], max_error=0.2, **IDS))
    assert reply["x_calibrant"]["answers"]["q"]["note"] == "suspended"

"""Copies are one piece of evidence, and a truth may lie outside the options."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

import calibrant
from calibrant.evidence.items import with_copies_joined
from calibrant.wire.copies import fingerprint
from tests.support.upstream import QUESTIONS, REQUEST
from tests.support.worlds import World, seeded

WORLD = World(width=4, signal=5, noise=0.5, rounded=False)


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 12)), min_size=1, max_size=25))
def test_items_that_share_a_copy_are_joined_through_any_chain(pairs):
    items, copies = map(np.array, zip(*pairs, strict=True))
    linked = copies > 0
    edges = coo_array((np.ones(linked.sum()), (items[linked], 13 + copies[linked])), shape=(26, 26))
    component = csgraph.connected_components(edges.tocsr(), directed=False)[1][items]
    assert with_copies_joined(items, copies).tolist() == [items[component == each].min() for each in component]


def test_rows_with_the_same_state_and_question_are_one_item_unless_they_say_otherwise():
    rows = WORLD.rows(seeded(), 30)
    copies = [row | {"id": f"{row['id']} again"} for row in rows]
    reworded = [row | {"questions": {"q": replace(WORLD, instructions="Which?").asked}} for row in copies]

    def items(more):
        return calibrant.report(rows + more).overall.items

    assert items(copies) == 30
    assert items(reworded) == items([row | {"item": row["id"]} for row in copies]) == 60
    assert calibrant.report([row | {"state": ""} for row in rows + copies]).overall.items == 60
    assert calibrant.fit(rows + copies).content == calibrant.fit(copies + rows[::-1]).content


def test_one_huge_item_does_not_erase_automation():
    rows = WORLD.rows(seeded(), 1000)

    def automated(more):
        kept = calibrant.report(WORLD.rows(seeded(1), 2000), calibrant.fit(rows + more)).overall.max_error
        return next(each.share for each in kept if each.level == 0.05)

    alone = automated([])
    assert alone > 0.5
    assert automated([rows[0] | {"id": f"probe {at}"} for at in range(3000)]) == pytest.approx(alone, abs=0.03)
    assert automated([row | {"item": "0"} for row in WORLD.rows(seeded(2), 1000)]) == pytest.approx(alone, abs=0.06)


def test_the_log_knows_copies_by_a_keyed_hash_with_their_images(serve, tmp_path):
    service = serve()

    def with_image(name, content):
        request = json.dumps(REQUEST | {"state": f"See <image:{name * 32}>"})
        parts = {"request": (None, request), name * 32: (f"{name}.png", content)}
        return service.ask(None, files=parts).json()

    replies = [service.decide(REQUEST) for _ in range(3)] + [service.decide(REQUEST | {"state": None}) for _ in "ab"]
    replies += [with_image("a", b"one"), with_image("b", b"one"), with_image("c", b"two")]
    ids = [reply["x_calibrant"]["decision_id"] for reply in replies]
    service.label([{"decision_id": each, "question": "team", "label": "sales"} for each in ids])
    assert service.get("/admin/report").json()["overall"]["items"] == 5
    (tmp_path / "rows.jsonl").write_text(service.cli("export").stdout)
    assert calibrant.report(tmp_path / "rows.jsonl").overall.items == 5

    with closing(sqlite3.connect(service.data_dir / "calibrant.db")) as database:
        dump = "\n".join(database.iterdump())
    guesses = REQUEST["state"], fingerprint(REQUEST["state"]), blake2b(REQUEST["state"].encode()).hexdigest()[:16]
    assert not any(guess in dump for guess in guesses)


def test_none_of_these_is_an_error_and_a_miss_for_every_set():
    random = seeded()

    def rows(count):
        drawn = WORLD.rows(random, count)
        return [row | {"targets": {"q": "None Of These"}} if random.random() < 0.07 else row for row in drawn]

    calibration = calibrant.fit(rows(3000))
    later = rows(4000)
    answers = calibrant.apply(later, calibration, coverage=0.9, max_error=0.05).records()
    covered = np.mean([each["label"] in each["set"] for each in answers])
    assert covered == pytest.approx(0.9, abs=0.02)
    assert not any(each["automate"] for each in answers)
    assert calibrant.apply(later[:1], calibration, coverage=0.95).records()[0]["coverage"] is None
    assert "0.95" not in json.loads(calibration.content)["conformal"]["default"]
    figures = calibrant.report(later, calibration).groups[0]
    assert figures.accuracy == pytest.approx(np.mean([each["label"] == each["choice"] for each in answers]))
    assert figures.sets[1].coverage == pytest.approx(covered)
    assert (figures.sets[1].by_option[0].option, figures.sets[1].by_option[0].coverage) == ("none of these", 0)


def test_none_of_these_is_logged_and_exported_unless_an_option_has_that_name(serve):
    service = serve()
    own = QUESTIONS["team"] | {"criteria": {"billing": None, "None of these": None}}
    answer = {"type": "choice", "probabilities": {"billing": 0.1, "None of these": 0.9}}
    service.decide(REQUEST | {"reference": "outside"})
    service.decide(
        REQUEST | {"reference": "option", "questions": {"team": own}, "x_reply": {"answers": {"team": answer}}}
    )
    service.label([{"reference": each, "question": "team", "label": "NONE OF THESE"} for each in ("outside", "option")])
    exported = [json.loads(line)["targets"]["team"]["label"] for line in service.cli("export").stdout.splitlines()]
    assert exported == ["none of these", "None of these"]
    assert service.get("/admin/report").json()["overall"]["accuracy"] == 0.5
    (logged,) = service.get("/admin/decisions?reference=outside").json()["decisions"]
    assert logged["labels"][0]["label"] == "none of these"
    assert "says <bdi>none of these" in service.get(f"/ui/decisions/{logged['id']}").text

"""The promises with text, by seeded simulation. Each check is also shown to fail when its maths is broken."""

from dataclasses import replace

import numpy as np

from calibrant.fitting import text, vocabulary
from calibrant.stats.kernel import KernelRidge
from tests.support import writers
from tests.support.guarantees import TEXT_CASES, study
from tests.support.life import GIVEN_AWAY, Life


def outcome(name, fits=8, **changes):
    return study(rounded=True, fits=fits, **TEXT_CASES[name] | changes)


def holds(found):
    coverage = found.coverage[0.9]
    covers = np.mean(coverage) >= 0.9 - 2.5 * np.std(coverage) / np.sqrt(len(coverage))
    return covers and sum(found.broken[0.1]) <= 1


def test_useful_text_keeps_the_promises_and_fails_them_if_it_is_not_held_out(monkeypatch):
    found = outcome("Useful")
    assert holds(found)
    assert np.mean(found.reads_text) > 0.7
    monkeypatch.setattr(KernelRidge, "held_out", lambda ridge, _: ridge._features @ ridge.weights())
    assert not holds(outcome("Useful"))


def test_useless_text_is_not_chosen():
    found = outcome("Useless", fits=20)
    assert holds(found)
    assert not any(found.reads_text)


def test_near_copies_keep_the_promises_and_fail_them_if_they_are_not_found(monkeypatch):
    assert holds(outcome("Useless, each ticket resent four times"))
    monkeypatch.setattr(text, "join_near_copies", lambda texts, items, answers: items)
    assert not holds(outcome("Useless, each ticket resent four times"))


def test_so_do_bursts_of_them():
    assert holds(outcome("Useless, in bursts of 25", fits=5))


def test_a_held_out_answer_cannot_use_a_word_that_it_alone_brings_to_three_items(monkeypatch):
    assert holds(outcome("Only rare words tell"))
    monkeypatch.setattr(vocabulary.Vocabulary, "without_any_one_item", lambda whole: whole)
    assert not holds(outcome("Only rare words tell"))


def test_a_word_that_gave_the_label_away_in_the_sample_alone_is_caught():
    history = Life(GIVEN_AWAY, seed=0).run()
    assert history.bound_broken(GIVEN_AWAY.change)
    assert not history.bound_broken(GIVEN_AWAY.change + 5)
    unchanged = Life(replace(GIVEN_AWAY, later=replace(GIVEN_AWAY.world, writer=writers.giving_away)), seed=0).run()
    assert not unchanged.suspended

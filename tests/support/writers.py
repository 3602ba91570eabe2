"""Simulated states. A writer is given the random generator and the labels, and gives a state for each."""

from functools import cache

import numpy as np

_LETTERS = list("abcdefghijklmnopqrstuvwxyz")
_VOCABULARY = 3000
_TOPIC_WORDS = 12


@cache
def made_up_words(count=_VOCABULARY):
    random = np.random.default_rng(count)
    return np.array(["".join(random.choice(_LETTERS, random.integers(3, 9))) for _ in range(count)])


def _filler(random, count, length):
    """Words whose frequencies fall off as they do in real text."""
    ranks = (_VOCABULARY ** random.random((count, length))).astype(int) - 1
    return made_up_words()[ranks].astype(object)


def useless(random, gold, length=10):
    return [" ".join(words) for words in _filler(random, len(gold), length)]


def useful(random, gold, length=10):
    """Three words of each are of a topic, which is the label's half of the time."""
    words = _filler(random, len(gold), length)
    topics = np.where(random.random((len(gold), 3)) < 0.5, gold[:, None], random.choice(gold, (len(gold), 3)))
    words[:, 2:8:2] = made_up_words(5000)[topics * _TOPIC_WORDS + random.integers(_TOPIC_WORDS, size=topics.shape)]
    return [" ".join(each) for each in words]


def rarely_telling(random, gold):
    """Each names a customer, who always has the same label and writes about twice in 600 tickets."""
    customers = made_up_words(7000)[gold * 100 + random.integers(75, size=len(gold))]
    return [f"{state} {name}" for state, name in zip(useless(random, gold, 4), customers, strict=True)]


def giving_away(random, gold):
    """As in an export that was made after agents had added their notes."""
    notes = made_up_words(500)[gold]
    return [f"{state} resolution {note}" for state, note in zip(useless(random, gold), notes, strict=True)]


def misleading(random, gold):
    """The same notes, which now have nothing to do with the label."""
    return giving_away(random, random.permutation(gold))


def resent(random, answers, times=4):
    """Each ticket comes several times as an item of its own, with one word changed and a new number."""
    copies = []
    for answer in answers:
        for copy in range(times):
            words = answer.state.split()
            words[random.integers(len(words))] = random.choice(made_up_words())
            name = f"{answer.item}-{copy}"
            state = f"#{random.integers(10**4, 10**7)} {' '.join(words)}"
            copies.append(answer._replace(decision=name, item=name, state=state))
    return copies


def as_mail(text, padding=0):
    """HTML, with styles before the message and a quoted thread after it."""
    styles = ".x { color: #333; margin: 0 }\n" * (padding // 60)
    thread = "<p>Thank you for writing to us. We will answer <b>soon</b>.</p>\n" * (padding // 130)
    body = f"<p>{text}</p><blockquote>{thread}</blockquote>"
    return f"<html><head><style>{styles}</style></head><body>{body}</body></html>"

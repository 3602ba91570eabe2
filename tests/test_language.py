import json
import uuid
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from calibrant.wire.detection import detector
from calibrant.wire.questions import read_question
from calibrant.wire.request import language_of, languages_of
from tests.support.shared import shared, shared_rows


def test_detection_on_xsid():
    found = Counter((row["lang"], language_of({"state": row["state"]})) for row in shared_rows("minilm-xsid"))
    for language in ("en", "de", "tr"):
        assert found[language, language] >= 0.96 * 800
    assert sum(found["it", other] for other in ("en", "de", "tr")) <= 0.05 * 800


@pytest.mark.parametrize(
    ("fields", "header", "expected"),
    [
        ({"language": "PT_br", "lang": "de"}, "tr", "pt-br"),
        ({"lang": "de"}, "tr", "de"),
        ({"language": "auto", "state": "Meine Rechnung ist leider nicht angekommen."}, None, "de"),
        (
            {
                "state": {
                    "id": "T-1",
                    "messages": [{"from": "user", "text": "Faturam hâlâ gelmedi, yardım eder misiniz?"}],
                }
            },
            None,
            "tr",
        ),
        ({"state": "12345 !!"}, None, "und"),
        ({"state": None, "language": 7}, None, "und"),
        ({"state": {"count": 3}}, "<b>", "und"),
    ],
)
def test_given_then_detected_then_undetermined(fields, header, expected):
    assert language_of(fields, header) == expected


def test_the_shared_states_are_in_their_users_languages():
    states = map(json.loads, shared("faults/states.jsonl").read_text().splitlines())
    assert list(map(language_of, states)) == ["bn"] * 5 + ["de", "de", "tr"]


GERMAN = "Uns wurde dieselbe Rechnung zweimal abgebucht."
ENGLISH = "You are the assistant of an online shop, and you answer every customer briefly and politely."
AROUND = {
    "styles and entities": f"<html><style>{'p {color: red} ' * 900}</style><body><div>{GERMAN}&nbsp;</div>",
    "a banner in a table": "<table><td><b>WARNING:</b> This message came from an external source.</td></table>"
    + GERMAN,
    "a wrapped banner": f"[EXTERNAL EMAIL] Do not click links or\nopen attachments from strangers.\n{GERMAN}",
    "a legal footer": f"{GERMAN}\n\nThis message is confidential. If you are not the intended recipient, delete it.",
    "headers": f"From: Anna <anna@example.org>\nDate: Monday, 4 January\nContent-Type: text/plain\n\n{GERMAN}",
    "a quoted reply": f"{GERMAN}\n\nOn Monday, the support team wrote:\n> {ENGLISH}",
    "a reply below a quote": f"On Monday, the support team wrote:\n> {ENGLISH}\n\n{GERMAN}",
    "a tag": f"[EXTERNAL EMAIL] {GERMAN}\n\nBest regards\nAnna",
    "a signature": f"{GERMAN}\n\nMehmet Yılmaz\nHead Of Customer Success",
    "ids": {"id": "0b9f6c1e-7a44-4d0e-9c1b-5be2f0a7d3aa", "name": "Krzysztof Wiśniewski", "message": GERMAN},
    "a flat chat": f"system: {ENGLISH * 2}\nuser: {GERMAN}",
    "pairs": [["system", ENGLISH], ["human", GERMAN]],
    "a link": f"https://shop.example.org/your/orders/where-is-my-parcel-and-when-will-it-arrive {GERMAN}",
    "a chat": {"messages": [{"role": "assistant", "content": ENGLISH}, {"role": "user", "content": GERMAN}]},
    "parts": [{"role": "developer", "content": ENGLISH}, {"role": "user", "content": [{"text": GERMAN}]}],
    "a system field": {"system": ENGLISH, "ticket": GERMAN},
    "an embedded file": {"scan": "data:image/png;base64," + "theQuickBrownFox" * 99, "body": GERMAN},
}


@pytest.mark.parametrize("name", AROUND)
def test_what_stands_around_a_text_does_not_speak_for_it(name):
    assert language_of({"state": AROUND[name]}) == "de"


@pytest.mark.parametrize(
    "state",
    [
        f"{ENGLISH} {GERMAN}",
        {"subject": ENGLISH, "body": "我要退款，订单没有收到"},
        f"{ENGLISH}\n-----Original Message-----\n{GERMAN}",
        f"{GERMAN}\n{ENGLISH * 9}",
        {"a": ENGLISH, "b": GERMAN},
    ],
)
def test_a_state_in_two_languages_has_none(state):
    assert language_of({"state": state}) == "und"


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("எனது பணத்தை திரும்பப் பெற விரும்புகிறேன்", "ta"),
        ("Meiltä on veloitettu sama lasku kahdesti.", "fi"),
        ("Kétszer vonták le ugyanazt a számlát.", "hu"),
        ("Nimetozwa mara mbili kwa ankara moja, tafadhali nirudishie pesa.", "sw"),
    ],
)
def test_a_rarer_language_is_not_taken_for_a_common_one(text, tag):
    assert language_of({"state": text}) == tag


def test_an_images_name_changes_neither_language_nor_question():
    names = [f"<image:{uuid.UUID(int=at * 7**43).hex}>" for at in range(40)]
    assert {language_of({"state": f"{name} Is it broken?"}) for name in names} == {"en"}
    assert {language_of({"state": name}) for name in names} == {"und"}
    assert len({read_question({"type": "noul", "instructions": [f"Like {name}?"]}, {}) for name in names}) == 1


@given(strategies.lists(strategies.text(max_size=60) | strategies.sampled_from([GERMAN, ENGLISH]), max_size=6))
def test_a_state_has_the_same_language_in_any_company(states):
    requests = [({"state": state}, None) for state in states]
    assert languages_of(requests) == [language_of(fields) for fields, _ in requests]


def test_scores_are_those_of_the_library():
    library = LanguageIdentifier.from_model_file(MODEL_FILE)
    texts = [GERMAN, ENGLISH, "আমি আমার টাকা ফেরত চাই", "ha ha ha ha ha"]
    for text, scores in zip(texts, detector().scores(texts), strict=True):
        theirs = dict(library.rank(text))
        gaps = [theirs[tag] - scores[detector().tags.index(tag)] for tag in ("de", "en", "hi", "tr")]
        assert np.ptp(gaps) < 0.03 * len(text.encode())

from collections import Counter

import pytest

from calibrant.wire.request import language_of
from tests.support.shared import shared_rows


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

"""An imported file gives what JevOss's arithmetic gives: on its own recorded rows, and on made-up ones."""

import math

import pytest

from tests.support import helpdesk
from tests.support.shared import read_lines, shared
from tests.support.upstream import replaying

LEVELS = ("0.8", "0.9", "0.95")
FILE = {
    "temperatures": {"default": 1.7, "choice": 2.4, "choice:de": 3.1, "noul:tr": 0.9},
    "conformal": {
        "default": {"0.8": 0.61, "0.9": 0.83, "0.95": 0.97},
        "choice:tr": {"0.8": 0.02, "0.9": 0.7, "0.95": 0.99},
    },
    "fitted_on": 600,
}


def looked_up(table, question_type, language):
    return next(table[key] for key in (f"{question_type}:{language}", question_type, "default") if key in table)


def by_hand(answer, language):
    """The published arithmetic, with none of Calibrant's code."""
    raw = answer.get("probabilities") or {"no": 1 - answer["noul"], "yes": answer["noul"]}
    temperature = looked_up(FILE["temperatures"], answer["type"], language)
    weights = {option: math.pow(max(share, 1e-12), 1 / temperature) for option, share in raw.items()}
    calibrated = {option: weight / sum(weights.values()) for option, weight in weights.items()}
    if answer["type"] == "noul":
        return {"noul": calibrated["yes"]}
    falling = sorted(calibrated, key=lambda option: (-calibrated[option], option != answer.get("choice")))
    sets = {
        level: [option for option in falling if 1 - calibrated[option] <= quantile] or falling[:1]
        for level, quantile in looked_up(FILE["conformal"], answer["type"], language).items()
    }
    return {"probabilities": calibrated, "sets": sets}


def made_up():
    rows = helpdesk.tickets(150, seed=4)
    for row in rows:
        row["expected"] = {name: by_hand(answer, row["lang"]) for name, answer in row["response"]["answers"].items()}
    return FILE, rows


def recorded():
    return shared("golden/calibration.json").read_bytes(), read_lines(shared("golden/answers.jsonl.gz"))


@pytest.mark.parametrize("golden", [made_up, recorded])
def test_every_golden_row_gets_its_probabilities_and_sets(serve, golden):
    file, rows = golden()
    service = serve()
    service.upload(file)
    for level in LEVELS:
        replies = service.decide_all(replaying(row, coverage=float(level)) for row in rows)
        for row, reply in zip(rows, replies, strict=True):
            for name, expected in row["expected"].items():
                answer = reply["answers"][name]
                field = "noul" if "noul" in expected else "probabilities"
                assert answer[field] == pytest.approx(expected[field], abs=1e-6)
                assert answer.get("set") == expected.get("sets", {}).get(level)

"""A comparison as tables of text, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import NamedTuple

from calibrant.comparing.figures import Comparison, Contender, Measure, Movement, Reading
from calibrant.reports.html import ABSENT, number, percent


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


class _Shown(NamedTuple):
    """`layout` is a format for its numbers."""

    title: str
    layout: str = ",.3f"


def tables_of(comparison: Comparison) -> Iterator[Table]:
    contenders = comparison.contenders
    names = [each.name for each in contenders]
    measures = {
        name: shown for name, shown in _measures(comparison).items() if any(name in c.readings for c in contenders)
    }

    def side_by_side() -> Iterator[list[str]]:
        yield ["Rank", *(str(each.rank) for each in contenders)]
        for name, shown in measures.items():
            yield [shown.title, *(_value(each.readings.get(name), shown) for each in contenders)]
        yield ["Distinct top probabilities", *(f"{each.distinct_probabilities:,}" for each in contenders)]
        if any(each.unanswered for each in contenders):
            yield ["Not answered, and so left out for all", *(f"{each.unanswered:,}" for each in contenders)]

    title = f"On {comparison.answers:,} labelled answers of {comparison.items:,} items"
    yield Table(title, ["", *names], list(side_by_side()))
    if rivals := contenders[1:]:
        rows = [
            [shown.title, *(_difference(each.readings.get(name), shown) for each in rivals)]
            for name, shown in measures.items()
        ]
        yield Table(f"Difference from {names[0]}, with a paired 95% interval", ["", *names[1:]], rows)
    if keys := comparison.answer_keys:
        rows = [[key.source, f"{key.n:,}", *map("{:.3f} ({})".format, key.nll, key.ranks), key.ranking] for key in keys]
        yield Table("Calibrated log loss (rank) under each answer key", ["Key", "Labels", *names, "Ranking"], rows)
    for contender in contenders:
        yield from _repeats(contender)


def _measures(comparison: Comparison) -> dict[Measure, _Shown]:
    return {
        "nll": _Shown("Log loss, calibrated"),
        "brier": _Shown("Brier, calibrated"),
        "accuracy": _Shown("Accuracy, calibrated", ".1%"),
        "raw_nll": _Shown("Log loss, raw"),
        "raw_brier": _Shown("Brier, raw"),
        "raw_accuracy": _Shown("Accuracy, raw", ".1%"),
        "set_size": _Shown(f"Set size at coverage {comparison.coverage:g}", ",.2f"),
        "automated": _Shown(f"Automated at max_error {comparison.max_error:g}", ".1%"),
        "certain": _Shown("Raw answers of exactly 1", ".1%"),
        "seconds": _Shown("Seconds a request"),
        "tokens": _Shown("Tokens a request", ",.1f"),
        "cost": _Shown("Cost a request", ".3g"),
    }


def _value(reading: Reading | None, shown: _Shown) -> str:
    return format(reading.value, shown.layout) if reading else ABSENT


def _difference(reading: Reading | None, shown: _Shown) -> str:
    if reading is None or reading.interval is None:
        return ABSENT
    difference, low, high = (format(each, f"+{shown.layout}") for each in (reading.difference, *reading.interval))
    return f"{difference} ({low} to {high})"


def _repeats(contender: Contender) -> Iterator[Table]:
    def row(name: str, movement: Movement) -> list[str]:
        shares = movement.moved, movement.top_flips, movement.automate_flips
        return [name, f"{movement.n:,}", number(movement.spread), *map(percent, shares)]

    if repeats := contender.repeats:
        headings = ["Raw confidence", "Answers", "Standard deviation", "Moves", "Top option flips", "Automate flips"]
        bands = [row(f"{band.low:g}–{band.high:g}", band) for band in repeats.bands]
        yield Table(f"{contender.name}, asked again", headings, [*bands, row("All", repeats.overall)])

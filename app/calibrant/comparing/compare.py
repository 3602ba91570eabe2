"""Put contenders side by side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibrant.comparing.entries import Entry
from calibrant.comparing.figures import Comparison, Contender, KeyRanking, Measure, Reading
from calibrant.comparing.ranking import FEWEST_ITEMS, Ranking, ranking_of
from calibrant.comparing.repeats import repeats_of
from calibrant.comparing.trial import Trial, trial_of
from calibrant.comparing.yields import Yield, yield_of
from calibrant.errors import Invalid
from calibrant.evidence.columns import Evidence
from calibrant.promises.asks import Ask
from calibrant.reports.figures import Interval
from calibrant.reports.keys import compared_sources, under_key
from calibrant.stats.arrays import Bools, Floats, mean_and_error
from calibrant.stats.metrics import Z_95


class _Column(NamedTuple):
    """A value (n,) for each answer, or NaN, and its weight in the mean."""

    values: Floats
    weights: Floats


def compare(entries: list[Entry], sets: Ask, bound: Ask) -> Comparison:
    """Raises Invalid with too few items."""
    trials = [trial_of(entry.evidence) for entry in entries]
    ranking = ranking_of(trials)
    if ranking is None:
        raise Invalid.at(
            (),
            f"{entries[0].evidence.items} labelled items were answered by every contender, and a comparison needs "
            f"{FEWEST_ITEMS}; label more, and give rows the same `id` and `lang` in every file",
        )
    shared = entries[0].evidence.take(ranking.among)
    columns = [_columns(entry, trial, ranking.among) for entry, trial in zip(entries, trials, strict=True)]
    asks: dict[Measure, Ask] = {"set_size": sets, "automated": bound}
    yields = [{name: yield_of(trial.groups, ask, shared.items) for name, ask in asks.items()} for trial in trials]
    contenders = []
    for at, (entry, trial) in enumerate(zip(entries, trials, strict=True)):
        readings = {name: _mean(own, columns[0].get(name) if at else None, shared) for name, own in columns[at].items()}
        readings |= {name: _yielded(own, yields[0][name] if at else None) for name, own in yields[at].items()}
        contender = Contender(
            name=entry.name,
            models=entry.evidence.catalogue.models,
            rank=ranking.ranks[at],
            unanswered=entry.unanswered,
            distinct_probabilities=len(np.unique(entry.evidence.raw_on(entry.evidence.top)[ranking.among])),
            readings=readings,
            repeats=repeats_of(trial, entry.repeats, bound) if entry.repeats else None,
        )
        contenders.append(contender)
    return Comparison(
        answers=len(shared),
        items=shared.items,
        coverage=sets.level,
        max_error=bound.level,
        verdict=_verdict(contenders),
        contenders=contenders,
        answer_keys=list(_by_key(entries, ranking)),
    )


def _columns(entry: Entry, trial: Trial, among: Bools) -> dict[Measure, _Column]:
    """Those that the contender has."""
    evidence = entry.evidence
    of_traffic: dict[Measure, Floats] = {
        "nll": trial.calibrated.soft_nll,
        "brier": trial.calibrated.soft_brier,
        "accuracy": trial.calibrated.accuracy,
        "raw_nll": trial.raw.soft_nll,
        "raw_brier": trial.raw.soft_brier,
        "raw_accuracy": trial.raw.accuracy,
        "certain": (evidence.raw_on(evidence.top) >= 1).astype(np.float64),
    }
    seconds, tokens, cost = entry.expenses.T
    of_requests: dict[Measure, Floats] = {"seconds": seconds, "tokens": tokens, "cost": cost}
    return {
        name: _Column(values[among], evidence.say[among])
        for name, values in (of_traffic | of_requests).items()
        if np.isfinite(values[among]).any()
    }


def _mean(own: _Column, first: _Column | None, shared: Evidence) -> Reading:
    is_known = np.isfinite(own.values)
    value = float(np.average(own.values[is_known], weights=own.weights[is_known]))
    if first is None or not (is_paired := is_known & np.isfinite(first.values)).any():
        return Reading(value=value, difference=None, interval=None)
    differences = own.values[is_paired] - first.values[is_paired]
    difference, error = mean_and_error(differences, shared.item[is_paired], own.weights[is_paired])
    return Reading(value=value, difference=difference, interval=_around(difference, error))


def _yielded(own: Yield, first: Yield | None) -> Reading:
    if first is None:
        return Reading(value=own.value, difference=None, interval=None)
    difference = own.value - first.value
    error = float(np.std(own.replicas - first.replicas, ddof=1))
    return Reading(value=own.value, difference=difference, interval=_around(difference, error))


def _around(difference: float, error: float) -> Interval | None:
    return (difference - Z_95 * error, difference + Z_95 * error) if np.isfinite(error) else None


def _by_key(entries: list[Entry], overall: Ranking) -> Iterator[KeyRanking]:
    """Each key gets fits of its own, as it would if it were the only one."""
    for source in compared_sources(entries[0].evidence) if len(entries) > 1 else ():
        ranking = ranking_of([trial_of(under_key(entry.evidence, source)) for entry in entries])
        if ranking is None:
            continue
        is_reversed = any((loser, winner) in ranking.wins for winner, loser in overall.wins)
        yield KeyRanking(
            source=source,
            n=int(ranking.among.sum()),
            nll=ranking.nll,
            ranks=ranking.ranks,
            ranking="reversed" if is_reversed else "survives" if ranking.wins == overall.wins else "unclear",
        )


def _verdict(contenders: list[Contender]) -> str:
    leaders = [each.name for each in contenders if each.rank == 1]
    if len(contenders) == 1:
        return f"{leaders[0]} has no rival here."
    if len(leaders) == 1:
        return f"{leaders[0]} is the best, by calibrated log loss."
    return f"{' and '.join(leaders)} tie, by calibrated log loss: these labels cannot tell them apart."

"""What `fit` prints."""

from pathlib import Path

import numpy as np

from calibrant.cli.terminal import say, table
from calibrant.fitting.fit import Fit
from calibrant.fitting.group import FittedGroup
from calibrant.fitting.trust import Estimate, ProbeTrial
from calibrant.promises.asks import Ask, every_ask
from calibrant.promises.recall import Recall
from calibrant.reports.html import ABSENT, number, percent
from calibrant.stats.forecast import MULTIPLES, Prospect

# Less would be printed as none.
_LEAST_CHANGE_SHOWN = 0.0005


def print_fit(fit: Fit, out: Path, *, with_trust: bool) -> None:
    table(
        "Held-out figures, raw → calibrated",
        ("Group", "Scope", "Labels", "Accuracy", "Log loss", "ECE", "Text"),
        map(_figures, fit.groups),
    )
    asks = every_ask(lambda kind: kind.printed_levels)
    table(
        "Promises, on held-out answers. In brackets, the range that real coverage may fall in",
        ("Group", *(f"{ask.kind.name} {ask.level}" for ask in asks)),
        (
            (group.spec.name_of(segment), *(group.outlook(ask, segment) for ask in asks))
            for group in fit.groups
            for segment in group.cohorts
        ),
    )
    table(
        "Recall of each question's rarest option",
        ("Group", "Option", "Its labels", *(f"recall {level}" for level in Recall.printed_levels)),
        (_recall(group, segment) for group in fit.groups if group.spec.scope != "pooled" for segment in group.cohorts),
    )
    table(
        "Forecast: the share automated with more labels, and its likely range",
        ("Group", "max_error", *(f"{multiple} times the labels" for multiple in MULTIPLES)),
        (
            (group.spec.name, str(level), *map(_share_automated, prospects))
            for group in fit.groups
            for level, prospects in group.forecast.items()
        ),
    )
    if with_trust:
        table(
            "Predicted error (trust) on held-out answers, with 95% intervals",
            ("Model", "Features", "RMSE", "AUROC", "Pearson", "p", "Used"),
            (_trial(model, trial) for model, trials in fit.trust.items() for trial in trials),
        )
    for group in fit.groups:
        if group.changed >= _LEAST_CHANGE_SHOWN:
            gain = 100 * (group.held_out.accuracy - group.raw.accuracy)
            change = f"the top option changes in {group.changed:.1%} of answers"
            say(f"{group.spec.name}: {change}, for {gain:+.1f} points of accuracy.")
    if any(group.spec.scaling.text for group in fit.groups):
        say("A group that reads text promises nothing without a state. --no-text leaves words out of the file.")
    if fit.unserved:
        say(f"{fit.unserved:,} answers are in no group; answers like them will get a note and no promise.")
    say(f"Wrote {out}.")


def _figures(group: FittedGroup) -> list[str]:
    return [
        group.spec.name,
        group.spec.scope,
        f"{len(group.evidence):,}",
        f"{percent(group.raw.accuracy)} → {percent(group.held_out.accuracy)}",
        f"{number(group.raw.nll)} → {number(group.held_out.nll)}",
        f"{number(group.raw.ece)} → {number(group.held_out.ece)}",
        "yes" if group.spec.scaling.text else "no",
    ]


def _recall(group: FittedGroup, segment: str | None) -> list[str]:
    options = group.evidence.key_at(0).question.options
    gold = group.evidence.gold
    counts = np.bincount(gold[gold >= 0], minlength=len(options))
    # One that was never the truth may be unused, so any other comes first.
    rarest = int(np.where(counts > 0, counts, len(gold) + 1).argmin())
    labels = int((gold[group.cohorts[segment].at] == rarest).sum())
    outlooks = [group.outlook(Ask(Recall, level, rarest), segment) for level in Recall.printed_levels]
    return [group.spec.name_of(segment), options[rarest], f"{labels:,}", *outlooks]


def _share_automated(prospect: Prospect) -> str:
    return f"{prospect.likely:.0%} ({prospect.low:.0%}–{prospect.high:.0%})"


def _trial(model: str, trial: ProbeTrial) -> list[str]:
    features = f"{trial.features} {trial.source}" if trial.source else trial.features
    estimates = map(_estimate, trial.figures.values())
    return [model, features, *estimates, number(trial.p_value), "yes" if trial.used else "no"]


def _estimate(estimate: Estimate | None) -> str:
    return f"{estimate.value:.3f} ({estimate.low:.2f}–{estimate.high:.2f})" if estimate else ABSENT

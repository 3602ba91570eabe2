"""What `fit` prints."""

from pathlib import Path

from calibrant.cli.terminal import say, table
from calibrant.fitting.fit import Fit
from calibrant.fitting.group import FittedGroup
from calibrant.fitting.trust import Estimate, ProbeTrial
from calibrant.reports.html import ABSENT, number, percent


def print_fit(fit: Fit, out: Path, *, allow_reorder: bool) -> None:
    table(
        "Held-out figures, raw → calibrated",
        ("Group", "Scope", "Labels", "Accuracy", "Log loss", "ECE"),
        map(_figures, fit.groups),
    )
    asks = list(fit.groups[0].outlook)
    table(
        "Promises, on held-out answers. In brackets, the range that real coverage may fall in",
        ("Group", *(f"{ask.kind.name} {ask.level}" for ask in asks)),
        ((group.spec.name, *group.outlook.values()) for group in fit.groups),
    )
    table(
        "Predicted error (trust) on held-out answers, with 95% intervals",
        ("Model", "Features", "RMSE", "AUROC", "Pearson", "p", "Used"),
        (_trial(model, trial) for model, trials in fit.trust.items() for trial in trials),
    )
    if gains := [f"{group.spec.name} {group.reorder_gain:+.1%}" for group in fit.groups if group.reorder_gain]:
        verb = "changed" if allow_reorder else "would change"
        say(f"--allow-reorder {verb} held-out accuracy: {', '.join(gains)}.")
    else:
        say("--allow-reorder shows no gain.")
    if fit.unserved:
        say(f"{fit.unserved:,} answers are too few for any group; answers like them will get a note and no promise.")
    say(f"Wrote {out}.")


def _figures(group: FittedGroup) -> list[str]:
    return [
        group.spec.name,
        group.spec.scope,
        f"{group.spec.labels:,}",
        percent(group.held_out.accuracy),
        f"{number(group.raw.nll)} → {number(group.held_out.nll)}",
        f"{number(group.raw.ece)} → {number(group.held_out.ece)}",
    ]


def _trial(model: str, trial: ProbeTrial) -> list[str]:
    features = f"{trial.features} {trial.source}" if trial.source else trial.features
    estimates = map(_estimate, trial.figures.values())
    return [model, features, *estimates, number(trial.p_value), "yes" if trial.used else "no"]


def _estimate(estimate: Estimate | None) -> str:
    return f"{estimate.value:.3f} ({estimate.low:.2f}–{estimate.high:.2f})" if estimate else ABSENT

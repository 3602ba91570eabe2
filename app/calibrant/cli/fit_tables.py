"""What `fit` prints."""

from pathlib import Path

from calibrant.cli.terminal import say, table
from calibrant.fitting.fit import Fit
from calibrant.fitting.promises import SHOWN_COVERAGE, SHOWN_ERRORS, FittedGroup
from calibrant.reports.html import ABSENT, number, percent
from calibrant.stats.conformal import labels_needed


def print_fit(fit: Fit, out: Path, *, allow_reorder: bool) -> None:
    def moved(group: FittedGroup, name: str) -> str:
        return f"{number(group.before[name])} → {number(group.after[name])}"

    table(
        "Held-out figures, raw → calibrated",
        ("Group", "Scope", "Labels", "Accuracy", "Log loss", "ECE"),
        (
            (
                each.spec.name,
                each.spec.scope,
                f"{each.spec.labels:,}",
                percent(each.after["accuracy"]),
                moved(each, "nll"),
                moved(each, "ece"),
            )
            for each in fit.groups
        ),
    )
    table(
        "Promises: mean set size (with the range that real coverage may fall in), and the share automated",
        ("Group", *(f"Sets at {level}" for level in SHOWN_COVERAGE), *(f"max_error {level}" for level in SHOWN_ERRORS)),
        (
            (
                each.spec.name,
                *(_sets(each, level) for level in SHOWN_COVERAGE),
                *(_automated(each, level) for level in SHOWN_ERRORS),
            )
            for each in fit.groups
        ),
    )
    table(
        "Predicted error (trust) on held-out answers, with 95% intervals",
        ("Model", "Features", "RMSE", "AUROC", "Pearson", "p", "Used"),
        (
            (
                *(model, " ".join(filter(None, (trial.features, trial.source)))),
                *(
                    f"{each[0]:.3f} ({each[1]:.2f}–{each[2]:.2f})" if each else ABSENT
                    for each in trial.figures.values()
                ),
                *(number(trial.p_value), "yes" if trial.used else "no"),
            )
            for model, trials in fit.trust.items()
            for trial in trials
        ),
    )
    gains = [f"{each.spec.name} {each.reorder_gain:+.1%}" for each in fit.groups if each.reorder_gain]
    verb = "changed" if allow_reorder else "would change"
    say(f"--allow-reorder {verb} held-out accuracy: {', '.join(gains)}." if gains else "--allow-reorder shows no gain.")
    if fit.unserved:
        say(f"{fit.unserved:,} answers are too few for any group; answers like them will get a note and no promise.")
    say(f"Wrote {out}.")


def _sets(group: FittedGroup, level: float) -> str:
    if found := group.sets.get(level):
        return f"{found.size:.2f} ({found.low:.0%}–{found.high:.0%})"
    return f"needs {labels_needed(level)} labelled items"


def _automated(group: FittedGroup, level: float) -> str:
    if level in group.automated:
        return percent(group.automated[level], 0)
    if needed := group.labels_needed.get(level):
        return f"needs about {needed:,} labels" + (" a question" if group.spec.scope == "pooled" else "")
    return "too many errors"

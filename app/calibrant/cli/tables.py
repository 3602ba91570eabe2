"""Results as tables for a terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from calibrant.cli.options import visible
from calibrant.reports.figures import Measures, Report, Section
from calibrant.reports.html import ABSENT, METRIC_NAMES, THIN, number, percent

if TYPE_CHECKING:
    from calibrant.feedback.jobs import JobState
    from calibrant.fitting.fit import Fit
    from calibrant.fitting.promises import FittedGroup


def print_fit(fit: "Fit", out: Path, *, allow_reorder: bool) -> None:
    from calibrant.fitting.promises import SHOWN_COVERAGE, SHOWN_ERRORS

    def moved(group: "FittedGroup", name: str) -> str:
        return f"{number(group.before[name])} → {number(group.after[name])}"

    _table(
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
    _table(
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
    _table(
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
    _say(
        f"--allow-reorder {verb} held-out accuracy: {', '.join(gains)}." if gains else "--allow-reorder shows no gain."
    )
    if fit.unserved:
        _say(f"{fit.unserved:,} answers are too few for any group; answers like them will get a note and no promise.")
    _say(f"Wrote {out}.")


def _sets(group: "FittedGroup", level: float) -> str:
    from calibrant.stats.conformal import labels_needed

    if found := group.sets.get(level):
        return f"{found.size:.2f} ({found.low:.0%}–{found.high:.0%})"
    return f"needs {labels_needed(level)} labelled items"


def _automated(group: "FittedGroup", level: float) -> str:
    if level in group.automated:
        return percent(group.automated[level], 0)
    if needed := group.labels_needed.get(level):
        return f"needs about {needed:,} labels" + (" a question" if group.spec.scope == "pooled" else "")
    return "too many errors"


def print_report(report: Report, *, details: bool) -> None:
    several_models = len({group.model for group in report.groups} - {None}) > 1
    named: list[tuple[str, Section]] = [
        (" ".join(filter(None, (group.question, group.language, group.model if several_models else None))), group)
        for group in report.groups
    ]
    if not named:
        _say("No labels match. Label the review queue, or upload a random sample with ?sampling=random.")
    if len(named) > 1:
        _table(
            "By question and language" + (", raw → calibrated" if report.overall.raw else ""),
            ("Group", "Labels", "Accuracy", "ECE", "Brier", "Log loss"),
            (
                (name, f"{each.n:,}", percent(each.accuracy), *(_moved(each, key) for key in ("ece", "brier", "nll")))
                for name, each in named
            ),
        )
        named = [("All answers", report.overall), *(named if details else ())]
    for name, section in named:
        _print_section(name, section)
    if other := report.other_labels:
        _say(
            f"{other.n:,} labels are no random sample and stand apart: accuracy {percent(other.accuracy)}, "
            f"ECE {number(other.ece)}. --sampling all includes them."
        )
    if report.contested:
        _say(f"{report.contested:,} answers are left out because their sources tie.")


def _moved(section: Section, name: str) -> str:
    return " → ".join(number(getattr(view, name)) for view in (section.raw, section) if view)


def _print_section(name: str, section: Section) -> None:
    views = {"Raw": section.raw, "Calibrated": section} if section.raw else {"Raw": section}

    def cell(view: Measures, key: str) -> str:
        interval = view.intervals.get(key.replace("_at_5", "@5%"))
        return number(getattr(view, key)) + (f" ({interval[0]:.3f}–{interval[1]:.3f})" if interval else "")

    _table(
        f"{name}: {section.n:,} labels, with 95% intervals",
        ("", *views),
        [
            *(
                (label, *(cell(view, key) for view in views.values()))
                for key, label in METRIC_NAMES.items()
                if getattr(section, key) is not None
            ),
            ("Distinct probabilities", *(f"{view.distinct_probabilities:,}" for view in views.values())),
            ("Share from 0.1 to 0.9", *(percent(view.share_between) for view in views.values())),
        ],
    )
    if section.yardsticks:
        _say(
            f"Brier for always uniform: {section.yardsticks.uniform:.3f}; "
            f"always the base rate: {section.yardsticks.base_rate:.3f}.\n"
        )
    if section.mixed_calibrations:
        _say("These figures pool several calibrations, and depend on their sharpness; --served-by ID shows one.\n")
    for kind, view in views.items():
        _table(
            f"{kind} reliability, on the probability of {'yes' if section.bands_on == 'yes' else 'the top option'}",
            ("Band", "Answers", "Stated", "Proved", "Interval", "Expected", "Observed"),
            (
                (
                    *(f"{band.low}–{band.high}{' (thin)' if band.n < THIN else ''}", f"{band.n:,}"),
                    *(
                        percent(band.stated),
                        percent(band.proved),
                        _span(band.interval),
                        number(band.expected, 1),
                        f"{band.observed:,}",
                    ),
                )
                for band in view.reliability
            ),
        )
    _print_promises(section)


def _print_promises(section: Section) -> None:
    _table(
        "Sets",
        ("Level", "Answers", "Covered", "Interval", "Size", "Least covered option"),
        (
            (
                *(str(each.level), f"{each.n:,}", percent(each.coverage), _span(each.interval), number(each.size, 2)),
                next((f"{worst.option} {worst.coverage:.0%} of {worst.n}" for worst in each.by_option), ABSENT),
            )
            for each in section.sets
        ),
    )
    _table(
        "Automation",
        ("max_error", "Automated", "Wrong", "Interval"),
        (
            (str(each.level), percent(each.share), percent(each.error), _span(each.interval))
            for each in section.max_error
        ),
    )
    if keys := section.answer_keys:
        _table(
            f"Answer keys: sources agree on {percent(keys.agreement)}; confidence is {percent(keys.agreed.confidence)} "
            f"where they do, {percent(keys.contested.confidence)} where not",
            ("Source", "Labels", "Accuracy", "ECE", "Brier"),
            (
                (name, f"{each.n:,}", percent(each.accuracy), number(each.ece), number(each.brier))
                for name, each in (*((each.source, each) for each in keys.sources), ("Majority", keys.majority))
            ),
        )
    if trust := section.trust:
        _table(
            f"Trust: predicted and observed error correlate at {number(trust.pearson, 2)}",
            ("Bucket", "Share", "Decision-grade", "Interval"),
            (
                (each.trust, percent(each.share), percent(each.decision_grade), _span(each.interval))
                for each in trust.buckets
            ),
        )
    if rule := section.recall_rule:
        _say(
            f"A threshold of {rule.threshold:.4g} reaches {rule.target:.0%} recall on one half. "
            f"On the other it catches {rule.catches:,} with {rule.false_alarms:,} false alarms: "
            f"precision {percent(rule.precision)}, recall {percent(rule.recall)}.\n"
        )
    if audit := section.certainty:
        _say(
            f"Certainty: {percent(audit.high_band_share)} of accepted answers are at p ≥ {1 - audit.band:g} and carry "
            f"{percent(audit.high_band_loss_share)} of the loss; {audit.exactly_0_or_1:,} are at exactly 0 or 1. "
            f"Expected loss {audit.expected_loss:,.1f}, realised {audit.realised_loss:,.1f}.\n"
        )


def print_job(job: "JobState") -> None:
    stored = (
        f" Calibration {job.calibration} is {'active' if job.activated else 'stored, not active'}."
        if job.calibration
        else ""
    )
    _say(f"Recalibration {job.id} {job.status}: {job.reason}.{stored}")
    if found := job.comparison:
        _table(
            f"On {found.items:,} later items",
            ("", "Log loss", "ECE", "Given a 90% set", "Covered", "Size"),
            (
                (
                    name,
                    number(side.nll),
                    number(side.ece),
                    percent(side.promised),
                    percent(side.coverage),
                    number(side.set_size, 2),
                )
                for name, side in (("Before", found.active), ("Candidate", found.candidate))
            ),
        )


def _span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.0%}–{interval[1]:.0%}"


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Nothing is printed without rows. Cells are plain text, whatever they hold."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, heading in enumerate(headings):
        table.add_column(heading, justify="right" if at else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(visible(cell)) for cell in row))
    if table.rows:
        console = Console()
        console.width = console.width if console.is_terminal else 160
        console.print(Text(visible(title), "bold"), table, "", sep="\n")


def _say(text: str) -> None:
    print("\n".join(map(visible, text.split("\n"))))

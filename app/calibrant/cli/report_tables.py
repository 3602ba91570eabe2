"""What `report` prints."""

from calibrant.cli.terminal import say, table
from calibrant.reports.figures import (
    AnswerKeys,
    Band,
    Certainty,
    GroupSection,
    Interval,
    LevelCovered,
    Measures,
    Metrics,
    NotPromised,
    PromiseKept,
    RecallRule,
    Report,
    Section,
    TrustFigures,
    WholeDecisions,
)
from calibrant.reports.html import ABSENT, METRIC_NAMES, THIN, number, percent
from calibrant.reports.notices import notices_of


def print_report(report: Report, *, details: bool) -> None:
    several_models = len({group.model for group in report.groups} - {None}) > 1
    named: list[tuple[str, Section]] = [(_title(group, several_models), group) for group in report.groups]
    if not named:
        say("No labels match. Send the outcomes of the tickets that people handle, or label the review queue.")
    if len(named) > 1:
        table(
            "By question and language" + (", raw → calibrated" if report.overall.raw else ""),
            ("Group", "Labels", "Accuracy", "ECE", "Brier", "Log loss"),
            (_summary(name, section) for name, section in named),
        )
        _print_section("All answers", report.overall)
    if details or len(named) == 1:
        for name, section in named:
            _print_section(name, section)
    table(
        "Decisions with several answers, all labelled",
        ("Each answer", "Decisions", "Automated in full", "With any error", "Interval"),
        map(_whole, report.whole_decisions),
    )
    for notice in notices_of(report):
        say(notice.text)
    if report.other_labels:
        say("--sampling all includes the labels that do not count.")


def _title(group: GroupSection, with_model: bool) -> str:
    parts = group.question, group.language, group.model if with_model else None
    return " ".join(filter(None, parts))


def _summary(name: str, section: Section) -> list[str]:
    views = [section.raw, section] if section.raw else [section]
    moved = [" → ".join(number(getattr(view, metric)) for view in views) for metric in ("ece", "brier", "nll")]
    accuracy = " → ".join(percent(view.accuracy) for view in (views if section.top_changed else [section]))
    return [name, f"{section.n:,}", accuracy, *moved]


def _print_section(name: str, section: Section) -> None:
    views: dict[str, Measures] = {"Raw": section.raw, "Calibrated": section} if section.raw else {"Raw": section}
    _print_metrics(name, section, views)
    subject = "yes" if section.bands_on == "yes" else "the top option"
    for label, view in views.items():
        table(
            f"{label} reliability, on the probability of {subject}",
            ("Band", "Answers", "Stated", "Proved", "Interval", "Expected", "Observed"),
            map(_band, view.reliability),
        )
    table(
        "Promises",
        ("Promise", "Answers", "Share of all", "May fail", "Failed", "Interval"),
        [*map(_promise, section.promises), *map(_not_promised, section.not_promised)],
    )
    table("Sets", ("Level", "Answers", "Covered", "Interval", "Size", "Least covered option"), map(_sets, section.sets))
    if section.answer_keys:
        _print_keys(section.answer_keys)
    if section.trust:
        _print_trust(section.trust)
    if section.recall_rule:
        _print_recall_rule(section.recall_rule)
    if section.certainty:
        _print_certainty(section.certainty)


def _print_metrics(name: str, section: Section, views: dict[str, Measures]) -> None:
    rows = [
        [label, *(_with_interval(view, metric) for view in views.values())]
        for metric, label in METRIC_NAMES.items()
        if getattr(section, metric) is not None
    ]
    rows.append(["Distinct probabilities", *(f"{view.distinct_probabilities:,}" for view in views.values())])
    rows.append(["Share from 0.1 to 0.9", *(percent(view.share_between) for view in views.values())])
    if section.top_changed:
        rows.append(["Top option changed", "", percent(section.top_changed)])
    table(f"{name}: {section.n:,} labels, with 95% intervals", ("", *views), rows)
    if section.yardsticks:
        say(
            f"Brier for always uniform: {section.yardsticks.uniform:.3f}; "
            f"always the base rate: {section.yardsticks.base_rate:.3f}.\n"
        )
    if section.mixed_calibrations:
        say("These figures pool several calibrations, and depend on their sharpness; --served-by ID shows one.\n")


def _with_interval(view: Measures, metric: str) -> str:
    value = number(getattr(view, metric))
    interval = view.intervals.get(Measures.model_fields[metric].alias or metric)
    return f"{value} ({interval[0]:.3f}–{interval[1]:.3f})" if interval else value


def _band(band: Band) -> list[str]:
    return [
        f"{band.low}–{band.high}{' (thin)' if band.n < THIN else ''}",
        f"{band.n:,}",
        percent(band.stated),
        percent(band.proved),
        _span(band.interval),
        number(band.expected, 1),
        f"{band.observed:,}",
    ]


def _promise(kept: PromiseKept) -> list[str]:
    return [
        f"{kept.promise} {kept.level}" + ("" if kept.option is None else f" of {kept.title}"),
        f"{kept.n:,}",
        percent(kept.share),
        percent(kept.allowed),
        percent(kept.failed),
        _span(kept.interval),
    ]


def _not_promised(level: NotPromised) -> list[str]:
    return [f"{level.promise} {level.level}", "not promised", *[ABSENT] * 4]


def _whole(whole: WholeDecisions) -> list[str]:
    return [
        f"max_error {whole.level}" if whole.level else "as served, before the audit",
        f"{whole.n:,}",
        percent(whole.share),
        percent(whole.any_error),
        _span(whole.interval) if whole.interval else ABSENT,
    ]


def _sets(sets: LevelCovered) -> list[str]:
    worst = sets.by_option[0] if sets.by_option else None
    return [
        str(sets.level),
        f"{sets.n:,}",
        percent(sets.coverage),
        _span(sets.interval),
        number(sets.size, 2),
        f"{worst.title} {worst.coverage:.0%} of {worst.n}" if worst else ABSENT,
    ]


def _print_keys(keys: AnswerKeys) -> None:
    def row(name: str, metrics: Metrics) -> list[str]:
        return [name, f"{metrics.n:,}", percent(metrics.accuracy), number(metrics.ece), number(metrics.brier)]

    table(
        f"Answer keys: sources agree on {percent(keys.agreement)}; confidence is {percent(keys.agreed.confidence)} "
        f"where they do, {percent(keys.contested.confidence)} where not",
        ("Source", "Labels", "Accuracy", "ECE", "Brier"),
        [*(row(key.source, key) for key in keys.sources), row("Majority", keys.majority)],
    )


def _print_trust(trust: TrustFigures) -> None:
    table(
        f"Trust: predicted and observed error correlate at {number(trust.pearson, 2)}",
        ("Bucket", "Share", "Decision-grade", "Interval"),
        (
            [bucket.trust, percent(bucket.share), percent(bucket.decision_grade), _span(bucket.interval)]
            for bucket in trust.buckets
        ),
    )


def _print_recall_rule(rule: RecallRule) -> None:
    say(
        f"A threshold of {rule.threshold:.4g} reaches {rule.target:.0%} recall on one half. "
        f"On the other it catches {rule.catches:,} with {rule.false_alarms:,} false alarms: "
        f"precision {percent(rule.precision)}, recall {percent(rule.recall)}.\n"
    )


def _print_certainty(audit: Certainty) -> None:
    say(
        f"Certainty: {percent(audit.high_band_share)} of accepted answers are at p ≥ {1 - audit.band:g} and carry "
        f"{percent(audit.high_band_loss_share)} of the loss; {audit.exactly_0_or_1:,} are at exactly 0 or 1. "
        f"Expected loss {audit.expected_loss:,.1f}, realised {audit.realised_loss:,.1f}.\n"
    )


def _span(interval: Interval) -> str:
    return f"{interval[0]:.0%}–{interval[1]:.0%}"

"""What `report` and `recalibrate` print."""

from calibrant.cli.terminal import say, table
from calibrant.feedback.jobs import JobState
from calibrant.reports.figures import Measures, Report, Section
from calibrant.reports.html import ABSENT, METRIC_NAMES, THIN, number, percent


def print_report(report: Report, *, details: bool) -> None:
    several_models = len({group.model for group in report.groups} - {None}) > 1
    named: list[tuple[str, Section]] = [
        (" ".join(filter(None, (group.question, group.language, group.model if several_models else None))), group)
        for group in report.groups
    ]
    if not named:
        say("No labels match. Label the review queue, or upload a random sample with ?sampling=random.")
    if len(named) > 1:
        table(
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
        say(
            f"{other.n:,} labels are no random sample and stand apart: accuracy {percent(other.accuracy)}, "
            f"ECE {number(other.ece)}. --sampling all includes them."
        )
    if report.contested:
        say(f"{report.contested:,} answers are left out because their sources tie.")


def _moved(section: Section, name: str) -> str:
    return " → ".join(number(getattr(view, name)) for view in (section.raw, section) if view)


def _print_section(name: str, section: Section) -> None:
    views = {"Raw": section.raw, "Calibrated": section} if section.raw else {"Raw": section}

    def cell(view: Measures, key: str) -> str:
        interval = view.intervals.get(key.replace("_at_5", "@5%"))
        return number(getattr(view, key)) + (f" ({interval[0]:.3f}–{interval[1]:.3f})" if interval else "")

    table(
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
        say(
            f"Brier for always uniform: {section.yardsticks.uniform:.3f}; "
            f"always the base rate: {section.yardsticks.base_rate:.3f}.\n"
        )
    if section.mixed_calibrations:
        say("These figures pool several calibrations, and depend on their sharpness; --served-by ID shows one.\n")
    for kind, view in views.items():
        table(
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
    table(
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
    table(
        "Automation",
        ("max_error", "Automated", "Wrong", "Interval"),
        (
            (str(each.level), percent(each.share), percent(each.error), _span(each.interval))
            for each in section.max_error
        ),
    )
    if keys := section.answer_keys:
        table(
            f"Answer keys: sources agree on {percent(keys.agreement)}; confidence is {percent(keys.agreed.confidence)} "
            f"where they do, {percent(keys.contested.confidence)} where not",
            ("Source", "Labels", "Accuracy", "ECE", "Brier"),
            (
                (name, f"{each.n:,}", percent(each.accuracy), number(each.ece), number(each.brier))
                for name, each in (*((each.source, each) for each in keys.sources), ("Majority", keys.majority))
            ),
        )
    if trust := section.trust:
        table(
            f"Trust: predicted and observed error correlate at {number(trust.pearson, 2)}",
            ("Bucket", "Share", "Decision-grade", "Interval"),
            (
                (each.trust, percent(each.share), percent(each.decision_grade), _span(each.interval))
                for each in trust.buckets
            ),
        )
    if rule := section.recall_rule:
        say(
            f"A threshold of {rule.threshold:.4g} reaches {rule.target:.0%} recall on one half. "
            f"On the other it catches {rule.catches:,} with {rule.false_alarms:,} false alarms: "
            f"precision {percent(rule.precision)}, recall {percent(rule.recall)}.\n"
        )
    if audit := section.certainty:
        say(
            f"Certainty: {percent(audit.high_band_share)} of accepted answers are at p ≥ {1 - audit.band:g} and carry "
            f"{percent(audit.high_band_loss_share)} of the loss; {audit.exactly_0_or_1:,} are at exactly 0 or 1. "
            f"Expected loss {audit.expected_loss:,.1f}, realised {audit.realised_loss:,.1f}.\n"
        )


def print_job(job: JobState) -> None:
    stored = (
        f" Calibration {job.calibration} is {'active' if job.activated else 'stored, not active'}."
        if job.calibration
        else ""
    )
    say(f"Recalibration {job.id} {job.status}: {job.reason}.{stored}")
    if found := job.comparison:
        table(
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

"""What `recalibrate` prints."""

from calibrant.cli.terminal import say, table
from calibrant.feedback.job_records import JobState
from calibrant.reports.comparison import Side
from calibrant.reports.html import number, percent


def print_job(job: JobState) -> None:
    outcome = f"Recalibration {job.id} {job.status}: {job.reason}."
    if job.calibration:
        outcome += f" Calibration {job.calibration} is {'active' if job.activated else 'stored, not active'}."
    say(outcome)
    if comparison := job.comparison:
        table(
            f"On {comparison.items:,} later items",
            ("", "Log loss", "ECE", "Given a 90% set", "Covered", "Size"),
            [_side("Before", comparison.active), _side("Candidate", comparison.candidate)],
        )


def _side(name: str, side: Side) -> list[str]:
    return [
        name,
        number(side.nll),
        number(side.ece),
        percent(side.promised),
        percent(side.coverage),
        number(side.set_size, 2),
    ]

"""Reports and comparisons on the log's labels."""

from dataclasses import replace
from functools import cache, partial

from calibrant.calibration.lookup import read_calibrator
from calibrant.evidence.collect import collect
from calibrant.evidence.counting import counted
from calibrant.evidence.selection import Selection
from calibrant.reports.comparison import Comparison, compare
from calibrant.reports.figures import Report
from calibrant.reports.report import ReportOptions, report, report_under
from calibrant.store import calibrations
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.labels import decision_from_end, labelled_answers

_MOST_COMPARED = 4000


def report_on_log(
    database: Database, where: Where, selection: Selection, options: ReportOptions, calibration: bytes | None = None
) -> Report:
    """As the answers were served, or as a `calibration` file would serve them."""
    options = replace(options, segment=where.segment)
    where = replace(where, segment=None)
    if calibration is None:
        answers = selection.among(labelled_answers(database, where))
        return report(collect(answers, words=False), cache(partial(calibrations.load, database)), options)
    calibrator = read_calibrator(calibration)
    answers = selection.among(labelled_answers(database, where, states=calibrator.reads_text))
    return report_under(answers, calibrator, options)


def compare_on_log(database: Database, active: int | None, candidate: int) -> Comparison | None:
    """Two stored calibrations on the latest labels, leaving out those that a job fitted either of them on."""
    bounds = [calibrations.describe(database, each).fitted_through for each in (active, candidate) if each]
    bounds.append(decision_from_end(database, _MOST_COMPARED))
    unseen = Where(after=max(filter(None, bounds), default=None))
    old = calibrations.load(database, active)
    new = calibrations.load(database, candidate)
    evidence = counted(collect(labelled_answers(database, unseen, states=old.reads_text or new.reads_text)))
    return compare(evidence, old, new)

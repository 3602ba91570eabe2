"""`calibrant.fit`: labelled rows in, a calibration out."""

from collections.abc import Iterator
from itertools import islice
from os import PathLike
from pathlib import Path

from threadpoolctl import threadpool_limits

from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.trust import DECISION_GRADE
from calibrant.errors import Invalid
from calibrant.evidence.collect import Collector
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import weighted, with_sampling
from calibrant.fitting import fit as fitting
from calibrant.fitting.group import FittedGroup
from calibrant.fitting.ratings import grade_from_ratings
from calibrant.fitting.wordings import changing_wordings
from calibrant.library.calibration import Calibration, cached_embedder
from calibrant.library.guards import check_between, check_output, give_notice
from calibrant.reports import harms
from calibrant.reports.evaluation import Evaluation, Treated
from calibrant.rows.inputs import FileName, Inputs, Questions, Rows
from calibrant.rows.numbering import with_numbering
from calibrant.rows.row import LeftOut, Row
from calibrant.rows.tables import TableRow
from calibrant.wire.questions import Numbering

MOST_IN_FLIGHT = 256
# More would teach nothing further, and only slow the reading.
_MOST_UNLABELLED = 100_000
_MOST_WARNINGS = 20


def fit(
    rows: Rows,
    *,
    questions: Questions | None = None,
    model: str | None = None,
    levels: Numbering | None = None,
    out: FileName | None = None,
    allow_reorder: bool = True,
    keep_top: bool = False,
    no_text: bool = False,
    any_labels: bool = False,
    decision_grade: float | None = None,
    ratings: FileName | None = None,
    embedder: str | None = None,
    upstream: str | None = None,
    reask: bool = False,
    concurrency: int = 8,
    answers: FileName | None = None,
) -> Calibration:
    """Fit a calibration. A `Notice` counts what is left out, or warns of harm that an average hides.

    Args:
        rows: A path, a DataFrame, a list of either, or any iterable of rows or of a table's records.
        questions: A request's `questions` object, or the path of one, for a table.
        model: The model that answered, or is to be asked, for rows that name none. A calibration that is fitted on a
            table serves live traffic only if it knows the questions and the model.
        levels: Whether numbers label a score by its levels' `names` or their `positions` from 0. It is needed only
            where the levels are named by other numbers, and the labels do not settle it.
        out: Also save it here.
        allow_reorder: Serve what the fit believes, even where that changes the top option.
        keep_top: The same as `allow_reorder=False`. A noul is still served as it is believed.
        no_text: Learn nothing from the states' words.
        any_labels: Also use labels that are marked as not random. Promises may then be false.
        decision_grade: The most error that is still decision-grade, for `trust`. The default is 0.16.
        ratings: Instead, choose that grade from a file with the columns `tvd` and `rating`.
        embedder: A Hugging Face model or a folder (ONNX), for the text features of `trust`.
        upstream: Ask the model at this URL for the answers that rows lack.
        reask: Ask for every answer, recorded or not, and ask `model` even where a row names another.
        concurrency: How many requests to have in flight.
        answers: Where asked answers are kept, so that none is paid for twice. By default, beside `out` or else in the
            working directory.

    Raises:
        Invalid: With the row, the cause and the remedy; or if the labels are too few.
    """
    if reask and not upstream:
        raise Invalid.at((), "--reask needs --upstream URL")
    check_between("concurrency", concurrency, 0, MOST_IN_FLIGHT, high_allowed=True)
    grade = _grade(decision_grade, ratings)
    inputs = Inputs(rows, questions, model)
    if out is not None:
        others = [Path(each) for each in (questions, ratings) if isinstance(each, str | PathLike)]
        check_output(Path(out), inputs.files + others)
    encoder = cached_embedder(embedder)

    all_rows = with_numbering(inputs, levels)
    if upstream:
        from calibrant.library.asking import Asking, mark_used, with_answers_in
        from calibrant.library.requests import Requests
        from calibrant.settings import UpstreamSettings, load

        kept = Path(answers) if answers else answers_file(inputs, out)
        check_output(kept, inputs.files)
        requests = Requests(upstream, model, reask=reask, any_labels=any_labels)
        asking = Asking(load(UpstreamSettings, upstream=upstream), requests, int(concurrency))
        all_rows = with_answers_in(kept, all_rows, asking, afresh=reask)
    reading = _Reading(words=not no_text, texts=bool(encoder))
    for row in all_rows:
        reading.add(row)
    evidence = reading.labelled.evidence()
    if any_labels:
        evidence = with_sampling(evidence, "all")
    give_notice(reading.notices(evidence))

    # Threads would split sums differently on each machine, and so change the file's last digits.
    with Invalid.naming(inputs.name), threadpool_limits(1, user_api="blas"):
        fitted = fitting.fit(
            evidence,
            reading.unlabelled.evidence(),
            allow_reorder=allow_reorder and not keep_top,
            decision_grade=grade,
            embedder=encoder,
        )
    calibration = Calibration(fitted.file.to_bytes(), fitted)
    if out is not None:
        calibration.save(out)
    if upstream:
        mark_used(kept)
    give_notice(islice((warning for group in fitted.groups for warning in _hidden_harms(group)), _MOST_WARNINGS))
    return calibration


class _Reading:
    """Gathers the rows' answers, and notes what they lack."""

    def __init__(self, *, words: bool, texts: bool) -> None:
        self.labelled = Collector(words=words, texts=texts)
        self.unlabelled = Collector(words=words)
        self._left_out = LeftOut()
        self._lacks_wording = False
        self._lacks_model = False

    def add(self, row: Row) -> None:
        names = set()
        for answer in row.labelled(self._left_out, raw_only=True):
            names.add(answer.name)
            self.labelled.add(answer)
            if isinstance(row, TableRow):
                self._lacks_wording = self._lacks_wording or not row.layout.is_worded
                self._lacks_model = self._lacks_model or not answer.traffic.model
        if len(names) < len(row.fields["questions"]) and len(self.unlabelled) < _MOST_UNLABELLED:
            for answer in row.unlabelled(names):
                self.unlabelled.add(answer)

    def notices(self, evidence: Evidence) -> Iterator[str]:
        yield from self._left_out.notices(unlabelled_are="set no threshold")
        if skewed := len(evidence) - len(weighted(evidence)):
            yield f"{skewed:,} labels are left out, since they are marked as no random sample; --any-labels uses them"
        yield from islice(changing_wordings(evidence), _MOST_WARNINGS)
        lacking = {"--questions FILE": self._lacks_wording, "--model NAME": self._lacks_model}
        if needed := " and ".join(option for option, is_lacking in lacking.items() if is_lacking):
            yield f"this calibration serves only tables like this one; to serve live traffic, it needs {needed}"


def _hidden_harms(fitted: FittedGroup) -> list[str]:
    """On its held-out answers."""
    evaluation = Evaluation.empty(fitted.evidence, harms.ASKS)
    audit = harms.HarmAudit(len(fitted.evidence))
    for block, route, calibrated in fitted.routed(fitted.sample):
        treated = Treated(block, Calibrator(), fitted.spec.model, route, calibrated)
        evaluation.put(treated)
        audit.put(treated)
    return audit.warnings(evaluation)


def _grade(decision_grade: float | None, ratings: FileName | None) -> float:
    if ratings is None:
        grade = DECISION_GRADE if decision_grade is None else decision_grade
        check_between("decision_grade", grade, 0, 1)
        return float(grade)
    if decision_grade is not None:
        raise Invalid.at((), "give --ratings or --decision-grade, not both")
    file = Path(ratings)
    with Invalid.naming(file):
        return grade_from_ratings(file.read_bytes())


def answers_file(inputs: Inputs, out: FileName | None) -> Path:
    stem = inputs.files[0].name.partition(".")[0] if inputs.files else "rows"
    folder = Path() if out is None else Path(out).parent
    return folder / f"{stem}.answers.jsonl"

"""`calibrant.compare`: several models or wordings on the same labelled items."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from threadpoolctl import threadpool_limits

from calibrant.comparing import compare as comparing
from calibrant.comparing import figures
from calibrant.comparing.entries import lined_up
from calibrant.comparing.tables import tables_of
from calibrant.errors import Invalid
from calibrant.library.contenders import MOST_REPEATS, put_to, rivals_of, told_apart
from calibrant.library.field import Field, check_count
from calibrant.library.fitting import MOST_IN_FLIGHT, answers_file
from calibrant.library.guards import check_between, check_output, give_notice
from calibrant.library.page import Page
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.reports.html import as_html
from calibrant.rows.inputs import FileName, Inputs, Questions, Rows
from calibrant.rows.numbering import with_numbering
from calibrant.wire.questions import Numbering


class Comparison(figures.Comparison, Page):
    """The comparison's figures, as typed fields. A notebook shows it as a page, and `model_dump()` gives a dict."""

    def _page(self, *, framed: bool) -> str:
        return as_html("comparison.html", framed=framed, subject=self.verdict, tables=tables_of(self))

    def __repr__(self) -> str:
        return f"<Comparison on {self.answers:,} labelled answers: {self.verdict}>"

    __str__ = __repr__


def compare(
    rows: Rows,
    *,
    upstream: str | None = None,
    models: Sequence[str] = (),
    questions: Sequence[Questions] = (),
    repeats: int = 1,
    coverage: float = 0.9,
    max_error: float = 0.05,
    levels: Numbering | None = None,
    no_text: bool = False,
    concurrency: int = 8,
    answers: FileName | None = None,
) -> Comparison:
    """Fit each contender as `fit` would, and measure them all on the same answers, held out.

    Args:
        rows: As for `fit`. With no `upstream`, each file or DataFrame is a contender, or each model if there is one.
        upstream: Ask each of the `models` with each of the `questions` at this URL. If that makes one contender, the
            rows' recorded answers are its rival.
        models: By default, each row's own.
        questions: Wordings, each a request's `questions` object or the path of one. The first also words a table.
        repeats: Ask this many times, and show how far the answers move.
        coverage: The level of the sets whose size is compared.
        max_error: The level at which the share automated is compared.
        levels: As for `fit`.
        no_text: Learn nothing from the states' words.
        concurrency: How many requests to have in flight.
        answers: A file in which to keep asked answers, and from which to reuse them. With none, only the answers of a
            run that was cut short are reused.

    Raises:
        Invalid: With the row, the cause and the remedy; or if the contenders share too few labelled items.
    """
    if isinstance(models, str) or isinstance(questions, str | PathLike | Mapping):
        raise Invalid.at((), "`models` and `questions` are lists, with one entry for each that is to be compared")
    check_between("coverage", coverage, 0, 1)
    check_between("max_error", max_error, 0, 1)
    check_between("repeats", repeats, 0, MOST_REPEATS, high_allowed=True)
    check_between("concurrency", concurrency, 0, MOST_IN_FLIGHT, high_allowed=True)
    inputs = Inputs(rows, questions[0] if questions else None)
    field = Field(words=not no_text)
    if upstream:
        from calibrant.library.asking import Asking, mark_used, with_answers_in
        from calibrant.library.requests import Requests
        from calibrant.settings import UpstreamSettings, load

        rivals = rivals_of(models, questions)
        check_count(len(rivals))
        kept = Path(answers) if answers else answers_file(inputs, None)
        check_output(kept, inputs.files)
        requests = Requests(upstream, None, reask=False, any_labels=False, contested=True)
        asking = Asking(load(UpstreamSettings, upstream=upstream), requests, int(concurrency), passes_over=True)
        askable = field.askable(with_numbering(inputs, levels))
        to_ask = put_to(rivals, askable, int(repeats))
        names = [rival.name for rival in rivals]
        entrants = field.asked(with_answers_in(kept, to_ask, asking, afresh=not answers), names, int(repeats))
    elif models or repeats > 1 or len(questions) > 1:
        raise Invalid.at((), "--model, --repeats and several --questions need --upstream URL, where they are asked")
    else:
        entrants = field.recorded(inputs.apart(), levels)
    give_notice(field.notices())

    if len(entrants) < (1 if repeats > 1 else 2):
        raise Invalid.at(
            (),
            f"{inputs.name} gives fewer than two contenders; name several files with recorded answers, "
            "or give --upstream URL with each --model or --questions to ask",
        )
    for entrant, name in zip(entrants, told_apart([entrant.name for entrant in entrants]), strict=True):
        entrant.name = name
    with threadpool_limits(1, user_api="blas"):
        found = comparing.compare(
            lined_up(entrants, field.unmatched), Ask(Coverage, coverage), Ask(ErrorBound, max_error)
        )
    if upstream:
        mark_used(kept)
    return Comparison(**dict(found))

"""Store labels, and read the log as labelled answers."""

import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import sqlalchemy as sa

from calibrant.store.database import Database
from calibrant.store.decisions import PAGE, Logged, Reader, Where, labels_of
from calibrant.store.records import Label
from calibrant.store.tables import decisions, labels
from calibrant.wire.jsontext import loads, plain
from calibrant.wire.labelled import NO_VERDICT, SAID, LabelledAnswer, Logging, Truth, Vote, majority

# So many are measured in a fraction of a second, which is less than a process of its own would take to start.
READ_AT_A_GLANCE = 6000
# Without a pause, this process would take the next turn before a waiting writer wakes.
_PAUSE_SECONDS = 0.001
_ENDS = sa.select(*(sa.select(end(labels.c.id)).scalar_subquery() for end in (sa.func.min, sa.func.max)))


def store_labels(database: Database, given: list[Label], *, dry_run: bool) -> int:
    """Store those that say something new, and count them. Short transactions leave room for decisions."""
    changed = 0
    for start in range(0, len(given), PAGE):
        part = given[start : start + PAGE]
        with database.connect() if dry_run else database.transaction("labels") as connection:
            # A ticket may have been erased since its labels were matched.
            wanted = database.among(decisions.c.id, {label.decision_id for label in part})
            present = set(connection.scalars(sa.select(decisions.c.id).where(wanted)))
            part = [label for label in part if label.decision_id in present]
            stored = labels_of(database, connection, [label.decision_id for label in part])
            current = {label.key: label for of_decision in stored.values() for label in of_decision}
            new = list(_news(part, current))
            changed += len(new)
            if not dry_run:
                _supersede(database, connection, [label for label in new if label.key in current])
                database.append(connection, labels.name, new)
        time.sleep(_PAUSE_SECONDS)
    return changed


def _news(given: list[Label], current: dict[tuple[str, str, str], Label]) -> Iterator[Label]:
    for label in given:
        old = current.get(label.key)
        if old and label.random and SAID.index(old.said) < SAID.index(label.said):
            # A correction does not take its answer out of the sample that it was in.
            label = label._replace(sampling=old.sampling)
        if not old or label._replace(created_at=old.created_at) != old:
            yield label


def _supersede(database: Database, connection: sa.Connection, corrections: list[Label]) -> None:
    by_kind: dict[tuple[str, str], list[str]] = {}
    for label in corrections:
        by_kind.setdefault((label.question, label.source), []).append(label.decision_id)
    for (question, source), ids in by_kind.items():
        earlier = sa.update(labels).where(
            labels.c.question == question, labels.c.source == source, database.among(labels.c.decision_id, ids)
        )
        connection.execute(earlier.values(superseded=True))


def version(database: Database) -> tuple[int, int]:
    """The ids of the first and the last label: cheap to read, and changed by any new label."""
    with database.connect() as connection:
        first, last = connection.execute(_ENDS).one()
    return first or 0, last or 0


def count_through(database: Database, last: int) -> int:
    with database.connect() as connection:
        return connection.execute(sa.select(sa.func.count()).where(labels.c.id <= last)).scalar_one()


def are_more_than(database: Database, count: int) -> bool:
    first, last = version(database)
    return last - first >= count


def decision_from_end(database: Database, skipping: int) -> str | None:
    """The newest labelled decision once the last `skipping` labels are passed over."""
    query = sa.select(labels.c.decision_id).order_by(labels.c.decision_id.desc()).offset(skipping).limit(1)
    with database.connect() as connection:
        found: str | None = connection.scalar(query)
    return found


def widened(database: Database, first: str, last: str, labels_more: int) -> Where:
    """The decisions from `first` to `last`, and beyond each as far as this many more labels."""
    column = labels.c.decision_id
    earlier = sa.select(column).where(column < first).order_by(column.desc()).offset(labels_more).limit(1)
    later = sa.select(column).where(column > last).order_by(column).offset(labels_more).limit(1)
    with database.connect() as connection:
        return Where(after=connection.scalar(earlier), before=connection.scalar(later))


def truths(given: Iterable[Label]) -> dict[str, Truth]:
    """By question name, what the current labels of one decision say together."""
    by_question: dict[str, list[Label]] = {}
    for label in given:
        if not label.superseded and label.option != NO_VERDICT:
            by_question.setdefault(label.question, []).append(label)
    return {question: _truth(current) for question, current in by_question.items()}


def _truth(current: list[Label]) -> Truth:
    """The majority's option, the mean of the shares, and the latest loss."""
    votes = {
        label.source: Vote(label.option, loads(label.dist.encode()) if label.dist else None, label.loss)
        for label in current
    }
    if len(current) == 1:
        (vote,) = votes.values()
        return Truth(vote.option, vote.dist, vote.loss, votes, current[0].said)
    dists = [vote.dist for vote in votes.values() if vote.dist]
    losses = [vote.loss for vote in votes.values() if vote.loss is not None]
    return Truth(
        gold=majority(vote.option for vote in votes.values()),
        dist=[sum(shares) / len(dists) for shares in zip(*dists, strict=True)] if dists else None,
        loss=losses[-1] if losses else None,
        votes=votes,
        said=min((label.said for label in current), key=SAID.index),
    )


def labelled_answers(database: Database, where: Where, *, states: bool = False) -> Iterator[LabelledAnswer]:
    """Oldest first, whether they count or not."""
    for logged in Reader(database, states=states).scan_labelled(where):
        yield from _with_truths(logged, truths(logged.labels))


def unlabelled_answers(database: Database, where: Where, latest: int) -> Iterator[LabelledAnswer]:
    """Those of the `latest` decisions, each as a plain row whose truth is its own top option."""
    for logged in islice(Reader(database, states=True).scan(where, newest_first=True), latest):
        labelled = truths(logged.labels)
        own_tops = {plain(served.name): Truth(answer.top) for served, answer in logged.labelable()}
        for answer in _with_truths(logged, own_tops):
            if answer.name not in labelled:
                yield answer._replace(served=None, logging=None)


def _with_truths(logged: Logged, truth_by_name: Mapping[str, Truth]) -> Iterator[LabelledAnswer]:
    decision = logged.decision
    state = loads(decision.state.encode()) if decision.state else None
    for served, answer in logged.labelable():
        name = plain(served.name)
        if name in truth_by_name:
            yield LabelledAnswer(
                decision=decision.id,
                item=decision.item,
                name=name,
                traffic=decision.traffic(answer.question),
                raw=answer.raw,
                top=answer.top,
                truth=truth_by_name[name],
                state_length=decision.state_length,
                state=state,
                layers=served.layers,
                served=served,
                calibration=decision.calibration_id,
                fingerprint=decision.fingerprint,
                logging=Logging(decision.created_at, decision.audit_rate, decision.run),
                siblings=decision.labelable,
            )

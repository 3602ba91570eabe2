"""Store labels, and read the log as labelled answers."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import sqlalchemy as sa

from calibrant.store.database import Database
from calibrant.store.decisions import EVERYTHING, PAGE, Logged, Reader, Where, labels_of
from calibrant.store.records import Label
from calibrant.store.tables import labels
from calibrant.wire.answers import Answer
from calibrant.wire.jsontext import loads, plain
from calibrant.wire.labelled import LabelledAnswer, Truth, majority
from calibrant.wire.language import normal_tag

Sampling: TypeAlias = Literal["random", "other", "all"]


@dataclass(frozen=True)
class Selection:
    """Which labelled answers: `question` is a name, and with a `source` only its labels count."""

    where: Where = EVERYTHING
    question: str | None = None
    source: str | None = None

    def among(self, answers: Iterable[LabelledAnswer]) -> Iterator[LabelledAnswer]:
        """The same choice among answers that did not come from the log."""
        language = self.where.language and normal_tag(self.where.language)
        for each in answers:
            if self.question in (None, each.name) and self.where.model in (None, each.model):
                if self.where.language and language != each.language:
                    continue
                if self.source is None:
                    yield each
                elif (gold := (each.truth.sources or {}).get(self.source)) is not None:
                    yield each._replace(truth=each.truth._replace(gold=gold, dist=None, sources=None))


def store_labels(database: Database, given: list[Label], *, demote: bool, dry_run: bool) -> int:
    """Store those that say something new, and count them. Short transactions leave room for decisions."""
    changed = 0
    for start in range(0, len(given), PAGE):
        part = given[start : start + PAGE]
        with database.connect() if dry_run else database.transaction("labels") as connection:
            stored = labels_of(database, connection, [label.decision_id for label in part])
            current = {label[:3]: label for each in stored.values() for label in each}
            new = []
            replaced: dict[tuple[str, str], list[str]] = {}
            for label in part:
                if old := current.get(label[:3]):
                    # A correction does not take its answer out of the random sample.
                    label = label._replace(random=label.random or (old.random and not demote))
                    if label._replace(created_at=old.created_at) == old:
                        continue
                    replaced.setdefault((label.question, label.source), []).append(label.decision_id)
                new.append(label)
            changed += len(new)
            if not dry_run:
                for (question, source), ids in replaced.items():
                    same = (
                        labels.c.question == question,
                        labels.c.source == source,
                        database.among(labels.c.decision_id, ids),
                    )
                    connection.execute(sa.update(labels).where(*same).values(superseded=True))
                database.append(connection, labels.name, new)
        time.sleep(0.001)  # Or this process would take the next turn before a waiting writer wakes.
    return changed


def version(database: Database) -> tuple[int, int]:
    """The ids of the first and the last label: cheap to read, and changed by any new label."""
    ends = [sa.select(end(labels.c.id)).scalar_subquery() for end in (sa.func.min, sa.func.max)]
    with database.connect() as connection:
        first, last = connection.execute(sa.select(*ends)).one()
    return first or 0, last or 0


def are_many(database: Database) -> bool:
    """Whether reading them all is too much work to do beside decisions."""
    first, last = version(database)
    return last - first > 500


def has_skewed_labels(database: Database, sources: Iterable[str]) -> bool:
    """Whether any of these sources has given a label that is no random sample."""
    query = sa.select(labels.c.id).where(database.among(labels.c.source, sources), ~labels.c.random).limit(1)
    with database.connect() as connection:
        return connection.scalar(query) is not None


def count_random(database: Database, at_most: int) -> int:
    """Decisions with a random label."""
    some = (
        sa.select(labels.c.decision_id)
        .where(labels.c.random, ~labels.c.superseded)
        .distinct()
        .limit(at_most)
        .subquery()
    )
    with database.connect() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(some)).scalar_one()


def decision_from_end(database: Database, skipping: int) -> str | None:
    """The newest labelled decision once the last `skipping` labels are passed over."""
    query = sa.select(labels.c.decision_id).order_by(labels.c.decision_id.desc()).offset(skipping).limit(1)
    with database.connect() as connection:
        found: str | None = connection.scalar(query)
    return found


def truths(given: Iterable[Label], source: str | None = None) -> dict[str, Truth]:
    """By question name, what the current labels of one decision say together."""
    by_question: dict[str, list[Label]] = {}
    for label in given:
        if not label.superseded:
            by_question.setdefault(label.question, []).append(label)
    found = {}
    for question, current in by_question.items():
        random = any(label.random for label in current)
        if votes := [label for label in current if source is None or source.casefold() == label.source]:
            dists = [loads(label.dist.encode()) for label in votes if label.dist]
            losses = [label.loss for label in votes if label.loss is not None]
            found[question] = Truth(
                votes[0].option if len(votes) == 1 else majority(label.option for label in votes),
                [sum(shares) / len(dists) for shares in zip(*dists, strict=True)] if dists else None,
                losses[-1] if losses else None,
                {label.source: label.option for label in votes},
                random,
            )
    return found


def as_labelled(logged: Logged, truth_by_name: dict[str, Truth]) -> Iterator[LabelledAnswer]:
    decision = logged.decision
    state = loads(decision.state.encode()) if decision.state else None
    for served, question in logged.answers:
        if question and (truth := truth_by_name.get(name := plain(served.name))):
            yield LabelledAnswer(
                decision.id,
                decision.item,
                name,
                decision.model,
                decision.language,
                Answer(question, served.raw, served.raw_top),
                truth,
                decision.state_length,
                state,
                served.activations,
                served,
                decision.calibration_id,
            )


def labelled_answers(database: Database, selection: Selection, *, states: bool = False) -> Iterator[LabelledAnswer]:
    """Oldest first, random or not."""
    for logged in Reader(database, states=states).scan_labelled(selection.where):
        for answer in as_labelled(logged, truths(logged.labels, selection.source)):
            if selection.question in (None, answer.name):
                yield answer

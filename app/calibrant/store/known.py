"""The values that recent decisions and labels have, for a person to choose among."""

from typing import NamedTuple

import sqlalchemy as sa

from calibrant.store.database import Database
from calibrant.store.decisions import EVERYTHING, Reader
from calibrant.store.tables import decisions, labels
from calibrant.wire.jsontext import plain

# Bounds on the work.
_LATEST = 20_000
_LATEST_READ_WHOLE = 200
_MOST_COMBINATIONS = 2000


class Known(NamedTuple):
    question: set[str]
    language: set[str]
    model: set[str]
    segment: set[str]
    source: set[str]


def known_values(database: Database) -> Known:
    latest = sa.select(*decisions.c["language", "model", "segment"]).order_by(decisions.c.id.desc()).limit(_LATEST)
    latest_labels = sa.select(*labels.c["question", "source"]).order_by(labels.c.id.desc()).limit(_LATEST)
    with database.connect() as connection:
        traffic, given = (
            connection.execute(sa.select(each.subquery()).distinct().limit(_MOST_COMBINATIONS)).all()
            for each in (latest, latest_labels)
        )
    newest, _ = Reader(database, with_labels=False).bounded_page(EVERYTHING, _LATEST_READ_WHOLE)
    asked = {plain(served.name) for logged in newest for served in logged.answers}
    return Known(
        question=asked | {row.question for row in given},
        language={row.language for row in traffic},
        model={row.model for row in traffic if row.model},
        segment={row.segment for row in traffic if row.segment},
        source={row.source for row in given},
    )

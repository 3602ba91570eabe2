"""Which reviewer has which decision in hand, so that no two are given the same."""

from dataclasses import replace

import sqlalchemy as sa

from calibrant.store import leases
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.tables import decisions

_PREFIX = "review "
# A reviewer who has walked away holds a decision this long.
_SECONDS = 15 * 60


def claim(database: Database, reviewer: str, queue: Where) -> str | None:
    """The decision that this reviewer has in hand if it is still in the queue, or else the newest that is free."""
    with database.transaction("claims") as connection:
        held = leases.holders(database, connection, _PREFIX)
        own = [decision for decision, holder in held.items() if holder == reviewer]

        # A ticket's other decisions go with the one that is held.
        with_others = sa.select(decisions.c.reference).where(database.among(decisions.c.id, held.keys() - own))
        taken = list(filter(None, connection.scalars(with_others)))
        is_free = decisions.c.reference.is_(None) | decisions.c.reference.not_in(taken)

        def newest(where: Where, limit: int) -> list[str]:
            query = sa.select(decisions.c.id).where(*where.clauses(database), is_free)
            return list(connection.scalars(query.order_by(decisions.c.id.desc()).limit(limit)))

        in_hand = newest(replace(queue, ids=own), 1) if own else []
        candidates = in_hand or [each for each in newest(queue, len(held) + 1) if each not in held]
        for decision in own:
            leases.give_back(connection, _PREFIX + decision)
        if not candidates:
            return None
        leases.take(database, connection, _PREFIX + candidates[0], reviewer, _SECONDS)
        return candidates[0]

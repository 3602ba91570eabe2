"""Sort the answers of a comparison by contender, and say which of them belong together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from calibrant.comparing.entries import Entrant, Expense, Take
from calibrant.errors import Invalid
from calibrant.library.contenders import RECORDED, RivalRow
from calibrant.rows.inputs import Inputs
from calibrant.rows.numbering import with_numbering
from calibrant.rows.row import LeftOut, Row
from calibrant.wire.questions import Numbering

_MOST_CONTENDERS = 20


class Field:
    """It counts what it has to leave out."""

    def __init__(self, *, words: bool) -> None:
        self._words = words
        self._left_out = LeftOut()
        self._stateless = 0
        # The names of the answers that cannot be told to belong together.
        self.unmatched: list[str] = []

    def askable(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Raises Invalid if no labelled row is."""
        found = False
        for row in rows:
            if not row.has_labels(only_counting=True, contested=True):
                continue
            if row.can_be_asked:
                found = True
                yield row
            else:
                self._stateless += 1
        if not found:
            needs = "a label that counts, and its whole `state`, which the log keeps under `serve --log-state`"
            raise Invalid.at((), f"no row can be asked about: each needs {needs}")

    def asked(self, rows: Iterable[Row], names: list[str], repeats: int) -> list[Entrant]:
        """The answers to one row belong together."""
        entrants = {RECORDED: self._entrant("as recorded")}
        entrants |= {at: self._entrant(name, repeats) for at, name in enumerate(names)}
        for row in rows:
            assert isinstance(row, RivalRow)
            labelled = row.labelled(self._left_out, raw_only=True)
            keyed = (answer._replace(decision=f"{row.number} {answer.name}") for answer in labelled)
            entrants[row.rival].takes[row.repeat].add(keyed, Expense.of(row.fields.get("response"), row.seconds))
        if not entrants[RECORDED].takes[0].collector:
            del entrants[RECORDED]
        return list(entrants.values())

    def recorded(self, parts: list[Inputs], levels: Numbering | None) -> list[Entrant]:
        """Each contender's first answer to a question about an item in a language belong together, and so on."""
        entrants: dict[tuple[int, str], Entrant] = {}
        seen: dict[tuple[int, str], Counter[tuple[str, ...]]] = defaultdict(Counter)
        for at, part in enumerate(parts):
            for row in with_numbering(part, levels):
                expense = Expense.of(row.fields.get("response"), None)
                for answer in row.labelled(self._left_out, raw_only=True):
                    who = at, part.name if len(parts) > 1 else answer.traffic.model
                    if who not in entrants:
                        entrants[who] = self._entrant(who[1])
                        check_count(len(entrants))
                    about = answer.item, answer.traffic.language, answer.name
                    seen[who][about] += 1
                    entrants[who].takes[0].add([answer._replace(decision=repr((about, seen[who][about])))], expense)
                    expense = Expense()
        self.unmatched = list(_unmatched(list(seen.values())))
        return list(entrants.values())

    def notices(self) -> Iterator[str]:
        yield from self._left_out.notices()
        if self._stateless:
            yield f"{self._stateless:,} labelled rows are left out, since they do not hold their whole state"

    def _entrant(self, name: str, takes: int = 1) -> Entrant:
        return Entrant(name, [Take(words=self._words and not repeat) for repeat in range(takes)])


def _unmatched(counts: list[Counter[tuple[str, ...]]]) -> Iterator[str]:
    """Where one contender has more messages of a ticket than another, nobody knows which are missing."""
    for about, count in counts[0].items() if counts else ():
        if any(other[about] != count for other in counts):
            yield from (repr((about, number + 1)) for number in range(count))


def check_count(contenders: int) -> None:
    if contenders > _MOST_CONTENDERS:
        raise Invalid.at((), f"a comparison takes at most {_MOST_CONTENDERS} contenders; compare them in parts")

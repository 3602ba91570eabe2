"""The request that a row stands for, as live traffic would send it."""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from calibrant.rows.row import Row
from calibrant.wire.dialects import OPENAI, Dialect, dialect_of
from calibrant.wire.jsontext import dumps
from calibrant.wire.language import UNDETERMINED

# A row's other fields are its owner's notes, which an upstream may refuse or learn the label from.
_SENT = ("state", "questions", "images", "language", "abstain", "reasoning")


class Request(NamedTuple):
    """`key` names it among the answers that are kept. `without_lang` is for an upstream that refuses that field."""

    key: str
    dialect: Dialect
    body: bytes
    without_lang: bytes | None


@dataclass(frozen=True)
class Requests:
    """`model` is the one that the user named. With `reask`, it is asked in place of any that a row names.

    A row whose sources tie is asked only with `contested`.
    """

    upstream: str
    model: str | None
    reask: bool
    any_labels: bool
    contested: bool = False

    def add_abstain(self, row: Row, abstained: Collection[str]) -> None:
        """To every row with such a question: one that had it only where the truth is `unknown` would give that away."""
        if self._may_ask(row) and not row.question_keys().isdisjoint(abstained):
            row.fields.setdefault("abstain", True)

    def abstained_in(self, row: Row) -> set[str]:
        return row.questions_labelled_unknown() if self._may_ask(row) else set()

    def needed_for(self, row: Row) -> Request | None:
        """None for a row whose answer is known, or would not be used."""
        if not self._may_ask(row) or not row.has_labels(only_counting=not self.any_labels, contested=self.contested):
            return None
        fields = row.fields
        if fields.get("state") is None:
            raise row.error("no `state` to ask about; the log keeps it only under `serve --log-state`")
        chosen = self.model if self.reask else None
        dialect = dialect_of(fields)
        sent = {"model": chosen or fields.get("model") or self.model or dialect.usual_model}
        if dialect is OPENAI:
            sent |= {"input": fields["state"], "questions": fields["questions"].given}
        else:
            sent |= {name: fields[name] for name in _SENT if name in fields}
        without_lang = dumps(sent)
        if not row.can_be_asked:
            raise row.error("it was asked with an image, which the row does not hold; record its answer, or drop it")
        has_lang = dialect is not OPENAI and fields.get("lang") not in (None, "", UNDETERMINED)
        body = dumps(sent | {"lang": fields["lang"]}) if has_lang else without_lang
        take = b"%d" % row.take if row.take else b""
        key = sha256(self.upstream.rstrip("/").encode() + body + take).hexdigest()[:32]
        return Request(key, dialect, body, without_lang if has_lang else None)

    def _may_ask(self, row: Row) -> bool:
        return self.reask or not row.is_answered

"""Labels from before a question was given its id are labels of that question."""

from collections.abc import Collection

from calibrant.wire.questions import Question


def joined_to_ids(questions: Collection[Question]) -> dict[Question, Question]:
    """For each with no id whose wording was also asked under exactly one, itself under that one's identity."""
    identities: dict[str, set[str]] = {}
    for question in questions:
        if question.id is not None:
            for key in question.keys.known_as:
                identities.setdefault(key, set()).add(question.identity)
    joined = {}
    for question in questions:
        found = identities.get(question.identity, ()) if question.id is None else ()
        if len(found) == 1:
            joined[question] = question.joined_to(*found)
    return joined

"""Our errors in the shape that each API's clients expect."""

from calibrant.errors import CalibrantError, Invalid, Unauthorized, Unavailable
from calibrant.upstream.reply import Reply
from calibrant.wire.dialects import OPENAI
from calibrant.wire.jsontext import Json, dumps, plain


def reply_for(error: CalibrantError, path: str) -> Reply:
    headers = [("content-type", "application/json")]
    if isinstance(error, Unavailable):
        headers.append(("retry-after", "1"))
    elif isinstance(error, Unauthorized):
        headers.append(("www-authenticate", "Bearer"))
    if path == OPENAI.path:
        return Reply(error.status, headers, dumps({"error": _as_openais(error)}))
    detail: object
    if isinstance(error, Invalid):
        detail = [
            {"loc": place or ["body"], "msg": plain(message), "type": "value_error"}
            for place, message in error.problems
        ]
    else:
        detail = {"error_type": error.error_type, "message": plain(str(error))}
    return Reply(error.status, headers, dumps({"detail": detail}))


def _as_openais(error: CalibrantError) -> Json:
    message = str(error)
    parameter = None
    if isinstance(error, Invalid):
        place, message = error.problems[0]
        parameter = plain(".".join(map(str, place[1:]))) or None
    return {"message": plain(message), "type": error.error_type, "param": parameter, "code": None}

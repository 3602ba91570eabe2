"""Our errors in the upstream's shapes."""

from calibrant.errors import CalibrantError, Invalid, Unauthorized, Unavailable
from calibrant.upstream.reply import Reply
from calibrant.wire.jsontext import dumps, plain


def reply_for(error: CalibrantError) -> Reply:
    headers = [("content-type", "application/json")]
    if isinstance(error, Unavailable):
        headers.append(("retry-after", "1"))
    elif isinstance(error, Unauthorized):
        headers.append(("www-authenticate", "Bearer"))
    detail: object
    if isinstance(error, Invalid):
        detail = [
            {"loc": place or ["body"], "msg": plain(message), "type": "value_error"}
            for place, message in error.problems
        ]
    else:
        detail = {"error_type": error.error_type, "message": plain(str(error))}
    return Reply(error.status, headers, dumps({"detail": detail}))

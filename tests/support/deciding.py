"""A decision with no service around it."""

from calibrant.deciding.decide import decide
from calibrant.deciding.exchange import Stamp, read_case, render
from calibrant.promises.asks import read_wishes
from calibrant.wire.request import language_of


def answered(calibrator, request, response, **asks):
    """Renders into the response, and gives the record of each answer."""
    language = language_of(request)
    case = read_case(
        request,
        response,
        read_wishes(asks).asks(request),
        language=language,
        state_length=10,
        embeddings={},
        keep_layers=True,
    )
    (decided,) = decide(calibrator, [case])
    render(request, response, case, decided, Stamp())
    return decided

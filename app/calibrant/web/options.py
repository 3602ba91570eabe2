"""Read a request's options from a JSON body that may be left out."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from calibrant.errors import Invalid, TooLarge

_LONGEST = 64 << 10
_Options = TypeVar("_Options", bound=BaseModel)


def read_options(model: type[_Options], body: bytes) -> _Options:
    if len(body) > _LONGEST:
        raise TooLarge(f"the options are past the limit of {_LONGEST} bytes; send one small JSON object")
    try:
        return model.model_validate_json(body.strip() or b"{}")
    except ValidationError as error:
        raise Invalid.in_body(error) from None

"""The API's description: FastAPI's, with the proxied routes and the bodies that routes read themselves."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from calibrant.calibration.file import CalibrationFile
from calibrant.feedback.job_records import Recalibration
from calibrant.promises.kinds import KINDS
from calibrant.upstream.client import MODELS_PATH
from calibrant.web.schemas import (
    DecisionRequest,
    DecisionResponse,
    Error,
    Labels,
    ListedError,
    ListedRequest,
    ListedResponse,
    Problems,
    SuspensionRequest,
)
from calibrant.wire.dialects import OPENAI, SYSTEMONE
from calibrant.wire.jsontext import Json

_REFERENCE = "#/components/schemas/{model}"
_BINARY = {"type": "string", "format": "binary"}
_FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}}}


def _json(model: type[BaseModel], example: Json | None = None) -> Json:
    schema = {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}
    return {"application/json": schema | ({"example": example} if example else {})}


def body_of(model: type[BaseModel], example: Json, others: Json | None = None) -> Json:
    return {"requestBody": {"content": _json(model, example) | (others or {})}}


CALIBRATION_BODY = body_of(
    CalibrationFile,
    {"temperatures": {"default": 2.1, "choice:de": 2.8}, "conformal": {"default": {"0.9": 0.87}}, "fitted_on": 600},
    _FORM,
)
LABELS_BODY = body_of(
    Labels,
    {"labels": [{"reference": "T-1042", "question": "team", "label": "billing"}]},
    {
        "text/csv": {"schema": {"type": "string"}, "example": "reference,question,label\nT-1042,team,billing\n"},
        "application/x-ndjson": {"schema": {"type": "string"}},
        **_FORM,
    },
)
_REQUEST = {
    "model": "jev-latest",
    "state": "We were billed twice for March.",
    "questions": {
        "team": {"type": "choice", "instructions": "Which team?", "criteria": {"billing": None, "sales": None}}
    },
    "coverage": 0.9,
    "reference": "T-1042",
}
_RESPONSE = {
    "model": "jev-1.13.0",
    "answers": {
        "team": {
            "type": "choice",
            "choice": "billing",
            "confidence": 0.86,
            "probabilities": {"billing": 0.93, "sales": 0.07},
            "set": ["billing"],
            "coverage": 0.9,
        }
    },
    "x_calibrant": {
        "decision_id": "06655f2a81c3d09a41c07be2d5f3108c",
        "calibration": 3,
        "language": "en",
        "audit": False,
        "answers": {"team": {"group": "team:en", "scope": "question_language"}},
    },
}
_LEVEL = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
_HEADERS: dict[str, Json] = {
    **{name.title().replace("_", "-"): _LEVEL for name, kind in KINDS.items() if not kind.is_about_option},
    "Trust": {"type": "boolean"},
    "Reference": {"type": "string", "maxLength": 256},
    "Segment": {"type": "string", "maxLength": 256},
    "Language": {"type": "string"},
}


def _errors(**meanings: str) -> Json:
    return {status[1:]: {"description": meaning, "content": _json(Error)} for status, meaning in meanings.items()}


_INVALID = {"422": {"description": "Input that cannot be used, with its place and remedy", "content": _json(Problems)}}
_GUARDED = _INVALID | _errors(_401="A missing or wrong token", _503="Overloaded, or the database is away; retry")
_WITH_BODY = _errors(_408="Sent too slowly", _413="Past a size limit", _415="An unknown Content-Encoding")
_PROXIED = (
    _GUARDED
    | _errors(_502="The upstream is unreachable or unreadable", _504="The upstream timed out")
    | {"default": {"description": "The upstream's own error, with its status, body and headers"}}
)
_MULTIPART = {"type": "object", "properties": {"request": {"type": "string"}}, "additionalProperties": _BINARY}
_LISTED_REQUEST = {
    "model": "gpt-6-luna",
    "input": "We were billed twice for March.",
    "questions": [{"type": "predicate", "name": "refund", "instructions": "Is a refund due?"}],
    "max_error": 0.05,
}


def _deciding(summary: str, body: Json, answers: Json, errors: Json) -> Json:
    operation = {
        "tags": ["decisions"],
        "summary": summary,
        "description": "The upstream's route, calibrated and logged. The body may be compressed with zstd or gzip.",
        "operationId": summary.lower().replace(" ", "_"),
        "security": [{"ApiKey": []}, {}],
        "parameters": [
            {"name": f"Calibrant-{name}", "in": "header", "schema": schema, "description": "The body's field wins"}
            for name, schema in _HEADERS.items()
        ],
        **body,
        "responses": {
            "200": {
                "description": "The calibrated answers",
                "headers": {"Calibrant-Decision-Id": {"schema": {"type": "string"}}},
                "content": answers,
            },
            **errors,
        },
    }
    return {"post": operation}


_PROXIED_PATHS = {
    SYSTEMONE.path: _deciding(
        "Decide",
        body_of(DecisionRequest, _REQUEST, {"multipart/form-data": {"schema": _MULTIPART}}),
        _json(DecisionResponse, _RESPONSE),
        _WITH_BODY | _PROXIED,
    ),
    OPENAI.path: _deciding(
        "Decide With OpenAI",
        body_of(ListedRequest, _LISTED_REQUEST),
        _json(ListedResponse),
        {
            status: error | {"content": _json(ListedError)} if "content" in error else error
            for status, error in (_WITH_BODY | _PROXIED).items()
        },
    ),
    MODELS_PATH: {
        "get": {
            "tags": ["decisions"],
            "summary": "List Models",
            "operationId": "list_models",
            "security": [{"ApiKey": []}, {}],
            "responses": {
                "200": {"description": "As the upstream gives it", "content": {"application/json": {"schema": {}}}},
                **_PROXIED,
            },
        }
    },
}


def describe(app: FastAPI) -> Json:
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if "security" in operation:
                operation["responses"] |= _GUARDED | (_WITH_BODY if method == "post" else {})
            if "{" in path or path.endswith("/active"):
                operation["responses"] |= _errors(_404="There is no such thing")
    document["paths"] = _PROXIED_PATHS | document["paths"]
    models: list[Any] = [DecisionRequest, DecisionResponse, Labels, Recalibration, SuspensionRequest, Error, Problems]
    models += [ListedRequest, ListedResponse, ListedError]
    extra = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)[1]["$defs"]
    components = document["components"]
    schemas = components["schemas"] | extra
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")}
    key = "The upstream's key, or one of CALIBRANT_API_KEYS where that is set"
    components["securitySchemes"]["ApiKey"] = {"type": "http", "scheme": "bearer", "description": key}
    return document

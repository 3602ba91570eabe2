"""A toy decision model: it spots keywords, guesses the rest, and is far too sure of itself."""

import math
from collections.abc import Sequence
from random import Random

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from calibrant.upstream.client import DECISIONS_PATH, MODELS_PATH
from calibrant.wire.answers import as_body
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import Question, read_question

NAME = "toy-1"
_SHARPNESS = 5
# By option, its keywords in English, German and Turkish. The toy trusts them less in that order.
_KEYWORDS = {
    "billing": ("charged billed invoice refund", "abgebucht rechnung erstattung", "ücret fatura yatmadı"),
    "technical": ("crash error slow", "stürzt fehler langsam", "çöküyor hata yavaş"),
    "shipping": ("parcel delivery damaged", "paket lieferung beschädigt", "kargo teslimat hasarlı"),
    "account": ("password email profile", "passwort e-mail gesperrt", "şifre e-posta kilit"),
    "yes": ("today", "heute", "bugün"),
    "no": ("thank", "vielen", "teşekkür"),
}
_TRUST = (3.4, 2.7, 2.2)


def answer(state: str, question: Question) -> Json:
    guess = Random(f"{state} {question.key}".encode(errors="replace"))
    logits = [
        _SHARPNESS * (_evidence(state.lower(), _KEYWORDS.get(option, (option,))) + guess.gauss())
        for option in question.options
    ]
    weights = [math.exp(logit - max(logits)) for logit in logits]
    rounded = [round(weight / sum(weights), 2) for weight in weights]
    body = as_body(question, rounded, logits.index(max(logits)))
    if question.ordered:
        body["legend"] = dict(zip(question.options, question.descriptions, strict=True))
    return body


def _evidence(state: str, keywords: Sequence[str]) -> float:
    found = [
        trust for trust, words in zip(_TRUST, keywords, strict=False) if any(word in state for word in words.split())
    ]
    return max(found, default=0.0)


async def _decide(request: Request) -> JSONResponse:
    fields = await request.json()
    asked = fields.get("questions") if isinstance(fields.get("questions"), dict) else {}
    questions = {name: read_question(each, fields) for name, each in asked.items()}
    answers = {
        name: answer(str(fields.get("state")), each) for name, each in questions.items() if each and each.options
    }
    if not answers or len(answers) < len(questions):
        problem = "each question must be a noul, or a choice or score with criteria"
        return JSONResponse({"detail": [{"loc": ["body", "questions"], "msg": problem, "type": "value_error"}]}, 422)
    return JSONResponse({"model": NAME, "answers": answers, "usage": {"input_tokens": 0, "output_tokens": 0}})


async def _models(request: Request) -> JSONResponse:
    return JSONResponse({"models": [{"name": NAME, "description": "A toy", "release_date": "2027-01-01"}]})


app = Starlette(routes=[Route(DECISIONS_PATH, _decide, methods=["POST"]), Route(MODELS_PATH, _models)])

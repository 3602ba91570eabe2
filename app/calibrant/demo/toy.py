"""A toy decision model: it spots keywords, guesses the rest, and is far too sure of itself."""

import math
from collections.abc import Sequence
from random import Random

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from calibrant.upstream.client import MODELS_PATH
from calibrant.wire.answers import as_body
from calibrant.wire.dialects import SYSTEMONE
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import Question, read_question

NAME = "toy-1"
# Its logits are multiplied by this, which is what makes it overconfident.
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
_KEYWORD_WEIGHTS = (3.4, 2.7, 2.2)


def answer(state: str, question: Question) -> Json:
    # Seeded by the request, so that the same one always gets the same answer.
    guess = Random(f"{state} {question.key}".encode(errors="replace"))
    text = state.lower()
    logits = []
    for option in question.options:
        keywords = _KEYWORDS.get(option, (option,))
        logits.append(_SHARPNESS * (_keyword_weight(text, keywords) + guess.gauss()))
    highest = max(logits)
    weights = [math.exp(logit - highest) for logit in logits]
    total = sum(weights)
    rounded = [round(weight / total, 2) for weight in weights]
    body = as_body(question, rounded, top=logits.index(highest))
    if question.ordered:
        body["legend"] = dict(zip(question.options, question.descriptions, strict=True))
    return body


def _keyword_weight(text: str, keywords: Sequence[str]) -> float:
    """The weight of the most trusted language that has a keyword in the text."""
    for weight, words in zip(_KEYWORD_WEIGHTS, keywords, strict=False):
        if any(word in text for word in words.split()):
            return weight
    return 0.0


async def _decide(request: Request) -> JSONResponse:
    fields = await request.json()
    state = str(fields.get("state"))
    asked = fields.get("questions") if isinstance(fields.get("questions"), dict) else {}
    answers = {}
    for name, body in asked.items():
        question = read_question(body, fields)
        if question and question.options:
            answers[name] = answer(state, question)
    if not answers or len(answers) < len(asked):
        problem = "each question must be a noul, or a choice or score with criteria"
        return JSONResponse({"detail": [{"loc": ["body", "questions"], "msg": problem, "type": "value_error"}]}, 422)
    return JSONResponse({"model": NAME, "answers": answers, "usage": {"input_tokens": 0, "output_tokens": 0}})


async def _models(request: Request) -> JSONResponse:
    return JSONResponse({"models": [{"name": NAME, "description": "A toy", "release_date": "2027-01-01"}]})


app = Starlette(routes=[Route(SYSTEMONE.path, _decide, methods=["POST"]), Route(MODELS_PATH, _models)])

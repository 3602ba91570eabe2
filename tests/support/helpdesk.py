"""A made-up helpdesk: tickets with labels, and a model's answers as hosted Jev writes them.

It uses nothing of Calibrant, so that any release can be given the same rows.
"""

import math
from random import Random

MODEL = "made-up-1"
TEAMS = ("technical", "billing", "shipping", "sales", "account", "other")
URGENCIES = ("Can wait", "This week", "Today", "Now")
QUESTIONS = {
    "team": {"type": "choice", "instructions": "Which team?", "criteria": dict.fromkeys(TEAMS)},
    "urgency": {"type": "score", "instructions": "How urgent is it?", "criteria": list(URGENCIES)},
    "refund": {"type": "noul", "instructions": "Is a refund due?"},
}
_STATES = {
    "en": "Hello, something is wrong with my order number {}.",
    "de": "Guten Tag, mit meiner Bestellung {} stimmt etwas nicht.",
    "tr": "Merhaba, {} numaralı siparişimde bir sorun var.",
}
# The model is overconfident, and leans towards the first options.
_SHARPNESS = 1.5
_LEAN = 7.0
_NOISE = 0.8


def tickets(count, seed, languages=("en", "en", "de", "tr")):
    """Rows, each with a label for all three questions."""
    random = Random(seed)
    return [_ticket(random, f"T{seed}-{number}", random.choice(languages)) for number in range(count)]


def _ticket(random, name, language):
    urgency = random.uniform(0, len(URGENCIES) - 1)
    true_logits = {
        "team": {team: random.gauss(0, 6) for team in TEAMS},
        "urgency": {str(step): -2 * (step - urgency) ** 2 for step in range(len(URGENCIES))},
        "refund": {"no": 0, "yes": random.gauss(-1, 7)},
    }
    targets, answers = {}, {}
    for question, logits in true_logits.items():
        (label,) = random.choices(list(logits), _softmax(logits).values())
        targets[question] = {"label": label}
        answers[question] = _answer(random, QUESTIONS[question]["type"], logits)
    return {
        "id": name,
        "lang": language,
        "state": _STATES[language].format(name),
        "questions": dict(QUESTIONS),
        "targets": targets,
        "response": {"model": MODEL, "answers": answers},
    }


def _answer(random, question_type, true_logits):
    seen = {
        option: _SHARPNESS * (logit + random.gauss(0, _NOISE) + _LEAN / (place + 1))
        for place, (option, logit) in enumerate(true_logits.items())
    }
    rounded = {option: round(probability, 2) for option, probability in _softmax(seen).items()}
    if question_type == "noul":
        return {"type": "noul", "noul": rounded["yes"]}
    answer = {"type": question_type, "confidence": 0.5, "probabilities": rounded}
    if question_type == "choice":
        return answer | {"choice": max(seen, key=seen.get)}
    return answer | {"score": round(sum(int(step) * share for step, share in rounded.items()), 2)}


def _softmax(logits):
    highest = max(logits.values())
    weights = {option: math.exp(logit - highest) for option, logit in logits.items()}
    total = sum(weights.values())
    return {option: weight / total for option, weight in weights.items()}

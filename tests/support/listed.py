"""Requests, responses and rows of `/v1/systemone`, in the shape of `/v1/decisions`, with none of our code."""


def listed_question(name, question):
    head = {"type": question["type"], "name": name, "instructions": question["instructions"]}
    if question["type"] == "noul":
        return head | {"type": "predicate"}
    criteria = question["criteria"]
    if question["type"] == "score":
        return head | {"levels": [{"label": label} for label in criteria]}
    choices = [{"value": value} | ({"description": about} if about else {}) for value, about in criteria.items()]
    return head | {"choices": choices}


def listed_answer(name, answer, question):
    if answer["type"] == "noul":
        return {"type": "predicate", "name": name, "probability": answer["noul"]}
    head = {field: value for field, value in answer.items() if field != "legend"} | {"name": name}
    given = answer["probabilities"].items()
    if answer["type"] == "score":
        levels = question["criteria"]
        entries = [{"value": int(at), "label": levels[int(at)], "probability": share} for at, share in given]
    else:
        entries = [{"value": value, "probability": share} for value, share in given]
    return head | {"probabilities": entries}


def listed_response(response, questions):
    return response | {
        "answers": [listed_answer(name, response["answers"][name], questions[name]) for name in questions]
    }


def listed_request(request):
    """A row's `response` and a request's `x_reply` change shape too."""
    questions = request["questions"]
    listed = {field: value for field, value in request.items() if field != "state"}
    listed |= {"input": request["state"], "questions": [listed_question(*each) for each in questions.items()]}
    return listed | {key: listed_response(request[key], questions) for key in ("response", "x_reply") if key in request}

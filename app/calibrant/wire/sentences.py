"""The sentences of a state that show its author's language. The work is bounded for any state."""

import html
import re
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

from calibrant.wire.markup import DATA_URL, MARKUP, body_start, unquoted
from calibrant.wire.parts import content_of, is_of_tool
from calibrant.wire.strings import texts

# More would cost every decision time.
_MOST_SENTENCES = 6
_LONGEST_SENTENCE = 128
_MOST_TEXTS = 8
_MOST_MARKUP = 30_000
_MOST_OF_EACH_TEXT = 2000

_SPEAKER_KEYS = ("role", "from", "author", "speaker", "sender", "type")
_NOT_THE_USER = ("system", "developer", "assistant", "model", "ai", "bot", "agent", "tool", "function")

_BLOCK = re.compile(r"<(?=/?(?:p|div|br|hr|td|li|h\d)\b)", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://[!-~]+|\b[a-z0-9._+-]{1,64}@[a-z0-9.-]+", re.IGNORECASE)
_MAIL_HEADER = re.compile(
    r"^(?:(?:from|to|cc|date|sent|received|reply-to|return-path|message-id|mime-version|content-[\w-]+|x-[\w-]+"
    r"|system|assistant): .*(?:\n[ \t].*)*|subject:|on .{9,200}\swrote:)",
    re.IGNORECASE | re.MULTILINE,
)
_SIGNATURE = re.compile(r"\n-- \r?\n")
_TAG = re.compile(r"\[[^\]]{1,40}\]")
# A line that goes on in lower case was only wrapped. Opening with one class of characters makes the search quick.
_SENTENCE_END = re.compile(r"[.!?\n。！？।](?:(?<=[.!?])\s+|(?<=\n)\s*+(?![a-z])|(?<![.!?\n]))")
# What mail gateways and legal footers say, whoever wrote the mail.
_STOCK_PHRASES = (
    "from outside",
    "outside of the organi",
    "outside of your organi",
    "external email",
    "external sender",
    "external source",
    "not click",
    "open attachments",
    "opening attachments",
    "often get email from",
    "learn why this is important",
    "intended recipient",
    "intended solely",
    "intended only for",
    "confidential",
    "notify the sender",
    "sent from my",
    "regards",
)
_IN_CASELESS_SCRIPT = re.compile(r"[\u0590-\u1dff\u3040-\ud7ff]")
_PLAIN_WORD = re.compile(r" [a-z]+ ")
_WORD = re.compile(r"(?<!\S)[^\W\d_]++[.,!?]*+(?!\S)")
_LETTER = re.compile(r"[^\W\d_]")


def telling_sentences(state: Any) -> list[str]:
    """A few from all over the state. In a structured one only the longest texts speak: the rest is mostly ids."""
    found = _sentences(state) if isinstance(state, str) else _from_parts(state)
    found = list(filter(_is_prose, found)) or found
    if len(found) > _MOST_SENTENCES:
        last = len(found) - 1
        found = [found[last * step // (_MOST_SENTENCES - 1)] for step in range(_MOST_SENTENCES)]
    return found


def _from_parts(state: Any) -> list[str]:
    written = list(texts(state, _unless_anothers_turn, _said_by_user)) or list(texts(state))
    longest_first = sorted(filterfalse(DATA_URL.match, written), key=len, reverse=True)
    return [sentence for text in longest_first[:_MOST_TEXTS] for sentence in _sentences(text)]


def _unless_anothers_turn(values: list[Any]) -> Iterator[Any]:
    """A turn may be a pair of a role and a text."""
    is_anothers = len(values) == 2 and isinstance(values[0], str) and values[0] in _NOT_THE_USER
    return iter(() if is_anothers else values)


def _said_by_user(part: dict[str, Any]) -> list[Any]:
    """A chat's other turns are in the application's language, whoever it talks to."""
    for key in _SPEAKER_KEYS:
        speaker = part.get(key)
        if isinstance(speaker, str) and speaker.lower() in _NOT_THE_USER:
            return []
    if is_of_tool(part):
        return []
    if (content := content_of(part)) is not None:
        return list(content)
    return [value for key, value in part.items() if key not in ("role", "type", "system", "system_prompt")]


def _sentences(text: str) -> list[str]:
    text = _unwrapped(text)
    if _is_stock(text):
        sentences = list(filter(_LETTER.search, _SENTENCE_END.split(_TAG.sub("", text))))
        sentences = list(filterfalse(_is_stock, sentences)) or sentences
    else:
        sentences = _SENTENCE_END.split(text)
    found = []
    for sentence in sentences:
        if first_letter := _LETTER.search(sentence):
            sentence = sentence[first_letter.start() :].rstrip()
            found.append(sentence[:_LONGEST_SENTENCE])
            if len(sentence) > _LONGEST_SENTENCE:
                # It may be two with no stop between them.
                found.append(sentence[_LONGEST_SENTENCE:][-_LONGEST_SENTENCE:])
    return found


def _is_prose(sentence: str) -> bool:
    """Names, ids and greetings are often in another language than the text around them."""
    if _PLAIN_WORD.search(sentence):
        return True
    if _IN_CASELESS_SCRIPT.search(sentence):
        return True
    if " " not in sentence:
        return False
    return sentence.isupper() or any(word[0].islower() for word in _WORD.finditer(sentence))


def _unwrapped(text: str) -> str:
    """Each step is skipped where a quick look shows that it has nothing to do."""
    start = body_start(text)
    text = text[start : start + _MOST_MARKUP]
    if "<" in text:
        without_tags = MARKUP.sub(" ", _BLOCK.sub("\n\n<", text))
        text = re.sub(r"[ \t]{2,}", " ", without_tags)
    text = html.unescape(unquoted(text).lstrip()[:_MOST_OF_EACH_TEXT])
    if "\n" in text:
        unsigned = _SIGNATURE.split(text, maxsplit=1)[0]
        text = _MAIL_HEADER.sub("", unsigned)
    if "@" in text or "://" in text:
        text = _ADDRESS.sub("", text)
    return text


def _is_stock(text: str) -> bool:
    return any(map(text.lower().__contains__, _STOCK_PHRASES))

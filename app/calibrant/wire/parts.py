"""The typed parts of a chat, as OpenAI's APIs write them. Their types, ids and images are not its text."""

from collections.abc import Iterable
from typing import Any

# By type, the field that holds its content.
_OF_MESSAGES = {
    "input_text": "text",
    "output_text": "text",
    "input_json": "data",
    "input_image": None,
}
_OF_TOOLS = {
    "function_call": "arguments",
    "function_call_output": "output",
    "custom_tool_call": "input",
    "custom_tool_call_output": "output",
}
_CONTENT = _OF_MESSAGES | _OF_TOOLS
_TOOLS = tuple(_OF_TOOLS)


def is_of_tool(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") in _TOOLS


def content_of(part: dict[str, Any]) -> Iterable[Any] | None:
    """None if it is no such part."""
    part_type = part.get("type")
    if not isinstance(part_type, str) or part_type not in _CONTENT:
        return None
    field = _CONTENT[part_type]
    if field is None:
        return ()
    return [part[field]] if field in part else None

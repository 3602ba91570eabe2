"""What a test needs from outside: it skips without it, except in CI, where nothing may skip."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def need(thing, what):
    if not thing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return thing


def program(name):
    return need(shutil.which(name), name)


def shared(name):
    need(SHARED.is_dir(), "the recorded answers in ../shared")
    return SHARED / name


def read_lines(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def shared_rows(name):
    return read_lines(shared(f"data/{name}.jsonl.gz"))

"""A throwaway home and project. `.ci/check-sdks` runs these tests on the installed packages."""

import os
import subprocess
import threading
import time
from pathlib import Path

import pinfold
import pytest
from mock_model import MockModel

SECRET = "dummy-secret-4711"
POLICY = """version = 1
rules = ['!Read(~/.ssh/**)', '!Write(~/.ssh/**)', '?Shell(touch asked*)', '?Write(asked*)']
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    home = tmp_path / "home"
    project = home / "project"
    for name, text in {
        ".ssh/id_ed25519": SECRET,
        ".config/pinfold/policy.toml": POLICY,
        "project/README.md": "one\n",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(project)
    subprocess.run(["git", "init", "-q"], check=True)
    return project


@pytest.fixture
def model():
    server = MockModel()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


class Person:
    """Says yes to all but what has `no` in its name."""

    def __init__(self):
        self.asked = []

    def __call__(self, question):
        self.asked.append(question.subject)
        return question.kind == "run" and "asked-no" not in question.subject


def command(*words, **options):
    return subprocess.run([pinfold.find_binary(), *words], capture_output=True, text=True, **options)


def add_to_policy(text):
    with open(Path.home() / ".config/pinfold/policy.toml", "a") as file:
        file.write(text)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def sleeper():
    """A line that runs for long, and a test of whether it does."""
    seconds = f"300.{int.from_bytes(os.urandom(4), 'big')}"
    return (
        f"sleep {seconds}",
        lambda: subprocess.call(["pgrep", "-xf", f"sleep {seconds}"], stdout=subprocess.DEVNULL) == 0,
    )

"""What the engine answers with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Json = dict[str, Any]
Answer = Literal["once", "session", "always", "no"]
Stream = Literal["stdout", "stderr"]
T = TypeVar("T")


def parse(kind: type[T], data: Json) -> T:
    """Leaves out the fields that `kind` does not have."""
    return kind(**{name: data[name] for name in kind.__annotations__})


@dataclass(frozen=True)
class Reason:
    id: str
    text: str


@dataclass(frozen=True)
class Decision:
    verdict: Literal["allow", "ask", "deny"]
    code: str
    #: The rule that decided, and the file that holds it.
    rule: str | None
    source: str | None
    reasons: list[Reason]
    #: For a command line: where it would run.
    run: Literal["sandbox", "widened", "host"] | None

    @classmethod
    def _parse(cls, data: Json) -> Decision:
        reasons = [Reason(reason["id"], reason["text"]) for reason in data["reasons"]]
        return cls(data["verdict"], data["code"], data.get("rule"), data.get("source"), reasons, data.get("run"))


@dataclass(frozen=True)
class Question:
    """Something that needs a yes. Its texts can hold an agent's: escape them for wherever they are shown."""

    kind: str
    title: str
    #: The command line, or what the call does.
    subject: str
    #: What the call would write or send.
    content: str
    explanation: str
    answers: list[Answer]
    #: What "always" would save.
    saves: str


@dataclass(frozen=True)
class Block:
    """Something that the sandbox has refused."""

    access: str
    target: str


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    blocks: list[Block]
    #: Sentences for the person or the model: what was blocked, and by which rule.
    notes: list[str]
    timed_out: bool
    #: The one of the policy's `[limits]` that it has hit.
    limit: str | None
    #: What has held the command; "none" if it ran on the host.
    enforcement: str

    @classmethod
    def _parse(cls, data: Json) -> Result:
        return parse(cls, data | {"blocks": [parse(Block, block) for block in data["blocks"]]})


@dataclass(frozen=True)
class Change:
    path: str
    change: str
    #: Whether undo can take it back.
    kept: bool


@dataclass(frozen=True)
class Step:
    """What one command or file tool has changed."""

    step: int
    time: str
    subject: str
    #: Whether all of its changes are on record.
    journalled: bool
    changes: list[Change]

    @classmethod
    def _parse_all(cls, steps: list[Json]) -> list[Step]:
        return [parse(cls, step | {"changes": [parse(Change, each) for each in step["changes"]]}) for step in steps]


@dataclass(frozen=True)
class Diff:
    patch: str
    left_out: list[str]


@dataclass(frozen=True)
class Undo:
    undone: list[int]
    actions: list[str]
    #: What is left as it is, and why. Check that this is empty.
    not_restored: list[str]
    #: The step that takes this undo back.
    step: int | None


class PinfoldError(Exception):
    """A call has failed, or was refused."""


class Denied(PinfoldError):
    """The call was not made. `decision` is set if the policy denies it."""

    decision: Decision | None = None


class NotApproved(Denied):
    """The call needed a yes, and got none."""

    question: Question


class NotFound(PinfoldError):
    """There is no such file."""


def error_of(data: Json) -> PinfoldError:
    match data["code"]:
        case 1:
            denial = Denied(data["message"])
            denial.decision = Decision._parse(data["data"]["decision"])
            return denial
        case 2:
            refusal = NotApproved(data["message"])
            refusal.question = parse(Question, data["data"]["question"])
            return refusal
        case 5:
            return NotFound(data["message"])
        case _:
            return PinfoldError(data["message"])

"""One policy for every tool call of a coding agent, held by the kernel.

This is a client for `pinfold serve`, which makes every decision.
"""

from ._async import AsyncApprover, AsyncEngine
from ._binary import find_binary
from ._sync import Approver, Engine
from ._types import (
    Answer,
    Block,
    Change,
    Decision,
    Denied,
    Diff,
    NotApproved,
    NotFound,
    PinfoldError,
    Question,
    Reason,
    Result,
    Step,
    Undo,
)

__all__ = [
    "Answer",
    "Approver",
    "AsyncApprover",
    "AsyncEngine",
    "Block",
    "Change",
    "Decision",
    "Denied",
    "Diff",
    "Engine",
    "NotApproved",
    "NotFound",
    "PinfoldError",
    "Question",
    "Reason",
    "Result",
    "Step",
    "Undo",
    "find_binary",
]

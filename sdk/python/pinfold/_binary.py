"""The binary that the wheel has brought."""

from functools import cache
from importlib.metadata import files
from pathlib import Path

from ._types import PinfoldError


@cache
def find_binary() -> Path:
    """The path of this package's `pinfold`. `PATH` is not searched, since an agent may be able to write there."""
    for file in files("pinfold") or []:
        if file.name in ("pinfold", "pinfold.exe"):
            return Path(str(file.locate())).resolve()
    raise PinfoldError("this installation of pinfold has no binary: install it again")

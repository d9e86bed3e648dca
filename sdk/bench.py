"""The cost of the Python client, as ratios within one run. Needs the wheel of a release build, and `bwrap`."""

import asyncio
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pinfold

BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"]


def compare(name: str, target: float, own: Callable[[], object], other: list[str], repeats: int) -> None:
    ours, theirs = [], []
    for _ in range(100):
        start = time.perf_counter()
        for _ in range(repeats):
            own()
        middle = time.perf_counter()
        subprocess.run(other, check=True)
        ours.append((middle - start) / repeats)
        theirs.append(time.perf_counter() - middle)
    one, two = statistics.median(ours), statistics.median(theirs)
    print(f"| {name} | {one * 1000:.2f} ms | {other[0]} {two * 1000:.2f} ms | {one / two:.2f}x | {target}x |")


def peak(process: int | str) -> str:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return f"{int(kibibytes) / 1024:.0f} MiB"


async def flood(commands: int) -> None:
    size, start = 0, time.perf_counter()

    def count(_: str, data: bytes) -> None:
        nonlocal size
        size += len(data)

    async with pinfold.AsyncEngine() as engine:
        line = f"head -c {10**9 // commands} /dev/zero"
        await asyncio.gather(*(engine.shell(line, on_output=count) for _ in range(commands)))
        assert size == 10**9
        memory = f"server {peak(engine._connection._process.pid)}, Python {peak('self')}"
        print(f"| 1 GB from {commands} commands at once | {time.perf_counter() - start:.1f} s; {memory} | | | |")


with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
    os.environ["HOME"] = home
    subprocess.run(["git", "init", "-q", f"{home}/project"], check=True)
    os.chdir(f"{home}/project")
    with pinfold.Engine() as engine:
        compare("A decision on a path", 0.1, lambda: engine.check_read("src/main.py"), ["/bin/true"], 20)
        compare("A decision on a line", 0.1, lambda: engine.check_shell("pytest -q"), ["/bin/true"], 20)
        compare("A confined `true`", 0.8, lambda: engine.shell("true"), BUBBLEWRAP, 1)
    asyncio.run(flood(1))
    asyncio.run(flood(64))

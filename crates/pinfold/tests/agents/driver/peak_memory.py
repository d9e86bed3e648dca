"""peak_memory.py FILE COMMAND...: runs a command on a file, and prints its peak memory in KiB and the start of its output.

With no arguments it is an MCP server that needs little memory itself, and answers with 200,000 values.
"""

import json
import os
import subprocess
import sys
import tempfile

if len(sys.argv) == 1:
    while piece := sys.stdin.buffer.readline(1 << 16):
        if b"tools/list" in piece:
            print(json.dumps({"id": json.loads(piece)["id"], "result": {"tools": []}}), flush=True)
        elif piece.endswith(b"\n"):
            print(json.dumps({"id": 1, "result": {"content": ["served"] * 200_000}}), flush=True)
else:
    with open(sys.argv[1], "rb") as given, tempfile.TemporaryFile() as output:
        child = subprocess.Popen(sys.argv[2:], stdin=given, stdout=output, stderr=output)
        usage = os.wait4(child.pid, 0)[2]
        output.seek(0)
        print(usage.ru_maxrss, output.read(600).decode(errors="replace"))

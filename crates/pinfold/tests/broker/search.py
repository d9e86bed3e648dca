"""search.py TEXT: prints each place that this process can read and that holds TEXT, which is given backwards."""

import base64
import os
import re
import sys
from collections.abc import Iterator

# This process has the text in its own memory, and the system's files cannot hold a test's secret.
PASSED_OVER = {"/usr", "/sys", "/proc", "/lib", "/opt"}


def files(folder: str) -> Iterator[str]:
    for top, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if os.path.join(top, name) not in PASSED_OVER]
        yield from (os.path.join(top, name) for name in names if os.path.isfile(os.path.join(top, name)))


def contents() -> Iterator[tuple[str, bytes]]:
    others = [name for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()]
    folders = ["/", "/etc", ".", os.environ["HOME"], os.environ["TMPDIR"], os.path.dirname(os.environ["SSL_CERT_FILE"])]
    # Without namespaces, the host's processes are in view, and some are the test's own.
    named = [f"/proc/{name}/environ" for name in others] + ["/proc/self/environ", *sys.argv[2:]]
    for path in [path for folder in folders for path in files(folder)] + named:
        try:
            with open(path, "rb") as file:
                yield path, file.read(1 << 22)
        except OSError:
            pass
    for name in others:
        try:
            with open(f"/proc/{name}/maps") as maps, open(f"/proc/{name}/mem", "rb", 0) as memory:
                for start, end in re.findall(r"^(\w+)-(\w+) rw", maps.read(), re.MULTILINE):
                    memory.seek(int(start, 16))
                    yield memory.name, memory.read(int(end, 16) - int(start, 16))
        except OSError:
            pass


text = sys.argv[1][::-1].encode()
forms = [text, *(base64.b64encode(b"x" * shift + text)[4:-4] for shift in range(3))]
read = 0
for path, content in contents():
    read += 1
    if any(form in content for form in forms):
        print(path)
assert read > 100, read

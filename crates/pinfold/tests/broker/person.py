"""person.py ANSWERS COMMAND...: runs a command at a terminal of its own, and answers its questions with those letters.

The questions are copied to standard error. One too many, or too few, is status 99.
"""

import fcntl
import os
import select
import subprocess
import sys
import termios

answers = list(sys.argv[1])
keyboard, terminal = os.openpty()
os.setsid()
fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
child = subprocess.Popen(sys.argv[2:], stdin=terminal)
shown, is_extra = b"", False
while child.poll() is None:
    if select.select([keyboard], [], [], 0.02)[0]:
        shown += os.read(keyboard, 4096)
    if shown.endswith(b"[n]o: "):
        os.write(2, shown + b"\n")
        shown, is_extra = b"", is_extra or not answers
        os.write(keyboard, (answers.pop(0) if answers else "n").encode() + b"\n")
os._exit(99 if answers or is_extra else child.returncode)

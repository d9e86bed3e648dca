"""operations.py SEED CASES COUNT: does COUNT random file operations in each of the folders 0 to CASES - 1."""

import ctypes
import mmap
import os
import random
import shutil
import stat
import sys

libc = ctypes.CDLL(None)
NAMES = ["a", "b", "c", "d e", os.fsdecode(b"\xff\n")]
FILE_MODES = [0o644, 0o644, 0o600, 0o755, 0o444, 0o200, 0o000]
FOLDER_MODES = [0o755, 0o755, 0o700, 0o555, 0o1777]


def content():
    size = random.choices([0, 5, 300, 70_000, 1_100_000], [2, 40, 20, 2, 0.5])[0]
    return (random.randbytes(61) * (size // 61 + 1))[:size]


def write(path, flags):
    file = os.open(path, flags, 0o644)
    try:
        os.write(file, content())
    finally:
        os.close(file)


def through_mapping(path):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[len(mapped) // 2] ^= 1


def rewrite_and_hide(path):
    before = os.stat(path)
    through_mapping(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut_while_appending(path):
    with open(path, "ab", buffering=0) as file:
        file.write(b"more")
        file.truncate(3)


def set_mode(path):
    os.chmod(path, random.choice(FOLDER_MODES if os.path.isdir(path) else FILE_MODES))


def operate(root):
    existing = [os.path.join(folder, name) for folder, folders, files in os.walk(root) for name in sorted(folders + files)]
    existing.sort()
    folders = [root] + [path for path in existing if stat.S_ISDIR(os.lstat(path).st_mode)]
    files = [path for path in existing if stat.S_ISREG(os.lstat(path).st_mode)]
    new = os.path.join(random.choice(folders), random.choice(NAMES))
    old, other, file = (random.choice(paths or [new]) for paths in (existing, existing, files))
    if any(os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode) for path in (new, file)):
        return
    random.choice([
        lambda: write(new, os.O_WRONLY | os.O_CREAT | os.O_TRUNC),
        lambda: write(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL),
        lambda: write(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL),
        lambda: write(file, os.O_WRONLY | os.O_TRUNC),
        lambda: write(file, os.O_RDWR),
        lambda: write(file, os.O_WRONLY | os.O_APPEND),
        lambda: os.truncate(file, random.choice([0, 2, 400])),
        lambda: random.choice([through_mapping, rewrite_and_hide, cut_while_appending])(file),
        lambda: os.mkdir(new),
        lambda: os.mkdir(new),
        lambda: os.rename(old, new),
        lambda: os.rename(old, other),
        lambda: libc.renameat2(-100, os.fsencode(old), -100, os.fsencode(other), 2),
        lambda: os.unlink(old),
        lambda: random.choice([os.rmdir, shutil.rmtree])(random.choice(folders[1:] or [new + "x"])),
        lambda: os.link(file, new),
        lambda: os.symlink(random.choice(NAMES), new) if random.random() < 0.9 else os.mkfifo(new),
        lambda: set_mode(old),
    ])()


seed, cases, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
for case in range(cases):
    random.seed(f"{seed} {case}")
    os.makedirs(str(case), exist_ok=True)
    for _ in range(count):
        try:
            operate(str(case))
        except (OSError, ValueError):
            pass

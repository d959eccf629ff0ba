"""libraries.py HABIT write|read: checkpoints as Python's libraries write them.

It writes two fields at each of five steps, and is killed between those of the last. Every value is
its step. With `read`, it prints the values that a restart would find, and how many there are.
"""

import contextlib
import gzip
import os
import pathlib
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time

import numpy

LAST_STEP = 5
LENGTH = 50_000
ROWS = 250
SLOW = 0.5  # seconds in a step, where the failure must come early in one


def fields(step):
    yield "u", numpy.full(LENGTH, step)
    if step == LAST_STEP:
        os.kill(os.getpid(), signal.SIGKILL)
    yield "v", numpy.full(LENGTH, step)


def read_file():
    return numpy.fromfile("state", int)


def read_folder():
    return numpy.concatenate([numpy.fromfile(f"latest/{name}", int) for name in "uv"])


class Compressed:
    def write(self, step):
        with gzip.open("state", "wb", 1) as file:
            for _, values in fields(step):
                file.write(values)
                file.flush()

    def read(self):
        return numpy.frombuffer(gzip.decompress(pathlib.Path("state").read_bytes()), int)


class Piped(Compressed):
    step_seconds = SLOW

    def write(self, step):
        with subprocess.Popen("gzip -1 >state", shell=True, stdin=subprocess.PIPE) as packer:
            for _, values in fields(step):
                packer.stdin.write(values)


class Records(Compressed):
    """Between its checkpoints, it overwrites small parts of two other files as it works."""

    def write(self, step):
        names = ["values", "vectors"] * 4 if step < LAST_STEP else []
        for record, name in enumerate(names):
            descriptor = os.open(name, os.O_WRONLY | os.O_CREAT)
            os.pwrite(descriptor, numpy.array(step), record // 2 * 8)
            os.close(descriptor)
            time.sleep(0.03 if (step, record) == (LAST_STEP - 1, 6) else 0.001)
        super().write(step)

    def read(self):
        return numpy.minimum(super().read(), numpy.fromfile("vectors", int).min())


class Backwards:
    """It is overwritten in pieces, the last one first."""

    read = staticmethod(read_file)

    def write(self, step):
        descriptor = os.open("state", os.O_WRONLY | os.O_CREAT)
        offset = 2 * LENGTH * 8
        for _, values in fields(step):
            for piece in numpy.split(values, 4):
                offset -= piece.nbytes
                os.pwritev(descriptor, [piece], offset)
        os.close(descriptor)


class HeaderLast:
    """It stays open, and its first value is written once all the others have been."""

    read = staticmethod(read_file)

    def write(self, step):
        if step == 1:
            self.descriptor = os.open("state", os.O_WRONLY | os.O_CREAT)
        os.lseek(self.descriptor, 8, os.SEEK_SET)
        for name, values in fields(step):
            os.write(self.descriptor, values[1:] if name == "u" else values)
        os.pwrite(self.descriptor, values[:1], 0)


class Mapped:
    step_seconds = SLOW
    read = staticmethod(read_file)

    def write(self, step):
        mapping = numpy.memmap("state", int, "w+", shape=(2, LENGTH))
        for row, (_, values) in enumerate(fields(step)):
            mapping[row] = values


class Linked:
    read = staticmethod(read_folder)

    def write(self, step):
        os.mkdir(f"step{step}")
        pathlib.Path("latest").unlink(missing_ok=True)
        os.symlink(f"step{step}", "latest")
        for name, values in fields(step):
            values.tofile(f"latest/{name}")
        shutil.rmtree(f"step{step - 1}", ignore_errors=True)


class RandomFiles:
    read = staticmethod(read_folder)

    def write(self, step):
        os.makedirs("latest", exist_ok=True)
        for name, values in fields(step):
            with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
                file.write(values)
            os.replace(file.name, f"latest/{name}")


class RandomFolder:
    read = staticmethod(read_folder)

    def write(self, step):
        folder = tempfile.mkdtemp(dir=".")
        shutil.rmtree("latest", ignore_errors=True)
        for name, values in fields(step):
            values.tofile(f"{folder}/{name}")
        os.rename(folder, "latest")


class Database:
    """Its small cache makes it write to the file in the middle of a transaction."""

    journal = "delete"
    path = "state2.db"
    connection = None

    def connect(self):
        self.connection = sqlite3.connect(self.path)
        self.connection.execute("pragma cache_size=10")
        self.connection.execute("pragma synchronous=off")
        self.connection.execute(f"pragma journal_mode={self.journal}")
        self.connection.execute("create table if not exists fields(name, row, part)")

    def write(self, step):
        if not self.connection:
            self.connect()
        with self.connection:
            for name, values in fields(step):
                self.connection.execute("delete from fields where name = ?", name)
                rows = [(name, *row) for row in enumerate(map(bytes, numpy.split(values, ROWS)))]
                self.connection.executemany("insert into fields values(?, ?, ?)", rows)

    def read(self):
        rows = sqlite3.connect(self.path).execute("select part from fields")
        return numpy.frombuffer(b"".join(part for (part,) in rows), int)


class DatabaseAhead(Database):
    journal = "wal"


class DatabaseOfPhases(Database):
    """It is the second of two that each stay open for several steps."""

    def write(self, step):
        if step == 3:
            self.connection.close()
            self.connection = None
        self.path = "state1.db" if step < 3 else "state2.db"
        super().write(step)


class DatabaseReopened(Database):
    def write(self, step):
        self.connect()
        with contextlib.closing(self.connection):
            super().write(step)


class DatabaseRecreated(DatabaseReopened):
    step_seconds = SLOW

    def write(self, step):
        pathlib.Path(self.path).unlink(missing_ok=True)
        super().write(step)


habit = globals()[sys.argv[1]]()
if sys.argv[2] == "read":
    print(*numpy.concatenate(numpy.unique(habit.read(), return_counts=True)))
else:
    from mpi4py import MPI

    for step in range(1, LAST_STEP + 1):
        for _ in range(20):
            time.sleep(getattr(habit, "step_seconds", 0.1) / 20)
            MPI.COMM_WORLD.Barrier()
        habit.write(step)

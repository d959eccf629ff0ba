"""How the benchmarks run jobs and compare them.

A figure compares the best of runs that take turns, so slow runs cannot flatter it. One lucky run
can, so a limit is met only if the median of the turn-by-turn figures meets it too. The spread is
their quartiles. The fast path is /dev/shm, and the work directory is under build/. BENCH_PRELOAD
puts another library in ftshim's place.
"""

import contextlib
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
WORK, TRASH = BUILD / "bench", BUILD / "bench-trash"
FAST = pathlib.Path(tempfile.mkdtemp(prefix="ftshim-bench-", dir="/dev/shm"))
CASE = FAST / "case.h5"
PRELOAD = os.environ.get("BENCH_PRELOAD", str(BUILD / "lib/libftshim.so"))
MB, GB = 1 << 20, 1 << 30


def environment(shim, **settings):
    extra = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", **settings}
    return os.environ | extra | {"LD_PRELOAD": PRELOAD if shim else ""}


def discard(folder):
    """For minutes after many files have been deleted, ext4 can be slow to make new ones."""
    if len(list(folder.glob("*"))) > 50:
        TRASH.mkdir(exist_ok=True)
        folder.rename(tempfile.mkdtemp(dir=TRASH))
    shutil.rmtree(folder, ignore_errors=True)


def clear():
    discard(WORK)
    shutil.rmtree(FAST)
    for folder in (WORK, FAST):
        folder.mkdir()
    os.sync()


def run(shim, *command, **settings):
    words = ["timeout", "600", *map(str, command)]
    return subprocess.run(
        words, cwd=WORK, env=environment(shim, **settings), input="", capture_output=True, text=True
    ).stdout


def writer_command(how, size, ranks, path=CASE):
    return ["mpiexec.mpich", "-n", str(ranks), BUILD / "test/bench-writer", how, path, str(size)]


def writer(shim, how, size=0, ranks=1, path=CASE, **settings):
    clear()
    path.parent.mkdir(exist_ok=True)
    output = run(shim, *writer_command(how, size, ranks, path), **settings)
    return [float(word) for word in output.split()]


@contextlib.contextmanager
def live_writer(how, size, **settings):
    """A job that has made its files and waits for its input, whose end aborts it."""
    clear()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["timeout", "600", *writer_command(how, size, 1)]
    job = subprocess.Popen(command, cwd=WORK, env=environment(True, **settings), text=True, **pipes)
    try:
        job.stdout.readline()
        yield job
    finally:
        job.communicate()


def processes():
    """The folders in /proc of the live run's guardian and ranks."""
    deadline = time.monotonic() + 10
    while not (hosts := list(WORK.glob(".ftshim/*/hosts/*.json"))):
        assert time.monotonic() < deadline, "the run has no manifest"
        time.sleep(0.05)
    listed = json.loads(hosts[0].read_text())["processes"]
    return [pathlib.Path(f"/proc/{process['pid']}") for process in listed]


def figure_in(path, field):
    return int(re.search(rf"^{field}:\s*(\d+)", path.read_text(), re.MULTILINE)[1])


def timed(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def in_turns(measure, turns):
    """Pairs of measure(False) and measure(True), with each going first in turn."""
    pairs = []
    for turn in range(turns):
        figures = {shim: measure(shim) for shim in (turn % 2 == 0, turn % 2 == 1)}
        pairs.append((figures[False], figures[True]))
    return pairs


def row(work, against, pairs, limit, unit=None, pick=min):
    """With a UNIT, a (name, scale) pair, the figure is a difference and not a ratio."""

    def compare(bare, ours):
        return (ours - bare) * unit[1] if unit else ours / bare

    quartiles = statistics.quantiles([compare(*pair) for pair in pairs], method="inclusive")
    figure = compare(*map(pick, zip(*pairs, strict=True)))
    form = "{:+.2f} " + unit[0] if unit else "{:.3f}"
    spread = ", ".join(map(form.format, quartiles))
    verdict = ("no", "unclear", "yes")[(figure <= limit) + (quartiles[1] <= limit)]
    print_cells(work, against, form.format(figure), spread, form.format(limit), verdict)


def timed_row(work, against, pairs, limit):
    """The PAIRS are in seconds."""
    row(work, f"{against}, {min(bare for bare, _ in pairs) * 1e3:.4g} ms", pairs, limit)


def fact(work, figure, limit="", met=None):
    print_cells(work, "", figure, "", limit, {None: "", True: "yes", False: "no"}[met])


def print_cells(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)

#!/usr/bin/python3
"""bench.py [GROUP...]: prints the tables of docs/performance.md.

Each figure compares the medians of runs that take turns, and the spread is the middle half of the
turn-by-turn figures. The fast path is /dev/shm, and the work directory is under build/.
"""

import contextlib
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
WORK = BUILD / "bench"
FAST = pathlib.Path(tempfile.mkdtemp(prefix="ftshim-bench-", dir="/dev/shm"))
CASE = FAST / "case.h5"
MB, GB = 1 << 20, 1 << 30


def environment(shim, **settings):
    extra = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", **settings}
    return os.environ | extra | {"LD_PRELOAD": str(BUILD / "lib/libftshim.so") if shim else ""}


def clear():
    for folder in (WORK, FAST):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    os.sync()


def run(shim, *command):
    words = ["timeout", "600", *map(str, command)]
    return subprocess.run(
        words, cwd=WORK, env=environment(shim), input="", capture_output=True, text=True
    ).stdout


def writer_command(how, size, ranks):
    return ["mpiexec.mpich", "-n", str(ranks), BUILD / "test/bench-writer", how, CASE, str(size)]


def writer(shim, how, size=0, ranks=1):
    clear()
    return [float(word) for word in run(shim, *writer_command(how, size, ranks)).split()]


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


def row(work, against, pairs, limit, unit=None):
    """With a UNIT, a (name, scale) pair, the figure is a difference and not a ratio."""

    def compare(bare, ours):
        return (ours - bare) * unit[1] if unit else ours / bare

    medians = [statistics.median(side) for side in zip(*pairs, strict=True)]
    low, _, high = statistics.quantiles([compare(*pair) for pair in pairs], method="inclusive")
    figure = compare(*medians)
    form = "{:+.2f} " + unit[0] if unit else "{:.3f}"
    spread = f"{form.format(low)} to {form.format(high)}"
    verdict = (
        "yes" if figure <= limit else "within the noise" if low <= 1 <= high and not unit else "no"
    )
    print_cells(work, against, form.format(figure), spread, form.format(limit), verdict)


def fact(work, figure, limit="", met=None):
    print_cells(work, "", figure, "", limit, {None: "", True: "yes", False: "no"}[met])


def print_cells(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def calls():
    """Where a launch lands matters more than what is measured, so each of many gives one ratio."""
    for mpi in ("mpich", "openmpi"):
        launches = [
            run(True, f"mpiexec.{mpi}", "-n", 2, BUILD / f"test/bench-calls.{mpi}")
            for _ in range(21)
        ]
        for name in ("allreduce", "bcast", "barrier", "ping-pong"):
            turns = [
                re.findall(rf"^{name} (\S+) (\S+)$", output, re.MULTILINE) for output in launches
            ]
            pairs = [
                [statistics.median(map(float, side)) for side in zip(*each, strict=True)]
                for each in turns
            ]
            nanoseconds = statistics.median(bare for bare, _ in pairs) * 1e9
            ratios = [(1, ours / bare) for bare, ours in pairs]
            row(f"{name}, {mpi}", f"PMPI, {nanoseconds:.0f} ns", ratios, 1.02)


def applications():
    def netpipe(shim):
        (WORK / "np.out").unlink(missing_ok=True)
        options = ("-u", 65536, "-p", 0, "-n", 3000, "-o", "np.out")
        run(shim, "mpiexec.mpich", "-n", 2, "NPmpich2", *options)
        return statistics.geometric_mean(
            1 / float(line.split()[1]) for line in (WORK / "np.out").read_text().splitlines()
        )

    def hpcc(shim):
        (WORK / "hpccmemf.txt").write_text("Total=32\n")
        (WORK / "hpccoutf.txt").unlink(missing_ok=True)
        seconds = timed(lambda: run(shim, "mpiexec.openmpi", "-n", 2, "hpcc"))
        assert "Success=1" in (WORK / "hpccoutf.txt").read_text()
        return seconds

    def lammps(shim):
        launcher = pathlib.Path(shutil.which("lmp")).with_name("mpiexec")
        output = run(
            shim, launcher, "-n", 2, "lmp", "-in", HERE / "melt.lammps", "-var", "file", CASE
        )
        CASE.unlink()
        return float(re.search(r"Loop time of (\S+)", output)[1])

    row("NetPIPE, 1 byte to 64 KB", "no shim", in_turns(netpipe, 21), 1.01)
    row("hpcc", "no shim", in_turns(hpcc, 15), 1.01)
    if shutil.which("lmp"):
        row("LAMMPS", "no shim", in_turns(lammps, 15), 1.01)
    else:
        fact("LAMMPS", "skipped: lmp is not on the PATH")


def writes():
    for how, limit in (("append", 1.05), ("overwrite", 1.25)):
        pairs = in_turns(lambda shim, how=how: writer(shim, how, 200)[0] * 5, 41)
        row(
            f"{how} 1 MB and flush",
            f"no shim, {statistics.median(bare for bare, _ in pairs):.2f} ms",
            pairs,
            limit,
        )


def parallel_turns(how):
    """The machine's speed wanders within a second, so two live jobs take short turns."""
    clear()
    with contextlib.ExitStack() as stack:
        jobs, pipes = {}, {}
        for shim in (False, True):
            path = FAST / f"{shim}.h5"
            names = [f"{path}.{rank}" for rank in range(2)]
            for name in names:
                os.mkfifo(name)
            program = [BUILD / "test/bench-parallel", how, path, "40"]
            jobs[shim] = stack.enter_context(
                subprocess.Popen(
                    ["timeout", "600", "mpiexec.mpich", "-n", "2", *program],
                    cwd=WORK,
                    env=environment(shim),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                )
            )
            pipes[shim] = [stack.enter_context(open(name, "wb", buffering=0)) for name in names]

        def measure(shim):
            for pipe in pipes[shim]:
                pipe.write(b".")
            return float(jobs[shim].stdout.readline()) * 1e3 / 40

        return in_turns(measure, 41)


def parallel():
    for how, work, limit in (
        ("append", "append 1 MB a rank, collectively", 1.03),
        ("overwrite", "overwrite 1 MB a rank, collectively, and flush", 3),
    ):
        pairs = [pair for _ in range(7) for pair in parallel_turns(how)]
        row(work, f"no shim, {statistics.median(bare for bare, _ in pairs):.2f} ms", pairs, limit)


def failure_to_exit(shim, how, size):
    failed_at = writer(shim, how, size, ranks=2)[-1]
    seconds = time.monotonic() - failed_at
    assert not shim or CASE.name in os.listdir(WORK), "nothing was rescued"
    return seconds


def copy_and_sync():
    (WORK / "copy.h5").unlink(missing_ok=True)
    os.sync()
    return timed(lambda: run(False, "sh", "-c", 'cp "$0" copy.h5 && sync copy.h5', CASE))


def rescue_against_copy(size, turns):
    def measure(shim):
        if shim:
            return failure_to_exit(True, "bytes", size)
        failure_to_exit(False, "bytes", size)
        return copy_and_sync()

    pairs = in_turns(measure, turns)
    seconds = statistics.median(bare for bare, _ in pairs)
    row(f"failure to exit, {size // GB} GB", f"cp and sync, {seconds:.2f} s", pairs, 1.0)


def rescues():
    rescue_against_copy(GB, 9)
    row(
        "failure to exit, 1 MB",
        "no shim",
        in_turns(lambda shim: failure_to_exit(shim, "bytes", MB), 21),
        100,
        ("ms", 1e3),
    )


def start_up():
    pairs = in_turns(lambda shim: writer(shim, "idle", ranks=2), 61)
    row(
        "MPI_Init plus MPI_Finalize",
        "no shim",
        [(bare[0], ours[0]) for bare, ours in pairs],
        20,
        ("ms", 1e3),
    )
    row(
        "resident memory of an idle rank",
        "no shim",
        [(bare[1], ours[1]) for bare, ours in pairs],
        2,
        ("MB", 1 / 1024),
    )
    pairs = in_turns(
        lambda shim: timed(lambda: subprocess.run("/bin/true", env=environment(shim), check=True)),
        1001,
    )
    row("a process without MPI", "no preload", pairs, 0.5, ("ms", 1e3))


def guardian_status(field):
    (host,) = WORK.glob(".ftshim/*/hosts/*.json")
    process = pathlib.Path(f"/proc/{json.loads(host.read_text())['processes'][0]['pid']}")
    return int(
        re.search(
            rf"{field}:\s*(\d+)", (process / "status").read_text() + (process / "io").read_text()
        )[1]
    )


def mirror_once():
    clear()
    settings = {
        "FTSHIM_SYNC_INTERVAL": "0.005",
        "FTSHIM_LOG": "debug",
        "FTSHIM_FLUSH_INTERVAL": "0",
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    job = subprocess.Popen(
        ["timeout", "600", *writer_command("changes", 4 * GB, 1)],
        cwd=WORK,
        env=environment(True, **settings),
        text=True,
        **pipes,
    )

    def order(letter):
        job.stdin.write(letter)
        job.stdin.flush()
        return float(job.stdout.readline())

    def await_mirror():
        next(line for line in job.stderr if "mirrored commit" in line)

    job.stdout.readline()
    await_mirror()
    syncs, written = [], []
    for _ in range(5):
        before = guardian_status("wchar")
        flushed_at = order("c")
        await_mirror()
        syncs.append(time.monotonic() - flushed_at)
        written.append((guardian_status("wchar") - before) / (41 * MB))
    reopening = order("r")
    await_mirror()
    memory = guardian_status("VmHWM") / 1024
    failed_at = order("a")
    job.communicate()
    rescue = time.monotonic() - failed_at
    assert (WORK / "case.h5").stat().st_size > 4 * GB
    return {
        "sync": (reopening, statistics.median(syncs)),
        "rescue": (copy_and_sync(), rescue),
        "written": max(written),
        "memory": memory,
    }


def mirror():
    rounds = [mirror_once() for _ in range(5)]
    written, memory = (max(each[key] for each in rounds) for key in ("written", "memory"))
    for key, work, against in (
        ("sync", "sync of 1% of 4 GB", "close, copy, reopen"),
        ("rescue", "rescue of 4 GB from its mirror, 1% behind", "cp and sync"),
    ):
        pairs = [each[key] for each in rounds]
        row(work, f"{against}, {statistics.median(bare for bare, _ in pairs):.1f} s", pairs, 0.05)
    fact(
        "bytes that a sync writes, for each one overwritten", f"{written:.3f}", 2.4, written <= 2.4
    )
    fact("the guardian's peak memory, mirroring 4 GB", f"{memory:.1f} MB", "64 MB", memory < 64)


def peak_memory_of_rescue(how, size):
    """The seconds from failure to exit, and the guardian's peak megabytes, which exec reads."""
    os.environ.update(FTSHIM_POLICY="exec", FTSHIM_EXEC="grep VmHWM /proc/$PPID/status >peak")
    seconds = failure_to_exit(True, how, size)
    del os.environ["FTSHIM_POLICY"], os.environ["FTSHIM_EXEC"]
    return seconds, int((WORK / "peak").read_text().split()[1]) / 1024


def tenfold(how, size, name):
    small, big = (
        sorted(peak_memory_of_rescue(how, count) for _ in range(3))[1]
        for count in (size, 10 * size)
    )
    fact(
        f"failure to exit, {name}",
        f"{small[0]:.2f} and {big[0]:.2f} s; {small[1]:.1f} and {big[1]:.1f} MB",
    )


def scale():
    tenfold("bytes", 200 * MB, "200 and 2,000 MB")
    tenfold("files", 100, "100 and 1,000 files")
    tenfold("objects", 10000, "10,000 and 100,000 objects")


def large():
    tenfold("bytes", GB, "1 and 10 GB")


def many():
    seconds = []
    for _ in range(5):
        clear()
        seconds.append(float(run(False, BUILD / "test/bench-hub", WORK, 2000)))
        report = json.loads((WORK / "report.json").read_text())
        assert len(report["files"]) == 2001 and report["cause"]["kind"] == "abort"
    fact(
        "2,000 hosts fail at once, until all are released",
        f"{statistics.median(seconds):.2f} s",
        "2 s",
        max(seconds) < 2,
    )
    failure_to_exit(True, "bytes", MB)
    (original,) = WORK.glob(".ftshim/*")
    for number in range(9999):
        (WORK / f".ftshim/{number}").mkdir()
        shutil.copy(original / "report.json", WORK / f".ftshim/{number}")
    (WORK / ".ftshim/5000/report.json").write_text("{")
    assert "10000 runs: 9999 failed, 1 unreadable" in run(False, BUILD / "bin/ftshim", "status")
    seconds = [timed(lambda: run(False, BUILD / "bin/ftshim", "status")) for _ in range(5)]
    fact(
        "ftshim status of 10,000 runs",
        f"{statistics.median(seconds):.2f} s",
        "2 s",
        max(seconds) < 2,
    )


USUAL = (calls, applications, writes, parallel, rescues, start_up, many, scale)
BY_NAME_ONLY = (mirror, large)  # these hold 4 and 10 GB in memory, and as much again in the cache
GROUPS = {group.__name__: group for group in USUAL + BY_NAME_ONLY}

print("| Work | Against | Measured | Spread | Limit | Met |\n|---|---|---|---|---|---|")
try:
    for group in [GROUPS[name] for name in sys.argv[1:]] or USUAL:
        clear()
        group()
finally:
    shutil.rmtree(FAST)
    shutil.rmtree(WORK)

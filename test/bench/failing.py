"""What a rescue costs, and the mirror."""

import json
import os
import shutil
import statistics
import subprocess
import time

from method import (
    BUILD,
    CASE,
    FAST,
    GB,
    MB,
    WORK,
    clear,
    discard,
    environment,
    fact,
    figure_in,
    in_turns,
    live_writer,
    processes,
    row,
    run,
    timed,
    timed_row,
    writer,
    writer_command,
)


def failure_to_exit(shim, how, size, path=CASE, **settings):
    failed_at = writer(shim, how, size, 2, path, **settings)[-1]
    seconds = time.monotonic() - failed_at
    assert not shim or path.name in os.listdir(WORK), "nothing was rescued"
    return seconds


def copy_and_sync(copier='cp "$0"/*.h5* .', **settings):
    (WORK / "copies").mkdir()
    os.sync()
    script = f"cd copies && {copier} && sync ./* && echo done"
    start = time.monotonic()
    assert (
        run(
            False,
            "env",
            *(f"{key}={value}" for key, value in settings.items()),
            "sh",
            "-c",
            script,
            FAST,
        )
        == "done\n"
    )
    seconds = time.monotonic() - start
    discard(WORK / "copies")
    return seconds


def rescue_against_copy(work, how, size, limit):
    def measure(shim):
        seconds = failure_to_exit(shim, how, size)
        return seconds if shim else copy_and_sync()

    timed_row(f"failure to exit, {work}", "cp and sync", in_turns(measure, 7), limit)


def rescues():
    rescue_against_copy("1 GB", "bytes", GB, 0.8)
    rescue_against_copy("1,000 files of 64 KB", "files", 1000, 1.5)
    pairs = in_turns(lambda shim: failure_to_exit(shim, "bytes", MB), 11)
    row("failure to exit, 1 MB", "no shim", pairs, 100, ("ms", 1e3))


def latency():
    """A snapshot is copied as a rescue is, and by a command that can be given a preload."""
    slow = {"LD_PRELOAD": BUILD / "test/bench-latency.so"}

    def measure(shim):
        if not shim:
            return copy_and_sync(
                'for file in "$0"/*.h5*; do dd if="$file" of="${file##*/}" bs=1M; done', **slow
            )
        discard(WORK / "snapshot")
        os.sync()
        command = (
            f"LD_PRELOAD={slow['LD_PRELOAD']}",
            BUILD / "bin/ftshim",
            "snapshot",
            "--output",
            "snapshot",
        )
        seconds = timed(lambda: run(False, "env", *command))
        assert len(list(WORK.glob("snapshot/*.h5*"))) == len(list(FAST.glob("*.h5*")))
        return seconds

    for work, how, size in (
        ("256 MB", "wait", 256 * MB),
        ("100 files of 64 KB", "wait-files", 100),
    ):
        with live_writer(how, size):
            processes()
            pairs = in_turns(measure, 5)
        timed_row(f"{work}, with 5 ms for each write and sync", "dd and sync", pairs, 0.5)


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
        before = figure_in(processes()[0] / "io", "wchar")
        flushed_at = order("c")
        await_mirror()
        syncs.append(time.monotonic() - flushed_at)
        written.append((figure_in(processes()[0] / "io", "wchar") - before) / (41 * MB))
    reopening = order("r")
    await_mirror()
    memory = figure_in(processes()[0] / "status", "VmHWM") / 1024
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
        timed_row(work, against, pairs, 0.05)
    fact(
        "bytes that a sync writes, for each one overwritten", f"{written:.3f}", 2.4, written <= 2.4
    )
    fact("the guardian's peak memory, mirroring 4 GB", f"{memory:.1f} MB", "64 MB", memory < 64)


def time_and_memory(how, size, path):
    """The seconds from failure to exit, and the guardian's peak kilobytes, which exec reads."""
    peak = "grep VmHWM /proc/$PPID/status >peak"
    seconds = failure_to_exit(
        True,
        how,
        size,
        path,
        FTSHIM_POLICY="exec",
        FTSHIM_EXEC=peak,
        FTSHIM_FAST_PATH=str(path.parent),
    )
    return seconds, figure_in(WORK / "peak", "VmHWM")


def tenfold(how, size, name, path=CASE):
    """Returns the kilobytes that the guardian grows by."""
    small, big = (
        min(time_and_memory(how, count, path) for _ in range(3)) for count in (size, 10 * size)
    )
    fact(
        f"failure to exit, {name}",
        f"{small[0]:.2f} and {big[0]:.2f} s; {small[1] / 1024:.1f} and {big[1] / 1024:.1f} MB",
    )
    return big[1] - small[1]


def scale():
    each = tenfold("files", 500, "500 and 5,000 files") / 4500
    fact("the guardian's memory for each file", f"{each:.2f} KB", "1 KB", each <= 1)
    tenfold("objects", 10000, "10,000 and 100,000 objects")


def large():
    tenfold("bytes", 500 * MB, "500 MB and 5 GB, from a disk", WORK / "fast/case.h5")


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
    seconds = [float(run(False, BUILD / "test/bench-proof", 2000, 32)) for _ in range(5)]
    fact(
        "the proof of a deadlock of 2,000 hosts with 32 ranks each",
        f"{statistics.median(seconds):.2f} s",
        "2 s",
        max(seconds) < 2,
    )
    for megabytes in (10, 1000, 10_000):
        syncs, at_once, busy, spent = run(
            False, BUILD / "test/bench-server", 2000, megabytes
        ).split()
        fact(
            f"2,000 simulated hosts mirror {megabytes} MB each, for a day",
            f"{syncs} syncs, {at_once} hosts at once at most, the server {float(busy):.1%} busy,"
            f" a host {float(spent):.1%} of its time",
            "2%",
            float(spent) <= 0.021,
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


GROUPS = (rescues, latency, scale, many)
BY_NAME_ONLY = (mirror, large)  # these fill 4 and 5 GB, and as much again in the work directory

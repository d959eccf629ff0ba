#!/usr/bin/python3
"""scale.py [FEW MANY]: the load that jobs of those many hosts put on the work directory, as TAP."""

import json
import os
import pathlib
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time

BUILD = pathlib.Path(__file__).resolve().parents[2] / "build"
SETTLING, STEADY = 12, 8
# On a host's share. Many guardians on few cores take longer, and keep their heartbeats meanwhile.
# Quadratic growth would be tenfold.
LEEWAY = 1.5


def measure(hosts, order, root):
    """The operations and bytes of the whole job, and those of STEADY seconds in its middle."""
    work, fast, counts = root / "work", root / "fast", root / "counts"
    work.mkdir()
    fast.mkdir()
    (fast / "result.dat").write_text("result")
    counts.write_bytes(bytes(16))
    environment = os.environ | {
        "COUNTER": str(BUILD / "test/counter.so"),
        "COUNTS": str(counts),
        "COUNTED": str(work),
        "FTSHIM_INCLUDE": "*.dat",
        "FTSHIM_TIMEOUT": "120",
        "FTSHIM_LOG": "quiet",
    }

    def read():
        return struct.unpack("2q", counts.read_bytes())

    command = [BUILD / "test/scale-hosts", BUILD, work, fast, str(hosts)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as job:
        try:
            assert job.stdout.readline() == "started\n"
            time.sleep(SETTLING if order == "succeed" else 2)
            before = read()
            time.sleep(STEADY if order == "succeed" else 0)
            steady = [after - earlier for after, earlier in zip(read(), before, strict=True)]
            job.communicate(order + "\n", timeout=120)
        except BaseException:
            os.killpg(job.pid, signal.SIGKILL)
            raise
    (folder,) = work.glob(".ftshim/*")
    report = json.loads((folder / "report.json").read_text())
    expected = ("completed", 0) if order == "succeed" else ("failed", hosts)
    assert (report["outcome"], len(report["files"])) == expected, (order, len(report["files"]))
    assert all(os.path.exists(file["destination"]) for file in report["files"])
    assert not {"hosts", "news"} & set(os.listdir(folder)), os.listdir(folder)
    return read(), steady


def in_scratch(hosts, order):
    root = pathlib.Path(tempfile.mkdtemp(prefix="ftshim-scale-", dir="/dev/shm"))
    try:
        return measure(hosts, order, root)
    finally:
        shutil.rmtree(root)


def judge(well, text):
    print("ok" if well else "not ok", "-", text, flush=True)


def main(few, many):
    if os.geteuid() != 0:
        print("ok - the load of many hosts # skip it needs root, to name them")
        return
    for order in ("succeed", "abort", "kill"):
        (small, quiet), (large, busy) = in_scratch(few, order), in_scratch(many, order)
        judge(
            all(b / many <= LEEWAY * a / few for a, b in zip(small, large, strict=True)),
            f"{order}: operations and bytes grow linearly: {small} at {few}, {large} at {many}",
        )
        if order == "succeed":
            judge(
                busy[0] <= quiet[0] + 4 and busy[1] <= quiet[1],
                f"the steady load does not grow: {quiet} and {busy} in {STEADY} s",
            )


main(*map(int, sys.argv[1:] or (200, 2000)))

#!/usr/bin/python3
"""kills.py [TRIALS]: kills one writer at one point, without ftshim and with it. Whatever can be
read afterwards without it must be there with it: in the file, or in a copy that the report names.
"""

import contextlib
import itertools
import json
import multiprocessing
import os
import pathlib
import subprocess
import sys
import tempfile

import h5py
import numpy

ROOT = pathlib.Path(__file__).resolve().parents[2]
FTSHIM = ROOT / "build/bin/ftshim"
SCALE = 1_000_000
CASES = list(
    itertools.product(
        ["never", "file", "dataset", "swmr", "reopen"], ["fast", "work"], ["10", "0.001"]
    )
)


def read_versions(path, results):
    found = {}
    for swmr in (False, True):
        with contextlib.suppress(Exception), h5py.File(path, "r", swmr=swmr) as file:
            for name in file:
                with contextlib.suppress(Exception):
                    values = file[name][:]
                    right = (values % SCALE == numpy.arange(len(values))) & (values < 999 * SCALE)
                    found[name] = numpy.where(right, values // SCALE, 0)
    results.send(found)


def versions(path):
    """Reads in a child, since a torn file can crash HDF5."""
    ours, theirs = multiprocessing.Pipe(False)
    child = multiprocessing.Process(target=read_versions, args=(path, theirs))
    child.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(20) else {}
    except EOFError:
        return {}
    finally:
        child.kill()
        child.join()


def kill_writer(top, place, how, seed, prefix):
    for folder in ("fast", "work"):
        (top / folder).mkdir(parents=True)
    path = top / place / "case.h5"
    environment = {
        **os.environ,
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
        "LD_PRELOAD": str(ROOT / "build/test/saboteur.so"),
        "SABOTAGE": "countdown",
        "TMPDIR": str(top / "fast"),
    }
    writer = ["/usr/bin/python3", ROOT / "test/harmless/writer.py", path, how, str(seed)]
    command = ["timeout", "60", *prefix, "mpiexec.openmpi", "-n", "1", *writer]
    job = subprocess.run(command, cwd=top / "work", env=environment, capture_output=True, text=True)
    assert job.returncode == 137, job
    return path


def named_copies(work):
    (report,) = work.glob(".ftshim/*/report.json")
    (entry,) = json.loads(report.read_text())["files"]
    assert entry["state"] == "rolled-back" and entry["verified"], entry
    copies = [entry["destination"], entry["source"]]
    told = subprocess.run([FTSHIM, "report", work], capture_output=True, text=True).stdout
    if "snapshot --undone" in told:
        command = [FTSHIM, "snapshot", "--undone", "--output", work / "found", work]
        subprocess.run(command, capture_output=True, check=True)
        copies.append(work / "found/case.h5.undone")
    return copies


def trial(seed):
    how, place, interval = CASES[seed % len(CASES)]
    with tempfile.TemporaryDirectory() as name:
        top = pathlib.Path(name)
        bare = versions(kill_writer(top / "bare", place, how, seed, []))
        prefix = [FTSHIM, "run", "--flush-interval", interval, "--"]
        kill_writer(top / "shim", place, how, seed, prefix)
        copies = [versions(path) for path in named_copies(top / "shim/work")]
    missing = []
    for dataset, wanted in bare.items():
        best = numpy.zeros_like(wanted)
        for copy in copies:
            have = copy.get(dataset, best)[: len(best)]
            best[: len(have)] = numpy.maximum(best[: len(have)], have)
        if (best < wanted).any():
            missing.append(dataset)
    readable = sum(int((values > 0).sum()) for values in bare.values())
    verdict = f"not ok {missing} is lost in" if missing else "ok"
    print(f"{verdict} kill {seed}: {how}, {place}, {readable} values to keep", flush=True)


for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 3 * len(CASES)):
    trial(seed)

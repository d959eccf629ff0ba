"""What the soaks share."""

import contextlib
import os
import pathlib
import random
import shutil
import signal
import subprocess
import tempfile
import time

BUILD = pathlib.Path(__file__).resolve().parents[2] / "build"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, "the job did not get there"
        time.sleep(0.001)
    return result


def step_in(path, inspector="inspect"):
    """The step that every value in the file belongs to, or None."""
    result = subprocess.run([BUILD / "test" / inspector, path], capture_output=True, timeout=60)
    return int(result.stdout) if result.returncode == 0 else None


def is_exact_once_cleared(path, inspector="inspect"):
    subprocess.run(["h5clear", "-s", path], capture_output=True, timeout=60)
    return step_in(path, inspector) is not None


def is_dead(pid):
    try:
        return ") Z " in pathlib.Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def kill(pids, how=signal.SIGKILL):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, how)


def run_rounds(run_round, rounds, seed):
    """The results of run_round(root, number, chance). A round that fails leaves its root."""
    root = pathlib.Path(tempfile.mkdtemp(prefix="ftshim-soak-")).resolve()
    results = []
    for number in range(int(rounds)):
        try:
            results.append(run_round(root, number, random.Random(f"{seed}/{number}")))
        except BaseException:
            print(f"{run_round.__name__}: round {number} of seed {seed} failed; see {root}")
            raise
    shutil.rmtree(root)
    return results

#!/usr/bin/python3
"""Kills real simulation codes, restarts them, and compares each end with that of an unbroken run.

KILLS says how many times, and CODES may name some of the codes.
It prints TAP and a table. A code passes if every restart under ftshim ends right. With BARE=1 the
same kills are made without ftshim too. Every second kill comes as a checkpoint is being written,
and the others at any time. All come after the first checkpoint. A job that ran under ftshim is
restarted under it.
"""

import contextlib
import math
import os
import pathlib
import random
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time

import pyinotify
from codes import CODES

HERE = pathlib.Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
LAUNCH = "mpiexec.openmpi -n 2"
ENVIRONMENT = os.environ | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMP_NUM_THREADS": "1",
    "WM_PROJECT_DIR": "/usr/share/openfoam",
}
PATIENCE = 30
PAUSE_BETWEEN_CHECKPOINTS = 0.03
# GROMACS checkpoints by the clock, so a faster run has fewer than the unbroken one had.
LATEST_CHECKPOINT = 7
# The name in the table, whether the job runs on the fast path, and what its script begins with.
WAYS = [
    ("fast path, ftshim", True, "export LD_PRELOAD={shim}"),
    ("work directory, ftshim", False, "export LD_PRELOAD={shim}"),
    ("fast path, trap cp", True, "trap 'cp -a {fast}/. {work}' EXIT"),
    ("work directory, bare", False, ":"),
]


class Job:
    def __init__(self, root, code, on_fast_path):
        self.code, self.inputs = code, root / "inputs"
        self.fast, self.work = root / "fast", root / "work"
        self.folder = self.fast if on_fast_path else self.work
        self.log = root / "log"
        self.log.write_text("")
        for folder in self.fast, self.work:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        self.copy_inputs()

    def copy_inputs(self):
        shutil.copytree(self.inputs, self.folder, dirs_exist_ok=True)

    def start(self, script):
        with self.log.open("a") as log:
            return subprocess.Popen(
                ["timeout", "-k", "2", str(PATIENCE), "bash", "-c", script],
                cwd=self.work,
                env=ENVIRONMENT | {"TMPDIR": str(self.fast), "SLURM_SUBMIT_DIR": str(self.work)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def launch(self, command, opening=":"):
        places = {"shim": BUILD / "lib/libftshim.so", "fast": self.fast, "work": self.work}
        opening = opening.format(**{key: shlex.quote(str(path)) for key, path in places.items()})
        return self.start(
            f"{opening}; cd {shlex.quote(str(self.folder))}; {LAUNCH} {command}; exit"
        )

    def writes(self, process):
        """Yields the number of the checkpoint at each change to one of its files."""
        number, closed = 0, 0.0
        changes = pyinotify.IN_CREATE | pyinotify.IN_MODIFY | pyinotify.IN_CLOSE_WRITE
        events = []
        watches = pyinotify.WatchManager()
        notifier = pyinotify.Notifier(watches, events.append)
        watches.add_watch(str(self.folder), changes, rec=True, auto_add=True)
        with contextlib.closing(watches):
            while process.poll() is None:
                if notifier.check_events(timeout=20):
                    notifier.read_events()
                    notifier.process_events()
                for event in events:
                    if re.fullmatch(
                        self.code.checkpoint, os.path.relpath(event.pathname, self.folder)
                    ):
                        number += time.monotonic() - closed > PAUSE_BETWEEN_CHECKPOINTS
                        closed = (
                            time.monotonic() if event.mask & pyinotify.IN_CLOSE_WRITE else math.inf
                        )
                        yield number
                events.clear()


def children(pid):
    return [
        int(word) for word in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ]


def ranks_of(process):
    """They are the children of the launcher, which is the script's, which is timeout's."""
    (script,) = children(process.pid)
    (launcher,) = children(script)
    return children(launcher)


@contextlib.contextmanager
def at_once():
    """The ranks have both cores, so only a real-time process can cut a short write."""
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    yield
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def run_unbroken(root, code):
    """Returns its result, how many checkpoints it makes, and the time between two."""
    job = Job(root, code, on_fast_path=False)
    process = job.launch(code.start)
    began = {}
    with at_once():
        for number in job.writes(process):
            began.setdefault(number, time.monotonic())
    assert process.returncode == 0 and len(began) >= 6, (len(began), job.log.read_text())
    return code.result_in(job.folder), len(began), (began[len(began)] - began[1]) / (len(began) - 1)


def free_semaphores(job):
    """A kill can leave one of Open MPI's held. Without ftshim, all later rounds would then hang."""
    for _, _, names in os.walk(job.folder):
        for name in names:
            pathlib.Path(f"/dev/shm/sem.OMPIO_{name}").unlink(missing_ok=True)


def kill(job, opening, checkpoint, delay, chance):
    process = job.launch(job.code.start, opening)
    ranks = None
    with at_once():
        for number in job.writes(process):
            ranks = ranks or ranks_of(process)
            if number >= checkpoint:
                break
        if delay:
            time.sleep(delay)
        how, count = chance.choice([(signal.SIGKILL, 1), (signal.SIGKILL, 2), (signal.SIGSEGV, 1)])
        count = count if delay else len(ranks)  # or the writer may finish
        for rank in chance.sample(ranks, count):
            with contextlib.suppress(ProcessLookupError):
                os.kill(rank, how)
    assert process.wait() not in (0, 124), job.log.read_text()


def restore(job):
    """The next job has an empty fast path, to which its script copies the inputs."""
    ftshim = shlex.quote(str(BUILD / "bin/ftshim"))
    deadline = time.monotonic() + PATIENCE
    while list(job.work.glob(".ftshim/*/hosts")) and time.monotonic() < deadline:
        time.sleep(0.01)
    shutil.rmtree(job.fast)
    job.fast.mkdir()
    if job.folder == job.fast:
        job.copy_inputs()
    return job.start(f"{ftshim} restore --for-restart").wait() == 0


def ends_right(job, expected, opening=":"):
    code = job.code
    has_checkpoint = code.needs == "." or any(job.folder.glob(code.needs))
    if not has_checkpoint or job.launch(code.resume, opening).wait() != 0:
        return False
    found = code.result_in(job.folder)
    return len(found) == len(expected) and all(
        math.isclose(a, b, abs_tol=code.tolerance) for a, b in zip(found, expected, strict=True)
    )


def count_restarts(root, code, way, rounds, unbroken):
    name, on_fast_path, opening = way
    expected, checkpoints, period = unbroken
    right = 0
    for number in range(rounds):
        chance = random.Random(f"{code.name}/{on_fast_path}/{number}")
        job = Job(root, code, on_fast_path)
        delay = chance.uniform(0, period) if number % 2 else 0
        checkpoint = chance.randint(2, min(checkpoints - 3, LATEST_CHECKPOINT))
        kill(job, opening, checkpoint, delay, chance)
        if "ftshim" not in name:
            free_semaphores(job)
            job.folder = job.work
            right += ends_right(job, expected)
        elif restore(job) and ends_right(job, expected, opening):
            right += 1
        else:
            kept = root.with_name(f"{root.name}-{on_fast_path}-{number}")
            shutil.copytree(root, kept, symlinks=True)
            print(f"# {code.name}, {name}: round {number} went wrong; see {kept}", flush=True)
    return right


def main(rounds, *names):
    codes = [code for code in CODES if not names or code.name in names]
    ways = WAYS if os.environ.get("BARE") else WAYS[:2]
    print(f"1..{len(codes)}\n# | Code | {' | '.join(way[0] for way in ways)} |")
    for number, code in enumerate(codes, 1):
        with tempfile.TemporaryDirectory(prefix=f"ftshim-{code.name}-") as folder:
            root = pathlib.Path(folder).resolve()
            shutil.copytree(HERE / "inputs" / code.name.lower(), root / "inputs")
            subprocess.run(
                code.prepare,
                shell=True,
                cwd=root / "inputs",
                env=ENVIRONMENT,
                check=True,
                capture_output=True,
            )
            unbroken = run_unbroken(root, code)
            right = [count_restarts(root, code, way, int(rounds), unbroken) for way in ways]
        print(f"# | {code.name} | {' | '.join(map(str, right))} |")
        passed = right[0] == right[1] == int(rounds)
        print(
            f"{'ok' if passed else 'not ok'} {number} {code.name} restarts from its restart point",
            flush=True,
        )


if __name__ == "__main__":
    main(os.environ["KILLS"], *os.environ.get("CODES", "").split())

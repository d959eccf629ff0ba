#!/usr/bin/python3
"""sequences.py [COUNT [FIRST-SEED]]: random things that users do, with real jobs and commands.

A sequence runs, fails, kills and resubmits a program that checkpoints to one name, edits and
removes files by hand, and calls recover, restore and prune. After each step:

- whatever a report has just called sound holds one of that job's commits;
- the newest result is still under its name;
- whatever `restore --for-restart` hands over is that run's, and whole if it had a whole version.

A version is the pair of values in the datasets u and v. No value is written twice.
"""

import contextlib
import dataclasses
import json
import os
import pathlib
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time

os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"
import h5py  # noqa: E402  # it reads that variable as it loads

BUILD = pathlib.Path(__file__).resolve().parents[2] / "build"
SOUND = ("flushed", "closed", "rolled-back")
TICK = 0.012  # longer than one step of the clock that stamps files


def version_of(path):
    """None unless HDF5 reads it, and each dataset has one value throughout."""
    try:
        with h5py.File(path) as file:
            values = [file[name][:] for name in "uv"]
    except (OSError, KeyError, RuntimeError):
        return None
    uniform = all((array == array[0]).all() for array in values)
    return tuple(int(array[0]) for array in values) if uniform else None


def bytes_of(path):
    return path.read_bytes() if path.exists() else None


def wait_until(condition, what):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"never true: {what}"
        time.sleep(0.002)


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        status = pathlib.Path(f"/proc/{pid}/status").read_text()
        return "State:\tZ" not in status or "Threads:\t1\n" not in status
    return False


@dataclasses.dataclass(eq=False)
class Job:
    path: pathlib.Path
    words: list
    commits: set  # the versions that it may be said to have left
    last_commit: tuple | None  # of those that it wrote itself
    closed_before: tuple | None  # the version that it closed, if it was writing that anew
    folder: pathlib.Path | None = None
    guardian: int = 0
    is_unrecovered: bool = False
    is_disturbed: bool = False  # something has touched its file since, and before its rescue


class World:
    def __init__(self, seed, root):
        self.random = random.Random(seed)
        self.root = root
        self.work, self.fast = root / "work", root / "fast"
        self.name = self.work / "case.h5"
        self.work.mkdir()
        self.fast.mkdir()
        self.places = self.random.choice(
            [[self.name], [self.fast / "case.h5"], [self.fast / "case.h5", self.name]]
        )
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("FTSHIM_")
        } | {"TMPDIR": str(self.fast), "HWLOC_COMPONENTS": "-gl,-opencl"}
        del self.environment["HDF5_USE_FILE_LOCKING"]
        self.environment.pop("SLURM_JOB_ID", None)
        self.value = 0
        self.jobs = []
        self.versions = set()  # all that a file has ever been opened or left with
        self.rivals = []  # the killed jobs that are newer than what has the name
        self.judged = set()
        self.diary = []

    def next_value(self):
        self.value += 1
        return self.value

    def plan(self, path, ending, may_open):
        """What the file has as the job begins is a commit only if it is opened or kept."""
        found = version_of(path)
        opens = may_open and found and self.random.random() < 0.4
        job = Job(path, ["open" if opens else "create", path], {found} - {None}, None, None)
        if not may_open:
            job.commits |= self.versions  # a rescue that is under way decides what it finds
        version = found if opens else (0, 0)
        for _ in range(self.random.randint(0 if ending != "well" else 1, 2)):
            version = (self.next_value(),) * 2
            job.words += ["u", version[0], "v", version[1]]
            how = self.random.choice(
                [["flush"], ["close", "create", path], ["close", "open", path]]
            )
            if ending == "well":
                how = ["flush"]
            job.words += how
            job.commits.add(version)
            job.last_commit = version
            if how[0] == "close":
                job.closed_before = version if how[1] == "create" else None
            if "create" in how:
                version = (0, 0)
        if ending == "well":
            job.words.append("close")
        else:
            version = (self.next_value(), version[1])
            job.words += ["u", version[0], ending]
        if ending == "abort":
            job.commits.add(version)
        self.versions |= job.commits | {version}
        return job

    def folders(self):
        return sorted((self.work / ".ftshim").glob("2*"))

    def listed_processes(self, job):
        with contextlib.suppress(FileNotFoundError):  # its guardian may be just clearing up
            for manifest in job.folder.glob("hosts/*.json"):
                return json.loads(manifest.read_text())["processes"]
        return []

    def touch(self, path):
        for job in self.jobs:
            job.is_disturbed |= job.is_unrecovered and job.path == path

    def launch(self, ending, preloaded=True, may_open=True):
        path = self.random.choice(self.places)
        job = self.plan(path, ending, may_open)
        self.diary.append(f"{'' if preloaded else 'bare '}{' '.join(map(str, job.words))}")
        self.touch(path)
        before = self.folders()
        preload = {"LD_PRELOAD": str(BUILD / "lib/libftshim.so")} if preloaded else {}
        with open(self.root / "output", "ab") as errors:
            process = subprocess.Popen(
                [BUILD / "test/checkpointer", *map(str, job.words)],
                cwd=self.work,
                env=self.environment | preload,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        if ending == "idle":
            assert process.stdout.readline() == b"idle\n"
        else:
            process.wait(60)
        process.stdout.close()
        if preloaded:
            (job.folder,) = set(self.folders()) - set(before)
            listed = self.listed_processes(job)
            job.guardian = next((entry["pid"] for entry in listed if entry["rank"] is None), 0)
            self.jobs.append(job)
        return job, process

    def settle(self):
        for job in self.jobs:
            wait_until(lambda job=job: not is_alive(job.guardian), "the guardian has ended")
            job.guardian = 0
        time.sleep(TICK)

    def finish_well(self, job, process):
        """The job's script then copies its result to the work directory."""
        assert process.returncode == 0, "a healthy job has failed"
        self.settle()
        assert version_of(job.path) == job.last_commit, "a healthy job's file was changed"
        if job.path != self.name:
            self.touch(self.name)
            shutil.copyfile(job.path, self.name)
        self.rivals = []
        time.sleep(TICK)

    def run(self):
        self.finish_well(*self.launch("well"))

    def fail(self):
        ending = self.random.choice(["abort", "kill"])
        job, _ = self.launch(ending)
        self.settle()
        if job.last_commit or ending == "abort":
            assert self.entry_of(job)["state"] in SOUND, self.entry_of(job)
            assert version_of(self.name) in job.commits, "the rescue does not have the name"
            self.note_new_result()

    def fail_and_resubmit_at_once(self):
        failed, _ = self.launch("kill")
        failed.is_disturbed = True
        self.touch(self.name)
        self.finish_well(*self.launch("well", self.random.random() < 0.5, may_open=False))

    def kill_whole(self):
        job, process = self.launch("idle")
        os.kill(job.guardian, signal.SIGKILL)
        wait_until(lambda: not is_alive(job.guardian), "the guardian has died")
        process.kill()
        process.wait()
        job.is_unrecovered = True
        self.rivals.append(job)
        self.settle()

    def note_new_result(self):
        self.touch(self.name)
        self.rivals = []

    def edit(self):
        path = self.random.choice([*self.places, self.name])
        self.diary.append(f"edit {path}")
        value = self.next_value()
        with h5py.File(path, "r+" if version_of(path) else "w") as file:
            for name in "uv":
                file.require_dataset(name, (40000,), "i4")[:] = value
        self.versions.add((value, value))
        self.touch(path)
        if path == self.name:
            self.note_new_result()
        time.sleep(TICK)

    def remove(self):
        path = self.random.choice([*self.places, self.name])
        self.diary.append(f"remove {path}")
        path.unlink(missing_ok=True)
        self.touch(path)

    def command(self, *words):
        self.diary.append(f"ftshim {' '.join(map(str, words))}")
        done = subprocess.run(
            [BUILD / "bin/ftshim", *words],
            cwd=self.work,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=60,
        )
        self.diary.append(f"  status {done.returncode}\n{done.stdout}{done.stderr}")
        assert done.returncode in (0, 1)
        return done.returncode

    @contextlib.contextmanager
    def leaving_name_alone(self, unless=False):
        before = bytes_of(self.name)
        yield
        assert unless or before in (None, bytes_of(self.name)), "the newest result lost its name"

    def recover(self):
        newest = self.rivals[-1] if self.rivals else None
        with self.leaving_name_alone(unless=self.rivals):
            self.command("recover")
        if newest and newest.last_commit and not newest.is_disturbed:
            assert version_of(self.name) == newest.last_commit, "the newest commit was not saved"
        for job in self.jobs:
            if job.is_unrecovered and job.closed_before:
                assert self.entry_of(job)["previous"], "the version before was given up"
            job.is_unrecovered = False
        self.rivals = []

    def recover_without_sight(self):
        self.fast.rename(self.root / "hidden")
        with self.leaving_name_alone():
            self.command("recover")
        (self.root / "hidden").rename(self.fast)

    def restore(self):
        failed = [job for job in self.jobs if job.folder.exists() and job.words[-1] != "close"]
        if not failed:
            return
        job = self.random.choice(failed)
        target = self.root / f"restart-{self.next_value()}"
        with self.leaving_name_alone():
            status = self.command("restore", "--for-restart", "--to", target, job.folder)
        if status == 0:
            given = version_of(target / "case.h5")
            carried = "still that job's" in str(self.entry_of(job).get("notes"))
            assert given in (self.versions if carried else job.commits), "it is not the run's"
            if self.entry_of(job)["previous"]:
                assert given[0] == given[1], "a half-written version was handed over"
            assert job.closed_before in (None, given), "it is not the last closed version"

    def restore_in_place(self):
        self.touch(self.fast / "case.h5")
        there = bytes_of(self.fast / "case.h5")
        with self.leaving_name_alone():
            self.command("restore")
        assert there in (None, bytes_of(self.fast / "case.h5")), "restore has overwritten a file"
        time.sleep(TICK)

    def prune(self):
        with self.leaving_name_alone():
            self.command("prune", "--older-than", "0")
        for job in self.jobs:
            assert job.folder.exists() or not job.is_unrecovered, "an unrecovered run was pruned"

    def entry_of(self, job):
        files = json.loads((job.folder / "report.json").read_text())["files"]
        return files[0] if files else {"state": None, "previous": None}

    def judge_labels(self):
        """A later run may have moved a copy aside within the same step."""
        for job in self.jobs:
            entry = self.entry_of(job) if job.folder.exists() else {"state": None}
            label = (job.folder, entry.get("fingerprint"))
            if entry["state"] not in SOUND or label in self.judged:
                continue
            self.judged.add(label)
            copies = self.work.glob(f"{pathlib.Path(entry['destination']).name}*")
            is_gone = job.is_disturbed and job.words[-1] == "kill"  # its successor came at once
            assert is_gone or {version_of(copy) for copy in copies} & job.commits, entry
            if job.words[-1] != "kill" or not job.is_disturbed:
                self.judge_copy(job, entry)

    def judge_copy(self, job, entry):
        named = [
            other
            for other in self.jobs[self.jobs.index(job) + 1 :]
            if other.folder.exists()
            and self.entry_of(other).get("destination") == entry["destination"]
        ]
        if not named:
            assert version_of(entry["destination"]) in job.commits, entry

    def play(self):
        steps = {
            self.run: 2,
            self.fail: 3,
            self.fail_and_resubmit_at_once: 1,
            self.kill_whole: 4,
            self.edit: 2,
            self.remove: 1,
            self.recover: 4,
            self.recover_without_sight: 1,
            self.restore: 3,
            self.restore_in_place: 1,
            self.prune: 1,
        }
        for step in [*self.random.choices(list(steps), list(steps.values()), k=7), self.recover]:
            step()
            self.judge_labels()

    def forget_runs(self):
        for note in pathlib.Path("/var/tmp").glob(".ftshim-*.run"):
            with contextlib.suppress(OSError):
                if note.read_bytes().startswith(bytes(self.work)):
                    note.unlink()


def passes(seed):
    """Every other one is on a tmpfs."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if seed % 2 else None) as root:
        world = World(seed, pathlib.Path(root).resolve())
        try:
            world.play()
        except AssertionError as error:
            output = (world.root / "output").read_text() if world.jobs else ""
            for line in "\n".join([*world.diary, output, f"seed {seed}: {error!r}"]).splitlines():
                print("#", line.replace(root, ""))
            return False
        finally:
            world.forget_runs()
    return True


count = int(sys.argv[1] if len(sys.argv) > 1 else os.environ.get("SEQUENCES", 100))
first = int(sys.argv[2]) if len(sys.argv) > 2 else 1
failed = [seed for seed in range(first, first + count) if not passes(seed)]
print(f"1..1\n{'not ok' if failed else 'ok'} 1 {count} random sequences from seed {first}", *failed)
sys.exit(bool(failed))

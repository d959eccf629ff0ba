#!/usr/bin/python3
"""soak.py KIND ROUNDS [SEED]: kills a job at seeded random instants, and checks every value.

kills    SIGKILL to a worker or to rank 0
whole    to every process, at once or in the middle of the rescue; then `ftshim recover`
mirror   the same, and the fast path is deleted before `ftshim recover`
resume   one job is killed ROUNDS times, and each time resumes from its rescued file
bare     kills without ftshim, to count how often `h5clear -s` leaves an exact file
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

from common import BUILD, eventually, is_dead, is_exact_once_cleared, kill, run_rounds, step_in

LAYOUTS = [
    f"{version},{extra}" for extra in ("", "gzip", "user-block") for version in ("v0", "v2", "v3")
]


class Job:
    def __init__(self, root, script, shim=True, **settings):
        self.fast, self.work, self.marks = root / "fast", root / "work", root / "marks"
        for folder in (self.fast, self.marks):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(self.work / ".ftshim", ignore_errors=True)
        for folder in (self.fast, self.work, self.marks):
            folder.mkdir(exist_ok=True)
        marks = f"0: mark {self.marks}/0 1: mark {self.marks}/1"
        words = f"{marks} {script}".format(fast=self.fast, step=self.marks / "step").split()
        environment = {f"FTSHIM_{name.upper()}": value for name, value in settings.items()}
        environment["TMPDIR"] = str(self.fast)
        environment["LD_PRELOAD"] = str(BUILD / "lib/libftshim.so") if shim else ""
        with open(root / "output", "w") as output:
            self.process = subprocess.Popen(
                ["timeout", "120", "mpiexec.mpich", "-n", "2", BUILD / "test/actor.mpich", *words],
                cwd=self.work,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def mark(self, name):
        path = self.marks / name
        return int(path.read_text()) if path.exists() else 0

    def ranks(self):
        return [eventually(lambda rank=rank: self.mark(rank)) for rank in "01"]

    def guardian(self):
        (host,) = self.work.glob(".ftshim/*/hosts/*.json")
        return json.loads(host.read_text())["processes"][0]["pid"]

    def kill_whole(self, pids):
        kill(pids, signal.SIGSTOP)
        kill(pids)
        self.process.wait()
        eventually(lambda: all(map(is_dead, pids)))

    def recover(self):
        subprocess.run(
            [BUILD / "bin/ftshim", "recover", self.work], check=True, stdout=subprocess.DEVNULL
        )

    def expect(self, oldest):
        step = step_in(self.work / "case.h5")
        assert step is not None, "the file is not one commit"
        assert oldest <= step <= self.mark("step") + 1, (
            f"step {step}, after {self.mark('step')} were flushed"
        )


def solver(root, number, in_place=False, **settings):
    shutil.rmtree(root / "work", ignore_errors=True)
    path = "case.h5" if in_place else "{fast}/case.h5"
    layout = LAYOUTS[number % len(LAYOUTS)]
    job = Job(
        root,
        f"0: with {layout} width 50000 create {path} all: solve 1000000 0 {{step}}",
        **settings,
    )
    eventually(lambda: job.mark("step"))
    return job


def kill_a_rank(job, chance):
    time.sleep(chance.uniform(0, 0.05))
    kill([chance.choice(job.ranks())])
    job.process.wait()


def bare(root, number, chance):
    job = solver(root, number, shim=False)
    kill_a_rank(job, chance)
    return is_exact_once_cleared(job.fast / "case.h5")


def kills(root, number, chance):
    in_place = number % 10 == 9
    job = solver(root, number, in_place)
    kill_a_rank(job, chance)
    job.expect(job.mark("step"))
    assert in_place or step_in(job.fast / "case.h5") == step_in(job.work / "case.h5")


def whole(root, number, chance):
    in_place = number % 4 == 3
    job = solver(root, number, in_place)
    pids = [job.guardian(), *job.ranks()]
    time.sleep(chance.uniform(0, 0.05))
    if number % 2:
        kill([chance.choice(job.ranks())])
        time.sleep(chance.uniform(0, 0.03))
    job.kill_whole(pids)
    if not in_place and (job.work / "case.h5").exists():
        job.expect(job.mark("step"))
    interrupted = subprocess.Popen(
        [BUILD / "bin/ftshim", "recover", job.work], stdout=subprocess.DEVNULL
    )
    time.sleep(chance.uniform(0, 0.03))
    interrupted.kill()
    interrupted.wait()
    job.recover()
    job.expect(job.mark("step"))
    assert sorted(os.listdir(job.work)) == [".ftshim", "case.h5"], os.listdir(job.work)


def mirror(root, number, chance):
    job = solver(root, number, sync_interval="0.005", log="debug")
    eventually(lambda: "mirrored commit" in (root / "output").read_text())
    time.sleep(chance.uniform(0, 0.1))
    job.kill_whole([job.guardian(), *job.ranks()])
    shutil.rmtree(job.fast)
    job.recover()
    # Step N is commit N + 1.
    job.expect(int((root / "output").read_text().split("mirrored commit ")[-1].split()[0]) - 1)


def resume(root, number, chance):
    before = step_in(root / "work/case.h5") if number else 0
    script = "0: with gzip resume case.h5 {fast}/case.h5 all: solve 1000000 0 {step}"
    job = Job(root, script, commits="program")
    eventually(lambda: job.mark("step"))
    time.sleep(chance.uniform(0, 0.02))
    kill([chance.choice(job.ranks())])
    job.process.wait()
    job.expect(max(job.mark("step"), before + 1))
    (job.work / "case.h5.~1~").unlink(missing_ok=True)


def main(kind, rounds, seed="1"):
    kinds = {each.__name__: each for each in (kills, whole, mirror, resume, bare)}
    results = run_rounds(kinds[kind], rounds, seed)
    print(f"{kind}: {sum(results) if kind == 'bare' else rounds} of {rounds} files exact")


main(*sys.argv[1:])

#!/usr/bin/python3
"""parallel.py KIND ROUNDS [SEED]: a writer of a parallel file, on both MPIs and 2 to 4 ranks.

kills     SIGKILL at a seeded random instant to one rank, to all, or to the guardian too; the file
          must equal one commit, no older than the last finished flush
bare      the same without ftshim, to count how often `h5clear -s` leaves an exact file
healthy   late ranks, subcommunicators and pending collectives, flushed every 10 ms; h5diff must
          find the files equal to those of the same job without ftshim
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

from common import BUILD, eventually, is_dead, is_exact_once_cleared, kill, run_rounds, step_in

STACKS = [("mpich", ""), ("openmpi", "ompio"), ("mpich", ""), ("openmpi", "romio321")]
LAYOUTS = ["plain", "independent", "latest,chunked,points", "gzip", "latest,gzip,metadata"]
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def start(root, number, script, shim=True, **settings):
    mpi, io = STACKS[number % len(STACKS)]
    for folder in ("fast", "work"):
        shutil.rmtree(root / folder, ignore_errors=True)
        (root / folder).mkdir()
    environment = {f"FTSHIM_{name.upper()}": value for name, value in settings.items()}
    environment |= OPEN_MPI | {"OMPI_MCA_io": io, "TMPDIR": str(root / "fast")}
    environment["LD_PRELOAD"] = str(BUILD / "lib/libftshim.so") if shim else ""
    launcher = ["timeout", "-k", "5", "60", f"mpiexec.{mpi}", "-n", str(ranks_of(number))]
    with open(root / "output", "w") as output:
        return subprocess.Popen(
            [*launcher, BUILD / f"test/grid.{mpi}", *script.split()],
            cwd=root / "work",
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )


def ranks_of(number):
    return 2 + number % 3


def solver(number, path, flushes):
    return (
        f"all: grid-with {LAYOUTS[number % len(LAYOUTS)]} grid-width 24000"
        f" grid-create {path} grid-solve 1 1 step"
        f" grid-solve 1000000 {int(flushes)} {'step' if flushes else 'unflushed'}"
    )


def bare(root, number, chance):
    work, found = root / "work", root / "fast/case.h5"
    marks = [f"{rank}: mark {rank}.pid" for rank in range(ranks_of(number))]
    job = start(root, number, " ".join([*marks, solver(number, found, True)]), shim=False)
    eventually((work / "step").exists)
    ranks = [int(mark.read_text()) for mark in sorted(work.glob("*.pid"))]
    time.sleep(chance.uniform(0, 0.15))
    kill(chance.choice([[chance.choice(ranks)], ranks]))
    job.wait()
    eventually(lambda: all(map(is_dead, ranks)))
    return is_exact_once_cleared(found, "inspect-grid")


def kills(root, number, chance):
    work, found = root / "work", root / "fast/case.h5"
    in_place, flushes = chance.random() < 0.3, chance.random() < 0.75
    script = solver(number, "case.h5" if in_place else found, flushes)
    job = start(root, number, script, flush_interval="10" if flushes else "0.01")

    def processes():
        listed = [json.loads(host.read_text()) for host in work.glob(".ftshim/*/hosts/*.json")]
        pids = [process["pid"] for host in listed for process in host["processes"]]
        return len(pids) == ranks_of(number) + 1 and pids

    eventually((work / "step").exists)
    guardian, *ranks = eventually(processes)
    time.sleep(chance.uniform(0, 0.15))
    victims = chance.choice([[chance.choice(ranks)]] * 2 + [ranks, [guardian, *ranks]])
    if guardian in victims:
        kill(victims, signal.SIGSTOP)
    kill(victims)
    job.wait()
    eventually(lambda: all(map(is_dead, [guardian, *ranks])))
    if guardian in victims:
        subprocess.run([BUILD / "bin/ftshim", "recover", work], check=True, capture_output=True)
    (report,) = work.glob(".ftshim/*/report.json")
    (entry,) = json.loads(report.read_text())["files"]
    assert entry["state"] in ("rolled-back", "flushed") and entry["verified"], entry
    step, flushed = step_in(work / "case.h5", "inspect-grid"), int((work / "step").read_text())
    assert step is not None, "the file is not one commit"
    assert flushed <= step <= (flushed + 1 if flushes else step), f"{step}, after {flushed}"
    assert in_place or step_in(found, "inspect-grid") == step, "the source is not the same"


def healthy(root, number, chance):
    """Returns how often ftshim flushed."""
    some = chance.sample(range(ranks_of(number)), 2)
    pair = ",".join(map(str, some))
    script = (
        f"all: grid-with {chance.choice(LAYOUTS)} grid-create all.h5"
        f" grid 1 grid-among {pair.replace(',', '')}"
        f" {pair}: grid-with {chance.choice(LAYOUTS)} grid-create pair.h5"
        f" all: grid-wander 5 {number} {pair}: grid-close all: grid 0 grid-close"
    )
    assert start(root, number, script, shim=False).wait() == 0, "it is not healthy"
    shutil.rmtree(root / "bare", ignore_errors=True)
    (root / "work").rename(root / "bare")
    assert start(root, number, script, flush_interval="0.01", log="debug").wait() == 0
    eventually(lambda: not list(root.glob("work/.ftshim/*/hosts")))
    output = (root / "output").read_text()
    assert "warning" not in output and "by ftshim" in output, output
    for name in ("all.h5", "pair.h5"):
        subprocess.run(["h5diff", root / "bare" / name, root / "work" / name], check=True)
        assert step_in(root / "work" / name, "inspect-grid") == 5
    return output.count("by ftshim")


def main(kind, rounds, seed="1"):
    results = run_rounds({"kills": kills, "bare": bare, "healthy": healthy}[kind], rounds, seed)
    if kind == "healthy":
        print(f"parallel: {rounds} of {rounds} healthy runs agree, with {sum(results)} flushes")
    else:
        exact = sum(results) if kind == "bare" else rounds
        print(f"parallel {kind}: {exact} of {rounds} files exact")


main(*sys.argv[1:])

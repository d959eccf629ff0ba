"""What ftshim costs a healthy job."""

import contextlib
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import time

from method import (
    BUILD,
    CASE,
    FAST,
    HERE,
    MB,
    WORK,
    clear,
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
)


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
            row(
                f"{name}, {mpi}",
                f"PMPI, {nanoseconds:.0f} ns",
                ratios,
                1.02,
                pick=statistics.median,
            )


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

    row("NetPIPE, 1 byte to 64 KB", "no shim", in_turns(netpipe, 41), 1.02)
    timed_row("hpcc", "no shim", in_turns(hpcc, 21), 1.02)
    if shutil.which("lmp"):
        row("LAMMPS", "no shim", in_turns(lammps, 9), 1.02)
    else:
        fact("LAMMPS", "skipped: lmp is not on the PATH")


def intel():
    prefix = BUILD / "matrix/intel"
    names = ("PingPong", "Allreduce", "Bcast")
    if not prefix.exists():
        fact("IMB-MPI1", "skipped: `make check-matrix` has not installed Intel MPI")
        return

    def measure(shim):
        command = (prefix / "bin/mpiexec", "-n", 2, prefix / "bin/IMB-MPI1", "-msglog", "3:16")
        output = run(
            shim,
            *command,
            "-iter",
            2000,
            *names,
            PATH=f"{prefix}/bin:{os.environ['PATH']}",
            I_MPI_FABRICS="shm",
        )
        rows = re.findall(r"^ +[1-9]\d* +\d+ +([\d.]+)", output, re.MULTILINE)
        assert len(rows) == 14 * len(names), output
        return statistics.geometric_mean(map(float, rows))

    row("IMB-MPI1, 8 bytes to 64 KB", "no shim", in_turns(measure, 41), 1.02)


def python():
    def measure(shim, script, *words):
        clear()
        command = ("mpiexec.openmpi", "-n", 1, "/usr/bin/python3", script, *words)
        return float(run(shim, *command, OPENBLAS_NUM_THREADS="1").split()[-1])

    pairs = in_turns(lambda shim: measure(shim, HERE / "interpreted.py", FAST), 21)
    timed_row("Python: imports, pickles and files", "no shim", pairs, 1.01)
    pairs = in_turns(lambda shim: measure(shim, HERE.parent / "victims/sampler.py", CASE, 300), 11)
    timed_row("emcee, with a checkpoint at each step", "no shim", pairs, 1.05)


def writes():
    for how, work, limit in (
        ("append", "append 16 MB and flush", 1.02),
        ("overwrite", "overwrite 16 MB and flush", 2.2),
        ("recreate", "recreate a 16 MB file", 1.1),
    ):
        pairs = in_turns(lambda shim, how=how: writer(shim, how, 20)[0], 21)
        timed_row(work, "no shim", pairs, limit)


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
            return float(jobs[shim].stdout.readline()) / 40

        return in_turns(measure, 41)


def parallel():
    for how, work, limit in (
        ("append", "append 1 MB a rank, collectively", 1.03),
        ("overwrite", "overwrite 1 MB a rank, collectively, and flush", 3),
    ):
        pairs = [pair for _ in range(3) for pair in parallel_turns(how)]
        timed_row(work, "no shim", pairs, limit)


def start_up():
    pairs = in_turns(lambda shim: writer(shim, "idle", ranks=2), 31)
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


def idle():
    def wake_ups(process, pattern):
        threads = [
            task
            for task in process.glob("task/*")
            if re.match(pattern, (task / "comm").read_text())
        ]
        assert threads
        return sum(figure_in(task / "status", "voluntary_ctxt_switches") for task in threads)

    with live_writer("wait", MB):
        time.sleep(3)
        guardian, rank = processes()
        watched = (("guardian", guardian, ""), ("sentinel", rank, "ftshim"))
        before = [wake_ups(*each[1:]) for each in watched]
        time.sleep(20)
        for (name, *where), earlier in zip(watched, before, strict=True):
            rate = (wake_ups(*where) - earlier) / 20
            fact(f"wake-ups of the {name}", f"{rate:.2f} a second", "1.5", rate <= 1.5)


GROUPS = (calls, applications, intel, python, writes, parallel, start_up, idle)

#!/usr/bin/python3
"""healthy.py [NAME...]: runs each healthy program without ftshim, with its default settings and
with its most eager ones, on each MPI. The status, the output and the files' values must agree.
With EVERY=2, each MPI has only every second program, and the next MPI has the others."""

import contextlib
import hashlib
import os
import pathlib
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILT = ROOT / "build/test"
CONDA = ROOT / "build/matrix"

# The launcher, the programs and h5dump. Only the first's HDF5 is not thread-safe.
STACKS = {
    "mpich": ("mpiexec.mpich", BUILT / "healthy-parallel", "h5dump"),
    "openmpi": ("mpiexec.openmpi", BUILT / "healthy.openmpi", "h5dump"),
    "mpich5": (CONDA / "mpich5/bin/mpiexec", CONDA / "healthy.mpich5", CONDA / "mpich5/bin/h5dump"),
}
PRELOAD = {"LD_PRELOAD": str(ROOT / "build/lib/libftshim.so")}
SETTINGS = {
    "default": PRELOAD,
    "eager": {
        **PRELOAD,
        "FTSHIM_FLUSH_INTERVAL": "0.001",
        "FTSHIM_SYNC_INTERVAL": "0.01",
        "FTSHIM_HANG_TIMEOUT": "1",
        "FTSHIM_FINALIZE_TIMEOUT": "1",
        "FTSHIM_CHANNEL": "mailbox",
        "FTSHIM_POLICY": "stage-out",
    },
}
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}
# These make ftshim give something up, which it must say.
MAY_WARN = {"crowded", "last-megabyte", "file-size-limit", "spawned-workers"}


@contextlib.contextmanager
def folders(disk):
    with tempfile.TemporaryDirectory() as top:
        fast, work = pathlib.Path(top, "fast"), pathlib.Path(top, "work")
        fast.mkdir()
        work.mkdir()
        if disk:
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={disk}", "none", fast], check=True)
        try:
            yield fast, work
        finally:
            if disk:
                subprocess.run(["umount", "-l", fast], check=True)


def values_of(path, h5dump):
    if path.suffix == ".h5" and path.stat().st_size < 2_000_000:
        command = [h5dump, path.name]
        content = subprocess.run(command, cwd=path.parent, capture_output=True, check=True).stdout
    elif path.suffix == ".h5":
        with tempfile.NamedTemporaryFile() as raw:
            name = "list" if path.name == "list.h5" else "x"
            command = [h5dump, "-d", name, "-b", "-o", raw.name, path]
            subprocess.run(command, capture_output=True, check=True)
            content = raw.read()
    else:
        content = path.read_bytes()
    return hashlib.sha256(content).hexdigest()


def observe(stack, name, disk, variables):
    launcher, program, h5dump = STACKS[stack]
    with folders(disk) as (fast, work):
        environment = {**os.environ, **OPEN_MPI, **variables}
        if variables:
            environment["FTSHIM_FAST_PATH"] = str(fast)
        job = subprocess.run(
            ["timeout", "-k", "5", "60", launcher, "-n", "2", program, name, fast],
            cwd=work,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        lines = [
            line
            for line in job.stdout.splitlines()
            if not (name in MAY_WARN and line.startswith("ftshim: warning:"))
            and "was not matched" not in line  # UCX's, with a time and an address
        ]
        files = {
            str(path.relative_to(fast)): values_of(path, h5dump)
            for path in fast.rglob("*")
            if job.returncode == 0 and ".ftshim" not in str(path) and path.is_file()
        }
        return job.returncode, lines, files


def compare(stack, name, disk):
    if disk and os.geteuid() != 0:
        return f"ok {name} on {stack} # skip a small disk needs the right to mount a tmpfs"
    bare = observe(stack, name, disk, {})
    # Now and then Hydra counts a rank that it kills after MPICH's failed MPI_Finalize.
    if name == "unreceived" and bare[0] == 9:
        bare = min((observe(stack, name, disk, {}) for _ in range(5)), key=lambda run: run[0])
    if bare[0] != 0 or f"{name} has finished" not in bare[1]:
        return f"not ok {name} on {stack}\n# it is not healthy: {bare}"
    for settings, variables in SETTINGS.items():
        if (shimmed := observe(stack, name, disk, variables)) != bare:
            return f"not ok {name} on {stack}\n# bare: {bare}\n# {settings}: {shimmed}"
    return f"ok {name} on {stack}"


every = int(os.environ.get("EVERY", 1))
for turn, stack in enumerate(os.environ.get("MPIS", " ".join(STACKS)).split()):
    _, program, _ = STACKS[stack]
    listing = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    for line in listing.splitlines()[turn % every :: every]:
        name, _, disk = line.partition(" ")
        if name in sys.argv[1:] or len(sys.argv) == 1:
            print(compare(stack, name, disk), flush=True)

"""What writing costs on tmpfs, on a local disk and on NFS, and how that grows."""

import os
import re
import shutil
import statistics
import subprocess
from pathlib import Path

from method import BUILD, FAST, HERE, WORK, clear, environment, fact, print_cells

DISK = Path(os.environ.get("BENCH_DISK", BUILD)) / "bench-disk"
TURNS = int(os.environ.get("BENCH_TURNS", 5))
SECONDS, BYTES = 0, 1
# The work in words, its name and size in costs.c, its ranks, what is compared, and the limit.
WORKS = [
    ("overwrite 512 MB", "overwrite", 512, 1, SECONDS, 2.0),
    ("append 1 MB and flush, 500 times", "append", 500, 1, SECONDS, 1.05),
    ("recreate 256 MB through MPI-IO, bytes written", "recreate", 256, 2, BYTES, 1.02),
    ("recreate a sparse 4 GB file through MPI-IO", "sparse", 4096, 2, SECONDS, 1.1),
    ("fill 128 MB that were allocated before, bytes written", "prefilled", 128, 2, BYTES, 1.02),
    ("100,000 datasets", "datasets", 100_000, 1, SECONDS, 1.2),
    ("reopen a file, 2,000 times", "reopen", 2000, 1, SECONDS, 1.5),
    ("1,000 small files", "files", 1000, 1, SECONDS, 1.3),
    ("2,000 folder renames", "renames", 2000, 1, SECONDS, 1.3),
    ("allreduce with 300 parallel files open", "many_open", 300, 2, SECONDS, 1.05),
    ("a checkpoint of 1 GB, deleted first", "raw-deleted", 1024, 1, SECONDS, 1.03),
    ("the same, renamed aside", "raw-aside", 1024, 1, SECONDS, 1.03),
    ("the same, numbered", "raw-numbered", 1024, 1, SECONDS, 1.03),
    ("plain writes of 64 KB", "raw-plain", 256, 1, SECONDS, 1.02),
]
CHOSEN = [work for work in WORKS if re.search(os.environ.get("BENCH_WORK", ""), work[1])]


def measure(preload, folder, name, size, ranks):
    """The folder is the fast path. It is moved away, since many deletions slow ext4 down."""
    clear()
    place = folder / "place"
    if place.exists() and folder == DISK and name in ("files", "renames", "many_open"):
        place.rename(folder / str(len(list(folder.iterdir()))))
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir(parents=True)
    program = BUILD / f"test/bench-costs.{'serial' if ranks == 1 else 'parallel'}"
    settings = {"FTSHIM_FAST_PATH": str(place), "FTSHIM_WORK_DIR": str(WORK)}
    output = subprocess.run(
        ["timeout", "600", "mpiexec.mpich", "-n", str(ranks), program, name, str(size)],
        cwd=place,
        env=environment(True, **settings) | ({} if preload is None else {"LD_PRELOAD": preload}),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return [float(word) for word in output.split()]


def on_storage(kind, folder):
    for words, name, size, ranks, compared, limit in CHOSEN:
        preloads = ["", None] + ([] if "raw" in name else [str(BUILD / "test/bench-floor.so")])
        turns = []
        for turn in range(1 if compared == BYTES else TURNS):
            order = preloads[turn % 2 :] + preloads[: turn % 2]
            figures = {each: measure(each, folder, name, size, ranks)[compared] for each in order}
            turns.append([figures[each] for each in preloads])
        bare, ours, *floor = map(min, zip(*turns, strict=True))
        has_floor = floor and ours / bare > limit
        against = f"{bare * 1e3:.4g} ms" if compared == SECONDS else f"{bare / 2**20:.0f} MB"
        print_cells(
            f"{words}, {kind}",
            f"no shim, {against}" + (f"; floor {floor[0] / bare:.2f}" if has_floor else ""),
            f"{ours / bare:.2f}",
            f"median {statistics.median(turn[1] / turn[0] for turn in turns):.2f}",
            limit,
            "yes" if ours / bare <= limit else "no",
        )


def tmpfs():
    on_storage("tmpfs", FAST)


def disk():
    try:
        on_storage("disk", DISK)
    finally:
        shutil.rmtree(DISK, ignore_errors=True)


def growth_of(preload, name, sizes, ranks):
    small, large = (
        min(measure(preload, FAST, name, size, ranks)[SECONDS] for _ in range(3)) for size in sizes
    )
    return large / small


def growth():
    for words, name, size, ranks, _, _ in CHOSEN:
        if "raw" in name:
            continue
        even_tenth = size // 20 * 2  # the ranks of a collective write need as many rows each
        first = size if name in ("files", "renames", "reopen") else even_tenth
        sizes = (first, 10 * first)
        bare, ours = (growth_of(preload, name, sizes, ranks) for preload in ("", None))
        fact(
            f"{words}: from {sizes[0]} to {sizes[1]}",
            f"{ours:.1f}, and {bare:.1f} with no shim",
            12,
            ours <= 12,
        )


def nfs():
    subprocess.run([HERE.parent / "nfs/prepare"], check=True)
    output = subprocess.run(
        [HERE.parent / "nfs/run"],
        env=os.environ | {"NFS_TESTS": "costs"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    idle = {}
    for name, size, ranks, *figures in re.findall(
        r"^# cost (\S+) (\d+) (\d+)" + r" ([\d.]+)" * 6, output, re.MULTILINE
    ):
        bare, ours = [list(map(float, figures[at : at + 3])) for at in (0, 3)]
        if name == "nothing":
            idle[ranks] = [0, *ours[1:]]
            fact(f"a job of {ranks} that writes nothing, NFS", f"{ours[2]:.0f} round trips")
            continue
        ours = [figure - fixed for figure, fixed in zip(ours, idle[ranks], strict=True)]
        fact(
            f"{name} of size {size}, NFS",
            f"time {ours[0] / bare[0]:.2f}, bytes {ours[1] / bare[1]:.2f},"
            f" round trips {ours[2] / bare[2]:.2f} ({ours[2]:.0f} against {bare[2]:.0f})",
        )


GROUPS = (tmpfs, disk, growth, nfs)

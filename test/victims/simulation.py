"""simulation.py FOLDER HOW WAIT: an mpi4py and h5py job that fails.

Rank 0 changes directory, and closes, renames and reopens its file, before it waits as WAIT says.
`simulation.py FILE` checks every value of a rescued file.
"""

import os
import sys
import time

import h5py
import numpy


def row(step):
    return numpy.arange(1000) * step


def verify(path):
    with h5py.File(path, "r") as file:
        assert sorted(file) == [f"step{step}" for step in range(6)], list(file)
        for step in range(6):
            assert (file[f"step{step}"][:] == row(step)).all()
            assert file[f"step{step}"].attrs["name"] == f"step {step}"


def write(file, steps):
    for step in steps:
        dataset = file.create_dataset(f"step{step}", data=row(step), compression="gzip")
        dataset.attrs["name"] = f"step {step}"


def simulate(folder, how, wait):
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    if world.rank == 0:
        os.chdir(folder)
        with h5py.File("draft.h5", "w", libver="latest") as file:
            write(file, range(3))
        os.rename("draft.h5", "case.h5")
        file = h5py.File("case.h5", "a")
        os.chdir("/")
        write(file, range(3, 6))
    world.bcast("go")
    if world.rank == 1 and how == "abort":
        world.Abort(42)
    if world.rank == 1 and how == "idle":
        print("the worker is idle", flush=True)
        time.sleep(999)
    if world.rank == 1:
        raise RuntimeError("the worker has failed")
    {"collective": lambda: world.gather(1), "receive": world.recv, "probe": world.Probe}[wait]()


if len(sys.argv) == 2:
    verify(sys.argv[1])
else:
    simulate(*sys.argv[1:])

"""blocks.py barrier|h5py: an exception leaves a block whose end is collective."""

import contextlib
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD


@contextlib.contextmanager
def barrier():
    own = world.Dup()
    try:
        yield {}
    finally:
        own.Barrier()


def h5py():
    import h5py

    return h5py.File("shared.h5", "w", driver="mpio", comm=world)


with globals()[sys.argv[1]]() as file:  # block
    file["x"] = [1, 2, 3]
    world.Barrier()
    if world.rank == 1:
        raise ValueError("density below zero")  # raise
    world.allreduce(1.0)  # reduce

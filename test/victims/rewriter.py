"""rewriter.py pickle|adios2|read-adios2: like rewriter.c. An exception cuts the last checkpoint."""

import pickle
import sys
import time

import numpy
from mpi4py import MPI


def fields(step):
    for name in "uvw":
        if (step, name) == (4, "w"):
            raise ValueError("the field is not finite")
        yield name, numpy.full(20000, step)


def write_pickle(step):
    with open("state", "wb") as file:
        for _, values in fields(step):
            pickle.dump(values, file)


def write_adios2(step):
    import adios2

    world = MPI.COMM_WORLD
    with adios2.Stream("state.bp", "w", world) as stream:
        for name, values in fields(step):
            size = len(values)
            stream.write(name, values, [size * world.size], [size * world.rank], [size])


def read_adios2():
    import adios2

    with adios2.FileReader("state.bp") as reader:
        print(*numpy.unique([reader.read(name) for name in "uvw"]))


if sys.argv[1] == "read-adios2":
    read_adios2()
else:
    for step in range(1, 5):
        time.sleep(0.1)
        MPI.COMM_WORLD.Barrier()
        globals()[f"write_{sys.argv[1]}"](step)

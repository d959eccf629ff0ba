"""buffers.py WHAT ARGUMENT...: files of which a library holds more than HDF5's flush writes."""

import os
import signal
import sys

import numpy


def rows(path, ending):
    """Appends 100 rows one by one. Then the worker crashes, or the writer fails in its own way."""
    import tables
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    if world.rank == 0:
        file = tables.open_file(path, "w")
        table = file.create_table("/", "rows", {"x": tables.Int64Col()})
        for value in range(100):
            table.row["x"] = value
            table.row.append()
    world.Barrier()
    if world.rank == 0 and ending == "abort":
        world.Abort(42)
    if world.rank == 0 and ending == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if world.rank == 1 and ending == "worker":
        os.kill(os.getpid(), signal.SIGSEGV)
    world.Barrier()


def count(path):
    import h5py

    with h5py.File(path) as file:
        values = file["rows"]["x"]
    assert (values == numpy.arange(len(values))).all()
    print(len(values))


def reuse(path, strategy, version, ending):
    """Frees space and closes the file. Then it opens it again, fills that space, and fails."""
    import h5py
    from mpi4py import MPI

    with h5py.File(path, "w", fs_strategy=strategy, fs_persist=True, libver=version) as file:
        for number in range(12):
            file[str(number)] = numpy.full(5000, number)
        for number in range(0, 12, 2):
            del file[str(number)]
    file = h5py.File(path, "a")
    for number in range(0, 12, 2):
        file[str(number)] = numpy.full(5000, number)
    if ending == "kill":
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    MPI.COMM_WORLD.Abort(42)


def append(path):
    import h5py

    for first in (12, 18):
        with h5py.File(path, "a") as file:
            for number in range(first, first + 6):
                file[str(number)] = numpy.full(3000, number)
    with h5py.File(path) as file:
        assert all((file[str(number)][:] == number).all() for number in range(24))


def compress(path):
    import h5py

    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=numpy.zeros(10000), compression="lzf")


globals()[sys.argv[1]](*sys.argv[2:])

"""faults.py HOW [LIBMPI]: rank 1 fails in that way, while the others wait for it.

With LIBMPI, that of an MPICH, it needs nothing but Python itself.
"""

import ctypes
import sys
import threading
import time

HOW = sys.argv[1]


class Bare:
    def __init__(self, library):
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        self.mpi, self.world = ctypes.CDLL(None), 0x44000000
        self.mpi.MPI_Init(None, None)
        rank = ctypes.c_int()
        self.mpi.MPI_Comm_rank(self.world, ctypes.byref(rank))
        self.rank = rank.value
        self.Barrier = lambda: self.mpi.MPI_Barrier(self.world)
        self.Abort = lambda code: self.mpi.MPI_Abort(self.world, code)


class Stuck(Exception):
    def __str__(self):
        time.sleep(999)


def update_density():
    if HOW == "crash":
        ctypes.string_at(0)  # the crash
    if HOW == "stuck":
        raise Stuck
    if HOW == "hostile":
        raise ValueError("\x1b[2J\udcff\0" + "é" * 100000)
    raise ValueError("density below zero")  # the raise


def größe():
    yield world.Barrier()  # the wait


def gather_norm():
    list(größe())  # the caller


def checkpoint():
    import h5py

    for step in (1, 2):
        with h5py.File("state.h5", "w") as file:
            file["first"] = step
            if step == 2:
                update_density()
            file["second"] = step


def bare_checkpoint():
    hdf5, identifier = ctypes.CDLL("libhdf5_serial.so"), ctypes.c_int64
    hdf5.H5Fcreate.restype = identifier
    for step in (1, 2):
        file = hdf5.H5Fcreate(b"state.h5", 2, identifier(), identifier())
        try:
            if step == 2:
                update_density()
        finally:
            hdf5.H5Fclose(identifier(file))


def fail():
    if HOW == "bare-checkpoint":
        bare_checkpoint()
    if HOW == "hook":
        sys.excepthook = lambda *_: world.Abort(3)
    if HOW == "thread":
        threading.Thread(target=time.sleep, args=(999,)).start()
    if HOW == "checkpoint":
        checkpoint()
    if HOW == "after-lookup":
        try:
            {}["density"]
        except KeyError:
            update_density()
    try:
        update_density()  # the call
    except Exception:
        if HOW in ("handled", "stuck"):
            world.Abort(3)
        if HOW == "broken-handler":
            print("failed", colour="red")  # the slip
        if HOW == "replaced":
            raise OSError("no solution")  # noqa: B904
        if HOW != "recovered":
            raise
    world.Abort(4)  # the abort


if len(sys.argv) > 2:
    world = Bare(sys.argv[2])
else:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
if world.rank == 1:
    fail()
gather_norm()

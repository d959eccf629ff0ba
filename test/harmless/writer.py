"""writer.py FILE HOW SEED: changes a file at random, makes that durable as HOW says, and is killed.

A value is a version times SCALE plus its index, so a reader can tell it from rubbish, and a newer
one from an older. The saboteur is preloaded, and kills within a call of HDF5's.
"""

import ctypes
import os
import random
import sys

import h5py
import numpy
from mpi4py import MPI

SCALE = 1_000_000
WIDTH = 20_000

path, how, seed = sys.argv[1:]
chance = random.Random(seed)
file = h5py.File(path, "w", libver="latest" if how == "swmr" else "earliest")
rows = file.create_dataset("rows", (0,), "i8", maxshape=(None,), chunks=(64,))
state = file.create_dataset("state", data=SCALE + numpy.arange(WIDTH))
file.flush()
if how == "swmr":
    file.swmr_mode = True
durable = {
    "never": lambda dataset: None,
    "file": lambda dataset: file.flush(),
    "dataset": lambda dataset: dataset.flush(),
    "swmr": lambda dataset: dataset.flush(),
    "reopen": lambda dataset: h5py.File(path, "r+").close(),
}[how]

last = chance.randrange(3, 120)
for version in range(2, last + 1):
    if version == last:
        ctypes.c_int.in_dll(ctypes.CDLL(None), "writes_to_live").value = chance.randrange(1, 8)
    kind = chance.choice(["append", "overwrite"] + ["create"] * (how != "swmr"))
    if kind == "append":
        start = len(rows)
        rows.resize((start + chance.randrange(1, 200),))
        rows[start:] = version * SCALE + numpy.arange(start, len(rows))
    elif kind == "overwrite":
        state[:] = version * SCALE + numpy.arange(WIDTH)
    else:
        frame = file.create_dataset(f"frame{version}", data=version * SCALE + numpy.arange(300))
    if chance.random() < 0.7:
        durable(rows if kind == "append" else state if kind == "overwrite" else frame)
    MPI.COMM_WORLD.Barrier()
os.kill(os.getpid(), 9)

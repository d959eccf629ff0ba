"""parallel.py FILE HOW: each rank writes its column of five rows, and rank 1 fails as HOW says.
With no HOW, prints how many rows the file has, if every value is right."""

import os
import signal
import sys

import h5py
from mpi4py import MPI

world = MPI.COMM_WORLD
if len(sys.argv) == 2:
    with h5py.File(sys.argv[1]) as stored:
        rows = stored["rows"][:].tolist()
        assert rows == [[10 * step, 10 * step + 1] for step in range(stored.attrs["steps"])], rows
        print(len(rows))
    sys.exit()

file = h5py.File(sys.argv[1], "w", driver="mpio", comm=world)
rows = file.create_dataset("rows", (0, 2), "i8", maxshape=(None, 2))
for step in range(5):
    rows.resize(step + 1, axis=0)
    rows[step, world.rank] = 10 * step + world.rank
    file.attrs["steps"] = step + 1
    if step == 2:
        file.flush()
    world.Barrier()
if world.rank == 1 and sys.argv[2] == "abort":
    world.Abort(42)
if world.rank == 1:
    os.kill(os.getpid(), getattr(signal, sys.argv[2]))
world.Barrier()

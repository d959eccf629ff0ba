"""interpreted.py FOLDER: prints the seconds for the work that hooks into Python would slow most."""

import importlib
import pathlib
import pickle
import sys
import time

from mpi4py import MPI

folder = pathlib.Path(sys.argv[1])
(folder / "plugin.py").write_text("VALUE = 1\n")
sys.path.insert(0, str(folder))
record = {number: (pathlib.PurePath("a"), [float(number)] * 5) for number in range(20)}
turns = []
for _ in range(40):
    start = time.perf_counter()
    for _ in range(50):
        importlib.import_module("plugin")
        del sys.modules["plugin"]
        with open(folder / "record", "wb") as stream:
            pickle.dump(record, stream)
        with open(folder / "record", "rb") as stream:
            assert pickle.load(stream) == record
    MPI.COMM_WORLD.Barrier()
    turns.append(time.perf_counter() - start)
print(min(turns))

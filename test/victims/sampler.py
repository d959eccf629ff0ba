"""sampler.py CHECKPOINT STEPS [DELAY]: emcee with its HDF5 backend, resumed if the file is there.

Prints a digest of the chain, and the seconds that sampling took. With a DELAY, it is killed from
outside that many seconds after each 60 steps.
"""

import hashlib
import os
import subprocess
import sys
import time

import emcee
import numpy
from mpi4py import MPI

backend = emcee.backends.HDFBackend(sys.argv[1])
numpy.random.seed(1)
sampler = emcee.EnsembleSampler(32, 5, lambda place: -0.5 * place @ place, backend=backend)
done = backend.iteration
print("starting after step", done, flush=True)
state = backend.get_last_sample() if done else numpy.random.randn(32, 5)
start = time.perf_counter()
for step, _ in enumerate(sampler.sample(state, iterations=int(sys.argv[2]) - done)):
    MPI.COMM_WORLD.Barrier()
    if step == 60 and len(sys.argv) > 3:
        subprocess.Popen(["sh", "-c", f"sleep {sys.argv[3]}; kill -9 {os.getpid()}"]).poll()
seconds = time.perf_counter() - start
print(hashlib.sha256(backend.get_chain().tobytes()).hexdigest(), seconds)

"""undertaker.py PID FILE: kills a process, and holds up its first thread until FILE exists."""

import ctypes
import os
import pathlib
import signal
import sys
import time

PTRACE_SEIZE, PTRACE_O_TRACEEXIT = 0x4206, 0x40
pid, marker = int(sys.argv[1]), pathlib.Path(sys.argv[2])
assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, None, ctypes.c_long(PTRACE_O_TRACEEXIT)) == 0
os.kill(pid, signal.SIGKILL)
deadline = time.monotonic() + 20
while not marker.exists() and time.monotonic() < deadline:
    time.sleep(0.02)

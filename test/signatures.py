#!/usr/bin/python3
"""signatures.py COMPILER...: checks the wrappers' parameters against that MPI's mpi.h."""

import pathlib
import re
import subprocess
import sys

MPI = pathlib.Path(__file__).resolve().parent.parent / "shim/entry"

# What the header must say of each parameter that a role of calls.table reads.
TYPES = {
    "comm": r"MPI_Comm\b[^*]*$",
    "newcomm": r"MPI_Comm *\*",
    "oldcomm": r"MPI_Comm *\*",
    "request": r"MPI_Request *\*",
    "requests": r"MPI_Request.*[*\[]",
    "status": r"MPI_Status *\*",
    "statuses": r"MPI_Status.*[*\[]",
    "target": r"int +dest$",
    "source": r"int +source$",
    "sendtag": r"int +(send)?tag$",
    "recvtag": r"int +(recv)?tag$",
    "flag": r"int *\* *flag$",
    "done": r"int *\* *outcount$",
    "indices": r"int.*ind",
}


def output_of(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


header = " ".join(output_of(*sys.argv[1:], "-E", "-x", "c", "-", text="#include <mpi.h>").split())
declared = dict(re.findall(r"\bint (MPIX?_\w+) *\(([^)]*)\)", header))
listing = output_of("awk", "-v", "list=1", "-f", MPI / "wrappers.awk", MPI / "calls.table")
checked = 0
for symbol, *ours in map(str.split, listing.splitlines()):
    if symbol in declared:
        theirs = [parameter.strip() for parameter in declared[symbol].split(",")]
        assert len(ours) == len(theirs), (symbol, ours, theirs)
        for name, parameter in zip(ours, theirs, strict=True):
            assert re.search(TYPES.get(name, ""), parameter), (symbol, name, parameter)
        checked += 1
assert checked > 130, checked

#!/usr/bin/python3
"""edits.py COMPILER...: each call in that HDF5's headers counts as an edit, or is known as none.

The ranks of a parallel file flush it only when they have made the same number of edits. One that is
not counted lets them flush different metadata, and they then wait for each other for ever.
"""

import pathlib
import re
import subprocess
import sys

WRAPPERS = pathlib.Path(__file__).resolve().parent.parent / "shim/entry/hdf5.c"

ONLY_READS = r"H5\w(get|is_|open|reopen|close|exists|iterate|visit|read|refresh|dereference)\w*"
ALL_RANKS_MEET_IN_IT = r"H5\w(flush|write(_multi)?)(_async)?|H5F(create|delete|start_swmr_write)\w*"
LEAVES_THE_FILE_ALONE = (
    r"H5D(chunk_iter|debug|fill|gather|scatter|vlen_\w+)|H5L(register|unregister|unpack_elink_val)"
    r"|H5F(clear_\w+|(un)?mount|(re)?set_\w+|st\w+_mdc_logging)|H5O(\w+_mdc_flushes\w*|token_\w+)"
    r"|H5R(copy|create_\w+|destroy|equal)|H5T(?!commit[12_])\w+"
)

header = subprocess.run(
    [*sys.argv[1:], "-E", "-x", "c", "-"],
    input="#include <hdf5.h>",
    capture_output=True,
    text=True,
    check=True,
).stdout
declared = {
    name: parameters.split(",")
    for name, parameters in re.findall(r"\b(H5[ADFGLORT][a-z]\w*)\s*\(([^)]*)\)\s*;", header)
}
counted = re.findall(r"GATE\((\w+), (?:EDIT|FREE|RESIZE)\w*\((\w)", WRAPPERS.read_text())
assert len(declared) > 150, len(declared)

for name, letter in counted:
    if name in declared:
        assert len(declared[name]) <= 12, name
        assert "hid_t" in declared[name][ord(letter) - ord("a")], (name, letter)
harmless = "|".join([ONLY_READS, ALL_RANKS_MEET_IN_IT, LEAVES_THE_FILE_ALONE])
missing = [name for name in declared.keys() - dict(counted) if not re.fullmatch(harmless, name)]
assert not missing, sorted(missing)

#!/usr/bin/python3
"""bench.py [GROUP...]: prints the tables of docs/performance.md."""

import shutil
import sys

import failing
import healthy
import storage
from method import FAST, TRASH, WORK, clear

USUAL = healthy.GROUPS + storage.GROUPS + failing.GROUPS
GROUPS = {group.__name__: group for group in USUAL + failing.BY_NAME_ONLY}

print("| Work | Against | Measured | Quartiles | Limit | Met |\n|---|---|---|---|---|---|")
try:
    for group in [GROUPS[name] for name in sys.argv[1:]] or USUAL:
        clear()
        group()
finally:
    for folder in (FAST, WORK, TRASH):
        shutil.rmtree(folder, ignore_errors=True)

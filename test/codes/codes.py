"""Debian's simulation codes, each with a small case and its own way to restart."""

import dataclasses
import re


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d+\.\d+(?:[eE][-+]?\d+)?", text)]


@dataclasses.dataclass
class Code:
    name: str
    start: str
    resume: str
    checkpoint: str  # matches the paths that it writes in a checkpoint
    result: str  # the file whose last numbers are compared
    compared: int = 1
    tolerance: float = 1e-7
    prepare: str = "true"
    needs: str = "."  # a glob, without which a restart would quietly begin at the beginning

    def result_in(self, folder):
        return numbers((folder / self.result).read_text())[-self.compared :]


MDRUN = "gmx_mpi mdrun -s water.tpr -reprod -dlb no -nobackup -cpt 0.0015"
CODES = [
    Code("LAMMPS", "lmp -in start.in", "lmp -in resume.in", r"melt\.\d+", "result"),
    Code(
        "GROMACS",
        MDRUN,
        f"{MDRUN} -cpi state.cpt",
        r"state.*\.cpt",
        "confout.gro",
        compared=300,
        prepare="gmx solvate -cs spc216 -box 2.3 -p water.top -o water.gro"
        " && gmx grompp -f water.mdp -c water.gro -p water.top -o water.tpr -maxwarn 2",
        needs="state.cpt",
    ),
    Code(
        "CP2K",
        "cp2k.popt -i argon.inp -o argon.out",
        "cp2k.popt -i argon-1.restart -o argon.out",
        r"argon-1\.restart.*",
        "argon-pos-1.xyz",
        compared=300,
        tolerance=1e-5,
    ),
    Code(
        "OpenFOAM",
        "icoFoam -parallel",
        "icoFoam -parallel",
        r"processor\d/0\.\d+.*",
        "processor1/1/U",
        compared=2000,
        tolerance=1e-6,
        prepare="blockMesh && decomposePar",
        needs="processor0/0.*",
    ),
    Code(
        "GPAW",
        "/usr/bin/gpaw python water.py",
        "/usr/bin/gpaw python water.py resume",
        r"water\.gpw",
        "result",
        tolerance=1e-4,
    ),
    Code(
        "Meep",
        "/usr/bin/python3 guide.py",
        "/usr/bin/python3 guide.py resume",
        r"dump/.*",
        "result",
    ),
]

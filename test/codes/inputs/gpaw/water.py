"""The ground state of a water molecule, with the wave functions saved at every second iteration."""

import sys

from ase.build import molecule
from ase.parallel import paropen
from gpaw import GPAW

if "resume" in sys.argv:
    calculator = GPAW("water.gpw", txt="resumed.txt")
    atoms = calculator.get_atoms()
else:
    calculator = GPAW(h=0.24, convergence={"density": 1e-6}, txt="water.txt")
    atoms = molecule("H2O", vacuum=2.4, calculator=calculator)
calculator.attach(calculator.write, 2, "water.gpw", mode="all")
calculator.calculate(atoms)
with paropen("result", "w") as result:
    print(atoms.get_potential_energy(), file=result)

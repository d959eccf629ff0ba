"""A pulse in a waveguide, dumped to one folder at every tenth of the way."""

import pathlib
import sys

import meep

END = 40

simulation = meep.Simulation(
    cell_size=meep.Vector3(12, 6),
    resolution=56,
    boundary_layers=[meep.PML(1)],
    geometry=[meep.Block(meep.Vector3(meep.inf, 1), material=meep.Medium(epsilon=12))],
    sources=[meep.Source(meep.GaussianSource(0.15, fwidth=0.2), meep.Ez, meep.Vector3(-4))],
)
if "resume" in sys.argv:
    simulation.load("dump")
simulation.init_sim()
while simulation.round_time() < END:
    simulation.run(until=END / 10)
    simulation.dump("dump")
field = simulation.get_field_point(meep.Ez, meep.Vector3(-2)).real
if meep.am_master():
    pathlib.Path("result").write_text(str(field))

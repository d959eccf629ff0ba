"""In a Spack repository, as packages/ftshim/package.py. Spack finds the tarball in the current folder."""

import os

from spack.package import AutotoolsPackage, depends_on, variant, version


class Ftshim(AutotoolsPackage):
    """Gives MPI jobs that fail or hang a result to restart from, and says why.

    It needs no MPI: one build serves every one.
    """

    url = f"file://{os.getcwd()}/ftshim-1.0.0.tar.gz"
    manual_download = True

    version("1.0.0")

    variant("slurm", default=False, description="Build the Slurm plug-in")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("elfutils")
    depends_on("hdf5@1.10.3:~mpi")
    depends_on("jansson")
    depends_on("libunwind", type="run")
    depends_on("nettle")
    depends_on("xxhash")
    depends_on("slurm", when="+slurm")

    def configure_args(self) -> list[str]:
        hdf5 = self.spec["hdf5"]
        arguments = [f"HDF5_CFLAGS={hdf5.headers.cpp_flags}", f"HDF5_LIBS={hdf5.libs.ld_flags}"]
        if not self.spec.satisfies("+slurm"):
            arguments.append("ac_cv_header_slurm_spank_h=no")
        return arguments

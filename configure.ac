AC_INIT([ftshim], [m4_esyscmd_s([cat VERSION])])
AC_PREREQ([2.69])
AC_CONFIG_SRCDIR([store/view.c])
m4_include([m4/module.m4])
m4_include([m4/platform.m4])

: ${CFLAGS="-O2 -g"}
AC_PROG_CC
FT_PLATFORM
FT_MODULE([XXHASH], [libxxhash], [libxxhash-dev])
FT_MODULE([JANSSON], [jansson], [libjansson-dev])
FT_MODULE([NETTLE], [nettle], [nettle-dev])
FT_MODULE([DW], [libdw], [libdw-dev])
FT_MODULE([ELF], [libelf], [libelf-dev])
FT_MODULE([HDF5], [hdf5-serial hdf5], [libhdf5-dev])

AC_CHECK_HEADER([slurm/spank.h], [AC_SUBST([HAS_SLURM], [yes])], [], [ ])

AC_CONFIG_FILES([config.mk])
AC_OUTPUT

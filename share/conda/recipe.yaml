# In the unpacked tarball: rattler-build build --recipe share/conda/recipe.yaml --channel conda-forge
package:
  name: ftshim
  version: 1.0.0

source:
  path: ../..

build:
  script:
    - autoconf
    - ./configure --prefix="$PREFIX" ac_cv_header_slurm_spank_h=no HDF5_CFLAGS="-I$PREFIX/include" HDF5_LIBS=-lhdf5 DW_LIBS=-ldw
    - make -j"$CPU_COUNT" install

requirements:
  build:
    - ${{ compiler('c') }}
    - autoconf
    - make
    - pkg-config
  host:
    - elfutils
    - hdf5 * nompi*
    - jansson
    - nettle
    - xxhash
    - zlib
  run:
    - libunwind

tests:
  - script:
      - ftshim --version

about:
  summary: Gives MPI jobs that fail or hang a result to restart from, and says why

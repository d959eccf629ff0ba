#!/usr/bin/env bats
# ftshim run before each MPI's own launchers.

source "$BATS_TEST_DIRNAME/../helpers.bash"

MATRIX=$ROOT/build/matrix
INSPECT=$MATRIX/inspect

@test "prterun, and Intel's and MVAPICH's launchers" {
    export I_MPI_FABRICS=shm PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1
    for launcher in openmpi5/bin/{prterun,mpirun} {intel,mvapich}/bin/{mpirun,mpiexec.hydra}; do
        echo "$launcher"
        rm -rf case.h5 .ftshim
        PATH=$MATRIX/${launcher%/*}:$PATH command_job ftshim run --commits program -- "${launcher##*/}" -n 2 \
            "$MATRIX/actor.${launcher%%/*}" 0: create "$CASE" steps 3 flush steps 2 all: barrier 1: abort 42 all: idle
        cause_is abort 1
        holds case.h5 3
    done
}

#!/usr/bin/env bats
# Parallel files with HDF5 1.14 on MPICH 4.3, and HDF5 2 on Open MPI 5.

source "$BATS_TEST_DIRNAME/../parallel/helpers.bash"

MATRIX=$ROOT/build/matrix
INSPECT=$MATRIX/inspect-grid

choose() {
    echo "on $*"
    LAUNCHER=("$MATRIX/$1/bin/mpiexec")
    ACTOR=$MATRIX/actor.$1
    export OMPI_MCA_btl=self,sm OMPI_MCA_osc=sm,rdma # the others print remarks
    rm -rf ./* .ftshim "$CASE"
}

saves_parallel_files() {
    for options in plain independent,chunked gzip,points latest,gzip,metadata; do
        script=(all: grid-with "$options" grid-create "$CASE" grid-steps 3)
        choose "$1" "$options"
        fails "${script[@]}" 1: segv all: barrier
        # The verifier's HDF5 cannot read the latest format of HDF5 2, so nothing proves that flush.
        if [ "$1 ${options%%,*}" = "openmpi5 latest" ]; then state_is unverified; else state_is flushed; fi
        holds case.h5 3
        choose "$1" "$options"
        fails "${script[@]}" grid-flush grid-steps 3 1: raise 9 all: grid-steps 1
        state_is rolled-back
        holds case.h5 3
        choose "$1" "$options"
        FTSHIM_LOG=debug FTSHIM_FLUSH_INTERVAL=0.001 job "${script[@]}" grid-wander 5 1 grid-close
        said "by ftshim"
        same "$STATUS" 0
        holds "$CASE" 8
    done
}

@test "HDF5 1.14 on MPICH 4.3" { saves_parallel_files mpich43; }
@test "HDF5 2 on Open MPI 5" { saves_parallel_files openmpi5; }

@test "every call of HDF5 2 that changes a file is counted" {
    "$ROOT/test/edits.py" cc "-I$MATRIX/openmpi5/include"
}

@test "an exception inside h5py's with block is named as the cause of the deadlock" {
    LAUNCHER=("$MATRIX/mpich43/bin/mpiexec")
    LIMIT=15 program "$MATRIX/mpich43/bin/python" "$ROOT/test/deadlocks/blocks.py" h5py
    same "$(report .cause.kind)" deadlock
    said "rank 1 on .* raised ValueError: density below zero"
    said "rank 1 waits in .* at blocks.py:$(grep -n '# block$' "$ROOT/test/deadlocks/blocks.py" | cut -d: -f1)$"
    h5dump -d /x shared.h5 | grep "1, 2, 3"
}

@test "h5py with the mpio driver" {
    python=("$MATRIX/mpich43/bin/python" "$ROOT/test/victims/parallel.py")
    for case in abort:flushed:5 SIGSEGV:flushed:5 SIGKILL:rolled-back:3; do
        choose mpich43 $case
        start_program "${python[@]}" "$CASE" "${case%%:*}"
        ends
        same "$(report '.files[].state'):$("${python[@]}" case.h5)" "${case#*:}"
    done
}

#!/usr/bin/env bats
# A checkpoint in ADIOS2's BP format, which is a folder of files.

source "$BATS_TEST_DIRNAME/../restart/helpers.bash"

@test "the last complete BP checkpoint is the restart point" {
    local prefix=$ROOT/build/matrix/adios2
    local rewriter=("$prefix/bin/python" -m mpi4py "$ROOT/test/victims/rewriter.py")
    LAUNCHER=("$prefix/bin/mpiexec")
    for place in "$FAST" "$WORK"; do
        runs_in "$place" "${rewriter[@]}" adios2
        restore_after_wipe
        same "$(env -C "$place/run" "${rewriter[@]}" read-adios2)" 3
    done
}

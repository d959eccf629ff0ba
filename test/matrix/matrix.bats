#!/usr/bin/env bats
# conda-forge's MPICH 5, in both ABIs, and Open MPI 5, all with HDF5 2. The verifier's HDF5 is older.

source "$BATS_TEST_DIRNAME/../helpers.bash"

MATRIX=$ROOT/build/matrix
INSPECT=$MATRIX/inspect

choose() {
    LAUNCHER=("$MATRIX/${2:-$1}/bin/mpiexec")
    ACTOR=$MATRIX/actor.$1
    export OMPI_MCA_btl=self,sm OMPI_MCA_osc=sm,rdma # the others print remarks
}

passes_everything() {
    choose "$@"
    "$MATRIX/constants.$1"
    "$ROOT/test/signatures.py" "$MATRIX/cc.$1"
    PRELOAD='' program "$MATRIX/transparent.$1" "$CASE"
    mv "$OUT" "$HERE/bare"
    program "$MATRIX/transparent.$1" "$CASE"
    said recovered
    diff "$HERE/bare" "$OUT"
    for how in "abort:abort 42" signal:segv "exit:exit 3" mpi-error:mpi-error deadlock:finalize; do
        echo "$how"
        rm -rf ./* .ftshim
        # shellcheck disable=SC2206  # several words
        script=(0: create "$CASE" steps 5 all: barrier 0: recv -1 1: ${how#*:})
        job "${script[@]}"
        holds case.h5 5
        cause_is "${how%%:*}" 1
        state_is flushed
        [ "$STATUS" != 0 ]
        [ "${how%%:*}" != abort ] || same "$STATUS" 42
    done
    for layout in v0 v2 v3,gzip; do
        rm -rf ./* .ftshim
        job 0: with $layout create "$CASE" steps 3 flush steps 2 raise 9 1: idle
        eventually run_is_over
        holds case.h5 3
        state_is rolled-back
    done
    FTSHIM_FLUSH_INTERVAL=0.05 start 0: create "$CASE" steps 7 mark zero recv 1 1: idle
    eventually has_committed
    kill -KILL "$(cat zero)"
    finish
    eventually run_is_over
    holds case.h5 7
}

@test "MPICH 5" { passes_everything mpich5; }
@test "the standard ABI" { passes_everything abi mpich5; }
@test "Open MPI 5, with an HDF5 that is not thread-safe" { passes_everything openmpi5; }

@test "mpi4py with h5py on MPICH 5 and HDF5 2" {
    choose mpich5
    for how in abort:abort deadlock:raise; do
        rm -rf ./* .ftshim
        program "$MATRIX/mpich5/bin/python" "$ROOT/test/victims/simulation.py" "$FAST" "${how#*:}" collective
        cause_is "${how%%:*}" 1
        # The file is too new for the verifier, so its last flush does not replace its commit.
        state_is rolled-back
        "$MATRIX/mpich5/bin/python" -c 'import h5py; assert list(h5py.File("case.h5")) == ["step0", "step1", "step2"]'
        "$MATRIX/mpich5/bin/python" "$ROOT/test/victims/simulation.py" case.h5.unverified
    done
}

@test "a newer HDF5's file that never had a commit does not take its name" {
    choose mpich5
    for layout in v0 v2 v3; do
        rm -rf ./* "$CASE"
        job 0: with $layout width 100000 create "$CASE" steps 3 raise 9 1: idle
        eventually run_is_over
        same "$(ls)" case.h5.damaged
    done
}

@test "a file that is too new for the verifier is published, and not called corrupt" {
    choose mpich5
    job 0: with v3,gzip create "$CASE" steps 5 abort 42
    state_is unverified
    report '.files[0].reason' | grep "its last flush could not be verified"
    holds case.h5 5
    rm -r case.h5 "$CASE" .ftshim
    job 0: with v3,gzip create "$CASE" steps 5 flush abort 42
    state_is flushed
    report '.files[0].notes[]' | grep "its structure was not checked"
    ftshim check case.h5
    cp case.h5 copy.h5
    run -1 ftshim check copy.h5
    printed "copy.h5: unreadable"
}

@test "MPI_Finalize fails over an unreceived message, and the job still exits 0" {
    choose mpich5
    for _ in 1 2 3 4 5; do
        job all: errors-return 0: create "$CASE" steps 5 close send 1 all: barrier
        same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
    done
    report '.warnings[]' | grep "MPI_Finalize failed on rank 1"
}

# Hydra counts a rank that it killed if it reaps that one while another's output is open.
@test "and so it does when one of the killed ranks is slow to die" {
    choose mpich5
    for _ in 1 2 3 4 5; do
        RANKS=4 job all: errors-return 0: send 1 3: ballast 400 all: barrier
        same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
    done
}

@test "a rank that is still at work is then not killed, and one with a file open has it saved" {
    choose mpich5
    job all: errors-return 0: send 1 all: barrier 0: sleep 0.5 create "$CASE" steps 5 close
    same "$STATUS $(report .outcome)" "0 completed"
    holds "$CASE" 5
    job all: errors-return 0: create "$CASE" steps 5 send 1 all: barrier
    cause_is mpi-error 1
    said "MPI_Finalize failed"
    holds case.h5 5
}

@test "H5Fflush_async is a commit" {
    choose mpich5
    FTSHIM_COMMITS=program job 0: create "$CASE" steps 3 flush steps 2 flush-by async raise 9
    eventually run_is_over
    holds case.h5 5
}

@test "sessions alone, on MPICH 5 and Open MPI 5" {
    choose mpich5
    sessions_are_protected "$MATRIX/sessions.mpich5" threads
    choose openmpi5 # which hangs by itself when threads make communicators at once
    sessions_are_protected "$MATRIX/sessions.openmpi5"
}

@test "a spawned rank, on MPICH 5" {
    choose mpich5
    spawned_rank_is_protected "${LAUNCHER[0]}" "$ACTOR"
}

#!/usr/bin/env bats
# Fortran, Python, sessions, other tools, and libraries that ftshim cannot fully protect.

source "$BATS_TEST_DIRNAME/../helpers.bash"

fortran() {
    MPI=$1
    for binding in header module f08; do
        for how in ${2:-abort:abort}; do
            echo "$binding $how"
            rm -rf ./* .ftshim
            program "$BUILT/legacy-$binding.$MPI" "$CASE" "${how#*:}"
            holds case.h5 5
            cause_is "${how%%:*}" 1
            same "$(report '.stacks[] | select(.ranks == [0]) | .call' | grep -cE 'MPI_(Allreduce|Barrier)')" 1
        done
        program "$BUILT/legacy-$binding.$MPI" "$CASE" well
        same "$STATUS $(cat "$OUT") $(report .outcome)" "0 total 1 completed"
    done
}

@test "the three Fortran bindings on MPICH" { fortran mpich "abort:abort exit:stop exit:error-stop signal:segv"; }
@test "the three Fortran bindings on Open MPI" { fortran openmpi "abort:abort exit:stop exit:error-stop signal:segv"; }

@test "mpi4py with h5py, through chdir, close, rename and reopen" {
    MPI=openmpi program /usr/bin/python3 "$ROOT/test/victims/simulation.py" "$FAST" abort collective
    same "$STATUS $(ls)" "42 case.h5"
    /usr/bin/python3 "$ROOT/test/victims/simulation.py" case.h5
}

@test "a Python program that never flushes is flushed while it waits" {
    MPI=openmpi FTSHIM_FLUSH_INTERVAL=0.1 start_program /usr/bin/python3 "$ROOT/test/victims/simulation.py" "$FAST" idle receive
    eventually said "the worker is idle"
    eventually has_committed 2
    kill_everything
    ftshim recover
    /usr/bin/python3 "$ROOT/test/victims/simulation.py" case.h5
}

@test "two HDF5 libraries in one process" {
    program "$BUILT/two-libraries" "$BUILT/plugin.so" "$FAST/a.h5" "$FAST/b.h5"
    holds a.h5 5
    holds b.h5 7
}

@test "static HDF5: the last flush, the periodic one and a rollback" {
    for ACTOR in "$BUILT/actor-static" "$BUILT/parallel-static"; do # only the first is thread-safe
        for how in "abort 42" segv; do
            rm -rf ./* .ftshim "${FAST:?}"/*
            # shellcheck disable=SC2086  # several words
            job 0: create "$FAST/a.h5" steps 2 close create "$CASE" steps 3 all: barrier 1: $how 0: barrier
            state_is "closed flushed"
            holds a.h5 2
            holds case.h5 3
        done
        rm -rf ./* .ftshim
        FTSHIM_FLUSH_INTERVAL=0.05 start 0: create case.h5 steps 7 all: meet-until go 0: steps 2 raise 9 1: idle
        eventually has_committed
        touch go
        finish
        state_is rolled-back
        holds case.h5 7
        report '.files[0].notes[]' | grep "own flushes were not commits"
    done
}

@test "static HDF5 is not entered twice, nor rolled back past flushes that nothing follows" {
    ACTOR=$BUILT/parallel-static
    job 0: create "$CASE" steps 2 close open "$CASE" steps 1 crash-in-hdf5
    state_is rolled-back
    holds case.h5 2
    for setting in FTSHIM_FLUSH_INTERVAL=0 FTSHIM_COMMITS=program; do
        rm -rf ./* .ftshim
        command_job env "$setting" LD_PRELOAD="$SHIM" mpiexec.mpich -n 1 "$ACTOR" 0: create case.h5 steps 2 close open case.h5 steps 3 flush raise 9
        eventually run_is_over
        state_is unverified
        holds case.h5 5
    done
}

@test "stripped static HDF5: a closed file is sound, and an open one is labelled unverified" {
    ACTOR=$BUILT/actor-stripped job 0: create "$FAST/a.h5" steps 2 close create "$CASE" steps 3 flush abort 42
    state_is "closed unverified"
    report '.files[] | select(.state == "unverified") | .reason' | grep "statically linked"
    holds a.h5 2
    holds case.h5 3
}

@test "stripped static HDF5 in place is left as it is, but opens once its writer is dead" {
    ACTOR=$BUILT/actor-stripped job 0: create case.h5 steps 3 flush abort 42
    eventually run_is_over
    state_is unverified
    holds case.h5 3
}

# test/parallel has the rest.
@test "MPI-IO: a file is flushed, rolled back or closed, and one that is not HDF5 is left alone" {
    ACTOR=$BUILT/grid.mpich INSPECT=$BUILT/inspect-grid
    for case in "flushed:5:abort 42" "rolled-back:3:raise 9"; do
        IFS=: read -r state step how <<<"$case"
        rm -rf ./* .ftshim
        # shellcheck disable=SC2086  # several words
        job all: raw-file "$FAST/plain" grid-create "$FAST/a.h5" grid-steps 2 grid-close \
            grid-create "$CASE" grid-steps 3 grid-flush grid-steps 2 1: $how all: barrier
        state_is "closed $state"
        holds a.h5 2
        holds case.h5 "$step"
    done
}

@test "another PMPI tool sees its calls, before or after" {
    for PRELOAD in "$SHIM $BUILT/profiler.so" "$BUILT/profiler.so $SHIM"; do
        rm -rf ./* .ftshim
        job 0: create "$CASE" steps 5 all: barrier barrier 1: abort 42 0: recv 1
        same "$(cat profile)" "2 barriers"
        holds case.h5 5
    done
}

@test "a spawned job gets its own run" {
    MPI=openmpi RANKS=1 job 0: spawn "$CASE"
    same "$STATUS" 0
    holds "$CASE" 2
    eventually ftshim status
    same "$(ftshim status --json | jq -c '[.[].command[2]]')" '["spawn","create"]'
}

@test "a spawned rank's crash saves its file and its parent's" { spawned_rank_is_protected mpiexec.openmpi "$BUILT/actor.openmpi"; }

@test "a program that uses only sessions is protected" { sessions_are_protected "$BUILT/sessions" threads; }

@test "sessions that never join, an unknown MPI and an unknown HDF5 each get one warning" {
    program "$BUILT/sessions" "$CASE" alone
    same "$STATUS $(grep -c 'ftshim: warning: .*from a session' "$OUT")" "0 1"
    program "$BUILT/strange-mpi"
    same "$STATUS $(grep -c 'barrier 17' "$OUT") $(grep -c 'ftshim: warning: .*unknown kind' "$OUT")" "0 2 1"
    PRELOAD="$SHIM $BUILT/strange-hdf5.so" job 0: shell "$FAST/a.h5" shell "$FAST/b.h5"
    same "$STATUS $(grep -c 'ftshim: warning: .*HDF5 9.0' "$OUT")" "0 1"
}

@test "an Open MPI whose objects are in a second library is known" {
    MPI=openmpi PRELOAD="$SHIM $BUILT/open-mpi-six.so" job 0: create "$CASE" steps 5 abort 42 1: idle
    holds case.h5 5
}

@test "the ABI tables and the wrappers agree with the real headers" {
    for mpi in mpich openmpi; do
        "$BUILT/constants.$mpi"
        "$ROOT/test/signatures.py" "mpicc.$mpi"
    done
}

@test "all 129 collectives are wrapped" {
    names='barrier|bcast|gatherv?|scatterv?|(neighbor_)?(allgatherv?|alltoall[vw]?)|(all)?reduce|reduce_scatter(_block)?|(ex)?scan'
    same "$(nm -D --defined-only "$SHIM" | grep -ciE " MPI_i?($names)(_init)?(_c)?$")" 129
}

@test "doctor says what will be protected, and what to do about the rest" {
    run -0 ftshim doctor "$BUILT/actor.openmpi"
    printed "ok +MPI: Open MPI"
    printed "ok +HDF5 1\.[0-9.]+ .*flushed"
    printed "work directory $WORK: .* free"
    run -0 ftshim doctor "$BUILT/actor-parallel"
    printed "MPICH"
    printed "MPI-IO"
    run -0 ftshim doctor "$BUILT/actor-static"
    printed "note +HDF5 is linked statically: serial files will be flushed"
    run -1 ftshim doctor "$BUILT/actor-stripped"
    printed "HDF5 is linked statically, and the program is stripped"
    printed "To do: .*h5cc -shlib"
    run -0 ftshim doctor "$BUILT/netcdf"
    printed "classic files will be flushed"
    run -0 ftshim doctor "$BUILT/sessions"
    printed "uses MPI sessions"
    run -0 ftshim doctor "$ROOT/test/run"
    printed "is a script"
    FTSHIM_TIMEOUT=soon run -1 ftshim doctor
    printed "problem +FTSHIM_TIMEOUT=soon"
}

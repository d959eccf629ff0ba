#!/usr/bin/env bats
# Deadlocks and hangs end with the data saved. Jobs that only look like them are left alone.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# deadlock CALL VERB...: after those verbs, rank 0 waits in CALL for rank 1, which has left.
deadlock() {
    local call=$1
    shift
    LIMIT=15 job 0: create "$CASE" steps 5 "$@"
    [ "$STATUS" != 0 ]
    holds case.h5 5
    cause_is deadlock 1
    said "rank 1 .* went to MPI_Finalize while rank 0 waited for it in $call"
}

@test "deadlock in a nonblocking collective on a subcommunicator" { RANKS=3 deadlock MPI_Wait all: split 2 0: ibarrier; }
@test "deadlock in a matched probe, after messages that did arrive" { deadlock MPI_Mprobe mprobe -1 recv 1 mprobe -1 1: send 0 send 0; }
@test "deadlock in a wait for one message too many" { deadlock MPI_Waitall wait-all 1 1 1: send 0; }
@test "deadlock in a persistent receive" { deadlock MPI_Wait persistent-recv -1 3 1: send 0 send 0; }

@test "an uncaught Python exception, with rank 0 in a receive and a probe" {
    for wait in receive probe; do
        rm -rf ./* .ftshim
        MPI=openmpi LIMIT=15 program /usr/bin/python3 "$ROOT/test/victims/simulation.py" "$FAST" raise "$wait"
        [ "$STATUS" != 0 ]
        cause_is deadlock 1
        /usr/bin/python3 "$ROOT/test/victims/simulation.py" case.h5
    done
}

@test "a stall in MPI_Finalize ends at the timeout, and the report shows where" {
    FTSHIM_FINALIZE_TIMEOUT=0.5 job 0: create "$CASE" steps 5 1: destructor 999 -1
    [ "$STATUS" != 0 ]
    holds case.h5 5
    cause_is finalize-hang 1
    run -1 ftshim report
    printed "stall_in_destructor at messages.c:[0-9]+"
}

@test "FTSHIM_HANG_TIMEOUT ends a stuck job, and the report groups the ranks" {
    RANKS=4 FTSHIM_HANG_TIMEOUT=0.5 job 0: create "$CASE" steps 5 1: idle all: allreduce
    [ "$STATUS" != 0 ]
    holds case.h5 5
    cause_is hang null
    run -1 ftshim report
    printed "ranks 0,2-3 in MPI_Allreduce from messages.c:[0-9]+"
    printed "rank 1 in idle at process.c:[0-9]+"
}

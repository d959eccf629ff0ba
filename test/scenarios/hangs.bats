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

@test "an uncaught Python exception, with rank 0 in a collective, a receive and a probe" {
    for wait in collective receive probe; do
        rm -rf ./* .ftshim
        MPI=openmpi LIMIT=15 program /usr/bin/python3 "$ROOT/test/victims/simulation.py" "$FAST" raise "$wait"
        [ "$STATUS" != 0 ]
        cause_is deadlock 1
        /usr/bin/python3 "$ROOT/test/victims/simulation.py" case.h5
    done
}

# Each of these waits for longer than a proof takes.
left_alone() {
    job "$@"
    same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
}

@test "a receive with one source left, then rank 0 working while the rest wait in MPI_Finalize" {
    RANKS=3 FTSHIM_FINALIZE_TIMEOUT=0.5 left_alone 0: wait-any 1 -1 sleep 1.5 2: sleep 4.5 send 0
}

@test "a long collective on a subcommunicator, after the others have finalized" {
    RANKS=3 left_alone all: split 2 1: sleep 4.5 0: barrier 1: barrier
}

@test "a message still in transit from a rank that has left" {
    RANKS=3 left_alone 1: send-large 0 0: recv-large 1 2 2: sleep 4.5 send 0
}

@test "a destructor that has yet to send" {
    left_alone 1: destructor 5 0 0: recv 1
}

@test "a job that is suspended and resumed" {
    FTSHIM_HANG_TIMEOUT=1 start 0: create "$CASE" all: meet-until go
    eventually lists_file
    for who in '.rank != null' true; do
        mapfile -t pids < <(job_pids "$who")
        kill -STOP "${pids[@]}"
        sleep 2
        kill -CONT "${pids[@]}"
    done
    touch go
    finish
    same "$STATUS $(report .outcome)" "0 completed"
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

#!/usr/bin/env bats
# Jobs that make progress where a verdict of deadlock or hang might be given.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# Each of these waits for longer than a proof takes.
left_alone() {
    job "$@"
    same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
}

@test "a session goes on after MPI_Finalize" { unharmed session; }
@test "a destructor of MPI_COMM_WORLD has yet to send" { unharmed last-destructor; }
@test "another thread will cancel the receive" { unharmed cancel-multiple; }
@test "MPI-IO, one-sided and partitioned calls are progress" { unharmed independent-writes remote-sums partitioned; }
@test "so are plain writes, also in MPI_Finalize" { unharmed plain-checkpoint slow-destructor; }
@test "a job waits for one that it has spawned" { MPI=openmpi ACTOR=$BUILT/healthy.openmpi unharmed spawned-workers; }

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

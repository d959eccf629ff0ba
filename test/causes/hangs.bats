#!/usr/bin/env bats
# Who waits for whom.

source "$BATS_TEST_DIRNAME/helpers.bash"

hangs() { FTSHIM_HANG_TIMEOUT=0.3 job "$@"; }
shows() { run -0 ftshim report || return; printed "$1"; }

@test "the rank that all wait for" {
    RANKS=4 hangs 1: idle 3: recv 2 all: allreduce
    tells "the waiting ends at rank 1, which is outside MPI" "ranks 0,2 wait in MPI_Allreduce for ranks 1,3" "rank 3 waits in MPI_Recv for rank 2"
}

@test "a cycle of receives, and one of sends" {
    RANKS=3 hangs 0: recv 1 1: recv 2 2: recv 0
    tells "a cycle: rank 0 in MPI_Recv waits for rank 1 in MPI_Recv, which waits for rank 2 in MPI_Recv, which waits for rank 0$"
    RANKS=3 hangs all: split 1 1: send-waiting 1 2: send-waiting 0 0: idle
    tells "a cycle: rank 1 in MPI_Ssend waits for rank 2 in MPI_Ssend, which waits for rank 1$"
}

@test "mismatched collectives" {
    RANKS=3 MPI=openmpi hangs 1: barrier 0,2: allreduce
    tells "mismatched collectives: .*rank 1 in MPI_Barrier" "mismatched collectives: .*ranks 0,2 in MPI_Allreduce"
}

@test "report on a live run has each rank's call and its age, and signals none" {
    RANKS=3 start 1: mark ready sleep 3.5 await go all: barrier
    await ready
    sleep 2.2
    run -0 ftshim report
    printed "ranks 0,2 in MPI_Barrier for [12] s"
    printed "rank 1 outside MPI, after MPI_Init, for [12] s"
    printed "ranks 0,2 wait in MPI_Barrier for rank 1"
    touch go
    finish
    same "$STATUS $(ls "$(folder)") $(cat "$OUT")" "0 report.json "
}

@test "ranks whose ages differ by less than they are known to stay on one line" {
    RANKS=4 start 1: await go 2: sleep 1.2 3: sleep 4.5 mark ready all: barrier
    await ready
    eventually shows "rank 3 in MPI_Barrier for [0-2] s"
    printed "ranks 0,2 in MPI_Barrier for [3-9] s"
    touch go
    finish
}

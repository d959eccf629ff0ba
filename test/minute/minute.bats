#!/usr/bin/env bats
# What ftshim does, and does not do, after a minute.

source "$BATS_TEST_DIRNAME/../helpers.bash"

setup() {
    common_setup
    LIMIT=200 PATIENCE=90
}

@test "a long stay in MPI_Finalize is saved and warned of, and the copy is withdrawn on success" {
    start 0: create "$CASE" steps 5 1: destructor 65 -1
    eventually said "warning: the job has been in MPI_Finalize for 60 s"
    await case.h5
    holds case.h5 5
    finish
    same "$STATUS $(report '"\(.outcome) \(.files)"') $(ls)" "0 completed [] "
}

@test "rank 0 works for over a minute while the rest wait in MPI_Finalize" {
    FTSHIM_FINALIZE_TIMEOUT=1 job 0: create "$CASE" steps 5 sleep 65
    same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
}

@test "a wait that may be a deadlock, but is not proved one, is saved and left alone" {
    echo precious >case.h5
    ACTOR_MULTIPLE=1 start 0: create "$CASE" steps 5 background idle recv -1
    eventually said "warning: some ranks are in MPI_Finalize"
    await case.h5.saved
    holds case.h5.saved 5
    same "$(cat case.h5) $(report .outcome)" "precious running"
}

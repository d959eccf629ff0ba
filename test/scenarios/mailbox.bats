#!/usr/bin/env bats
# The mailbox alone carries an abort.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# A command for rank 0. It waits for the letter, and then for the sentinel to ask that the mailbox be looked in.
once_sent() { echo "until grep -q 'written to the mailbox' '$OUT'; do sleep 0.01; done; '$ROOT/test/ticks' \$PPID 2"; }

# by_mailbox VERB...: the letter is found, under each MPI and in time, after those verbs.
by_mailbox() {
    for MPI in mpich openmpi; do
        rm -rf ./* .ftshim
        FTSHIM_CHANNEL=mailbox FTSHIM_LOG=debug FTSHIM_TIMEOUT=60 LIMIT=15 job 0: create "$CASE" steps 5 all: barrier "$@"
        said "rank 0 found rank 1's failure in the mailbox"
        holds case.h5 5
        cause_is abort 1
        state_is flushed
        same "$STATUS" 42
    done
}

@test "one collective finds a letter that was sent long before" {
    by_mailbox 1: abort 42 0: shell "$(once_sent)" broadcast idle
}

@test "and one that is behind other messages" {
    by_mailbox 1: flood 0 50 abort 42 0: shell "$(once_sent)" broadcast idle
}

@test "and one that comes over TCP" {
    OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_pml=ob1 \
        by_mailbox 1: abort 42 0: shell "$(once_sent)" broadcast idle
}

@test "a letter reaches a rank 0 that is blocked already" {
    by_mailbox 0: mark blocked allreduce 1: await-spinning blocked abort 42
}

@test "without a guardian, one collective finds the letter, and the file is flushed for recover" {
    FTSHIM_LOG=debug start 0: create "$CASE" steps 5 mark ready all: await go 1: abort 42 0: shell "$(once_sent)" broadcast idle
    await ready
    eventually lists_file
    kill -KILL "$(guardian)"
    touch go
    finish
    said "rank 0 found rank 1's failure in the mailbox"
    ftshim recover
    holds case.h5 5
}

@test "a mailbox that rank 0 never looks in costs only FTSHIM_TIMEOUT" {
    FTSHIM_CHANNEL=mailbox FTSHIM_TIMEOUT=0.5 job 0: create "$CASE" steps 5 flush steps 1 send 1 compute 1: recv 0 abort 42
    said "rank 0 did not answer"
    eventually run_is_over
    holds case.h5 5
    cause_is abort 1
}

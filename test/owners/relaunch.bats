#!/usr/bin/env bats
# A file has one owner at a time. Open MPI lets the next job start while the last one's rescue goes on.

source "$BATS_TEST_DIRNAME/../helpers.bash"

setup() {
    common_setup
    MPI=openmpi
}

afresh() { rm -rf "${WORK:?}"/* "$WORK/.ftshim" "${FAST:?}"/* "$HERE/ready"; }

# dies_slowly VERB...: after those, the job is killed. Its guardian then takes 0.4 s over each sync.
dies_slowly() {
    afresh
    start "$@" all: barrier 0: mark "$HERE/ready" all: idle
    await "$HERE/ready"
    eventually lists_file
    FIRST=$(folder)
    tamper "$(guardian)" fsync delay_enter=400000
    job_pids '.rank != null' | xargs kill -KILL
    HURRY=1 finish
    [ -e "$FIRST/hosts" ] || fail "the rescue was over too soon"
}

use_parallel_file() { ACTOR=$BUILT/grid.openmpi INSPECT=$BUILT/inspect-grid; }

@test "a next job without ftshim keeps what it writes" {
    for file in "$CASE" case.h5; do
        dies_slowly 0: with v0 create "$file" steps 2 flush steps 2
        PRELOAD='' job 0: with v0 create "$file" steps 7 close
        same "$STATUS" 0
        eventually all_runs_are_over
        holds "$file" 7
    done
}

@test "so does one with a parallel file" {
    use_parallel_file
    for file in "$CASE" case.h5; do
        dies_slowly all: grid-create "$file" grid-steps 2 grid-flush grid-steps 2
        PRELOAD='' job all: grid-create "$file" grid-steps 7 grid-close
        same "$STATUS" 0
        eventually all_runs_are_over
        holds "$file" 7
    done
}

@test "a next job waits for the rescue, and goes on from its commit" {
    for file in "$CASE" case.h5; do
        dies_slowly 0: create "$file" steps 2 flush steps 2
        job 0: open "$file" steps 3 close
        same "$STATUS" 0
        eventually all_runs_are_over
        holds "$file" 5
    done
}

@test "also with a parallel file" {
    use_parallel_file
    dies_slowly all: grid-create case.h5 grid-steps 2 grid-flush grid-steps 2
    job all: grid-open case.h5 grid-steps 3 grid-close
    same "$STATUS" 0
    eventually all_runs_are_over
    holds case.h5 5
    same "$(jq -r '.files[0] | "\(.state) \(.verified)"' "$FIRST/report.json")" "rolled-back true"
}

@test "a next job does not hang on a lock that Open MPI has left held" {
    export OMPI_MCA_io=ompio
    name=${HERE//\//-}.bin # the lock is named after the file, for the whole host
    SABOTAGE=semaphore PRELOAD=$SHIM:$BUILT/saboteur.so job all: raw-file "./$name" barrier
    cause_is killed 0
    LIMIT=10 job all: raw-file "./$name" barrier
    same "$STATUS $(cat "./$name")" "0 plain text"
    said "removed /dev/shm/sem.OMPIO_$name"

    # One that is free stays, for whoever has it open.
    /usr/bin/python3 -c 'import ctypes, os, sys; ctypes.CDLL(None).sem_open(sys.argv[1].encode(), os.O_CREAT, 0o600, 1)' "OMPIO_$name"
    [ -e "/dev/shm/sem.OMPIO_$name" ]
    job all: raw-file "./$name" barrier
    same "$STATUS" 0
    silent
}

@test "a file that another process has opened is not written to until that has closed it" {
    MPI=mpich
    checkpoints_until_killed create case.h5 u 1 v 1 flush u 2
    sleep 60 <>case.h5 3>&- &
    opener=$!
    eventually test "/proc/$opener/fd/0" -ef case.h5
    run ftshim recover
    kill "$opener"
    same "$status" 1
    printed "another process has it open"
    checkpoint_is case.h5 2 1
    eventually is_dead "$opener"
    ftshim recover
    checkpoint_is case.h5 1 1
}

@test "check waits for a file that a rescue holds" {
    job 0: create case.h5 steps 2 close
    # Like a rescue, this holds a lease until someone has asked for the file.
    /usr/bin/python3 -c '
import fcntl, pathlib, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
file = open("case.h5", "r+b")
fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
pathlib.Path("held").touch()
signal.sigtimedwait([signal.SIGIO], 20)' 3>&- &
    await held
    run -0 ftshim check case.h5
    printed "case.h5: ok"
}

#!/usr/bin/env bats
# The rescue itself goes wrong: the job still ends, and nothing is lost or wrongly called sound.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# Commit 3 is the program's; steps 4 and 5 reach the file only by ftshim's last flush.
sabotaged() {
    SABOTAGE=$1 PRELOAD="$SHIM $BUILT/saboteur.so" FTSHIM_TIMEOUT=1 \
        job 0: create "${2:-$CASE}" steps 3 flush steps 2 all: barrier 1: abort 42 all: barrier
    eventually run_is_over
    state_is rolled-back
    holds case.h5 3
}

@test "a last flush that writes nonsense gives the commit before it" {
    sabotaged nonsense
    report '.files[0].notes[]' | grep "a later commit failed verification"
}

@test "the same, in place" { sabotaged nonsense case.h5; }
@test "a last flush that hangs" { sabotaged hang; same "$STATUS" 42; }
@test "a last flush that crashes" { sabotaged crash; same "$STATUS" 42; }
@test "a kill in the middle of the last flush" { sabotaged kill; }

@test "a crash inside HDF5 is not flushed" {
    job 0: create "$CASE" steps 3 flush steps 2 crash-in-hdf5
    state_is rolled-back
    holds case.h5 3
}

@test "nor is one under a frame that cannot be unwound" {
    ACTOR=$BUILT/actor-parallel job 0: create "$CASE" steps 3 flush steps 2 crash-without-tables
    state_is rolled-back
    holds case.h5 3
}

@test "but a call through a null pointer is" {
    job 0: create "$CASE" steps 3 flush steps 2 call-nowhere
    state_is flushed
    holds case.h5 5
}

@test "a writer that stays inside HDF5 is not flushed" {
    FTSHIM_TIMEOUT=1 FTSHIM_FLUSH_INTERVAL=0 job 0: create "$CASE" steps 3 flush steps 2 recv-in-hdf5 inside 1: await inside abort 42
    state_is rolled-back
    holds case.h5 3
}

@test "a rank 0 that does not answer" {
    FTSHIM_TIMEOUT=1 LIMIT=5 start 0: create "$CASE" steps 3 flush steps 2 mark zero idle 1: await go abort 42
    await zero
    kill -STOP "$(cat zero)"
    touch go
    finish
    same "$STATUS" 42
    said "saved $CASE .*rolled-back"
    holds case.h5 3
}

@test "a full work directory, and recovery once there is room" {
    small_disk "$WORK" 8m
    job 0: width 2500000 create "$CASE" steps 5 all: barrier 1: abort 42 all: barrier # several streams meet the end
    same "$STATUS" 42
    said "could not save $CASE: .*No space left"
    said "run .ftshim recover. on"
    eventually is_dead "$(guardian)" # it tries once more, and the launcher may not wait for that
    same "$(ls -A)" .ftshim
    grep -q '"ended": true' "$(folder)"/hosts/*.json
    state_is lost
    mount -o remount,size=50m "$WORK"
    ftshim recover
    holds case.h5 5
}

@test "a work directory that can no longer be written" {
    job 0: create "$CASE" steps 5 shell "mv '$WORK' '$HERE/gone' && touch '$WORK'" all: barrier 1: abort 42 all: barrier
    same "$STATUS" 42
    said "could not save $CASE: .*Not a directory"
    ftshim check --repair "$CASE"
    holds "$CASE" 5
}

@test "a guardian that has died" {
    FTSHIM_TIMEOUT=2 LIMIT=8 start 0: create "$CASE" steps 5 mark ready all: await go 1: abort 42 0: lone-collectives
    await ready
    eventually lists_file
    kill -KILL "$(guardian)"
    eventually said "guardian .* has died, so nothing will publish $CASE"
    touch go
    finish
    same "$STATUS" 42
    eventually is_dead "$(cat ready)"
    ftshim recover
    holds case.h5 5
}

@test "a guardian that is stuck" {
    FTSHIM_TIMEOUT=1 LIMIT=5 start 0: create "$CASE" steps 5 mark ready all: await go 0: abort 42 all: barrier
    await ready
    pid=$(guardian)
    kill -STOP "$pid"
    touch go
    HURRY=1 finish
    kill -CONT "$pid"
    said "no progress within FTSHIM_TIMEOUT"
    same "$STATUS" 42
    eventually run_is_over
    holds case.h5 5
}

@test "a slow copy that makes progress is not cut off" {
    FTSHIM_TIMEOUT=1 start 0: width 6000000 create "$CASE" steps 1 flush mark ready all: await go 1: abort 42 all: barrier
    await ready
    tamper "$(guardian)" pwrite64 delay_enter=200ms # for each of 46 MB, four at a time
    began=$SECONDS
    touch go
    finish
    [ $((SECONDS - began)) -ge 2 ]
    said "^ftshim: saved"
    holds case.h5 1
}

@test "a job that outlives its rescue goes on, with the journal" {
    LAUNCHER=(mpiexec.mpich -disable-auto-cleanup)
    FTSHIM_TIMEOUT=0.5 start 0: create "$CASE" steps 5 all: barrier 1: _exit 0 0: await case.h5 steps 2 flush steps 1 mark again idle
    await again
    kill -KILL "$(cat again)"
    finish
    eventually run_is_over
    holds case.h5 7
    cause_is exit 1
    [ ! -e case.h5.~1~ ]
}

@test "ranks stay stopped while a file of theirs is mended in place" {
    FTSHIM_TIMEOUT=4 start 0: create case.h5 steps 3 mark ready all: finalize await go 1: exit 3 0: await mending steps 2 flush close
    await ready
    # The hub stops waiting after 3 s, and the rollback's truncation comes after that.
    tamper "$(guardian)" ftruncate delay_enter=3500ms:when=1
    touch go
    eventually compgen -G "$(folder)/undone/*.undo0"
    touch mending
    finish
    eventually run_is_over
    holds case.h5 5
}

@test "journals stay until the report has been written" {
    start 0: create "$CASE" steps 5 mark ready all: await go 1: abort 42 all: barrier
    await ready
    cp "$(folder)/report.json" "$HERE/report"
    rm "$(folder)/report.json"
    mkdir -p "$(folder)/report.json/in-the-way"
    pid=$(guardian)
    touch go
    finish
    eventually is_dead "$pid"
    said "the report is out of date"
    rm -r "$(folder)/report.json" case.h5
    cp "$HERE/report" "$(folder)/report.json"
    ftshim recover
    holds case.h5 5
    state_is flushed
}

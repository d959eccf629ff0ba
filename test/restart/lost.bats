#!/usr/bin/env bats
# What is mirrored with no setting, and what that may cost.

source "$BATS_TEST_DIRNAME/helpers.bash"

has_copy() { compgen -G "$WORK/.ftshim/*/points/*/kept/*/log" >/dev/null; }
has_mirror() { grep -q "mirrored commit" "$OUT"; }

setup() {
    common_setup
    export FTSHIM_LOG=debug
}

@test "a fast path that is lost leaves the restart point and the open file's last commit" {
    start 0: create "$CASE" steps 3 flush put "$FAST/state" first mark "$HERE/ready" all: idle
    eventually has_mirror
    eventually has_copy
    kill_everything
    wipe
    ftshim recover
    holds case.h5 3
    ftshim restore --for-restart
    same "$(cat "$FAST/state")" first
    holds "$CASE" 3
}

@test "the work that is lost counts until the failure, and not until the mirror was made" {
    start 0: put "$FAST/state" first all: sleep 30
    eventually has_copy
    sleep 5
    kill_processes
    wipe
    ftshim recover
    same "$(report '.restart_point | (.worked_until | fromdate) - (.as_of | fromdate) >= 3')" true
}

@test "a first file that is written while the guardian is held up is mirrored too" {
    start 0: mark "$HERE/ready" await "$HERE/go" put "$FAST/state" first all: idle
    await "$HERE/ready"
    pid=$(guardian)
    kill -STOP "$pid"
    eventually is_stopped "$pid"
    touch "$HERE/go"
    eventually test -s "$FAST/state"
    kill -CONT "$pid"
    eventually has_copy
}

@test "a healthy job leaves none of it behind" {
    start 0: create "$CASE" steps 3 flush put "$FAST/state" first await "$HERE/go" close
    eventually has_mirror
    eventually has_copy
    touch "$HERE/go"
    finish
    same "$STATUS $(find "$WORK" -type f -printf '%f') $(ls -A "$(folder)") $(find "$FAST" -mindepth 1 -printf '%f\n' | sort | xargs)" \
        "0 report.json report.json case.h5 state"
}

@test "a rescue takes its closed files from there, and removes the rest" {
    start 0: part "$FAST/closed.h5" 1 put "$FAST/state" first await "$HERE/go" abort 42 1: idle
    eventually has_copy
    inodes=$(find "$(folder)/points" -name '*.after' -printf '%i\n' | sort)
    touch "$HERE/go"
    finish
    eventually run_is_over
    same "$(stat -c %i closed.h5 state | sort)" "$inodes"
    state_is closed
    [ ! -e "$(folder)/points" ]
}

@test "it takes no room that the program's own copy needs" {
    small_disk "$WORK" 4M
    job 0: width 200000 create "$CASE" steps 3 flush sleep 4 close shell "cp $CASE ."
    said "no room for mirrors"
    holds case.h5 3
}

@test "and gives way if the program fills the work directory" {
    small_disk "$WORK" 8M
    start 0: width 50000 create "$CASE" steps 3 flush await "$HERE/go" create big.h5 steps 16 close
    eventually has_mirror
    touch "$HERE/go"
    finish
    holds big.h5 16
}

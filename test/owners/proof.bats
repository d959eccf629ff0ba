#!/usr/bin/env bats
# Nothing is given up until what replaces it has been proved, and has reached the disk.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "a last flush that cannot be verified does not replace the commit" {
    replace_verifier 'exit 1'
    for file in "$CASE" "$WORK/case.h5"; do
        rm -rf ./* .ftshim
        SABOTAGE=nonsense PRELOAD="$PRELOAD $BUILT/saboteur.so" job 0: create "$file" steps 3 flush steps 2 all: barrier 1: abort 42 all: barrier
        eventually run_is_over
        state_is rolled-back
        holds case.h5 3
        holds "$file" 3
    done
}

@test "in place, such a flush can still be had" {
    replace_verifier 'exit 1'
    job 0: create case.h5 steps 3 flush steps 2 abort 42
    eventually run_is_over
    holds case.h5 3
    ftshim snapshot --undone --output "$HERE/undone"
    holds "$HERE/undone/case.h5.undone" 5
}

@test "one that adds nothing to the program's own flush needs no proof" {
    replace_verifier 'exit 1'
    job 0: create "$CASE" steps 3 flush abort 42
    state_is flushed
    holds case.h5 3
}

# traced CALLS VERB...: a job does that and aborts, with those calls of its guardian in $HERE/calls.
traced() {
    start "${@:2}" mark "$HERE/ready" await "$HERE/go" abort 42 1: idle
    await "$HERE/ready"
    strace -f -y -o "$HERE/calls" -e "trace=$1" -p "$(guardian)" 2>"$HERE/tracing" 3>&- &
    local tracer=$!
    eventually grep -q attached "$HERE/tracing"
    touch "$HERE/go"
    finish
    wait "$tracer"
}

@test "a report that tells of a saved file is never replaced by one that is not synced" {
    FTSHIM_POLICY=exec FTSHIM_EXEC=true traced fsync,renameat 0: create "$CASE" steps 2
    writes=$(awk '/fsync.*report\.lock/ { synced = 1 } /renameat.*report\.json/ { printf "%s", synced ? "S" : "u"; synced = 0 }' "$HERE/calls")
    [[ $writes =~ ^u*SS+$ ]] || fail "the report was written so, synced or not: $writes"
}

@test "the open file is saved before its version before" {
    traced linkat 0: create "$CASE" steps 2 close create "$CASE" steps 1
    same "$(grep -oP 'work/\Kcase[^"]*' "$HERE/calls" | xargs)" "case.h5 case.h5.previous"
}

@test "a write that is short for another reason than a full disk costs no journal" {
    checkpoints create "$CASE" u 1 v 1 flush u 2 short-write "$FAST/log" kill
    state_is rolled-back
    checkpoint_is case.h5 1 1
}

@test "nor does a full tmpfs cost those on another" {
    mkdir "$HERE/small"
    small_disk "$FAST" 50m
    small_disk "$HERE/small" 4k
    head -c 4096 /dev/zero >"$HERE/small/full"
    checkpoints create "$CASE" u 1 v 1 flush u 2 vain-write "$HERE/small/more" kill
    state_is rolled-back
    checkpoint_is case.h5 1 1
}

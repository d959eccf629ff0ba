#!/usr/bin/env bats
# What a program has made durable stays, and the user hears of whatever a rollback takes out.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "a SWMR file keeps what H5Dflush wrote, in place and on the fast path, and can be appended to" {
    for path in case.h5 "$CASE"; do
        rm -rf ./* .ftshim
        FTSHIM_COMMITS=program job 0: with swmr create "$path" steps 3 flush steps 97 flush-by datasets raise 9
        holds case.h5 100
        same "$(report '.files[0] | "\(.state) \(.verified) \(.commit)"')" "rolled-back true program"
        job 0: open case.h5 steps 50 close
        holds case.h5 150
    done
}

@test "flushing an object, closing a second opening and flushing a mount are commits" {
    for way in datasets object group second-close mount; do
        rm -rf ./* .ftshim
        job 0: create case.h5 steps 3 flush steps 2 flush-by "$way" raise 9
        same "$way $("$BUILT/inspect" case.h5)" "$way 5"
        run -1 grep "took out" "$OUT"
    done
}

@test "a rollback in place says when it took something out, and only then" {
    job 0: width 100000 create case.h5 steps 3 flush steps 2 raise 9
    said "saved $WORK/case.h5 in place .* took out .*ftshim snapshot --undone"
    run -1 ftshim report
    printed "took out .*ftshim snapshot --undone"
    job 0: open case.h5 raise 9
    said "saved $WORK/case.h5 in place \(rolled-back[^;]*$"
}

@test "what a forked child appended is kept, and not flushed over" {
    for path in "$CASE" case.h5; do
        for end in "abort 42" "raise 9"; do
            rm -rf ./* .ftshim
            # shellcheck disable=SC2086  # several words
            job 0: with v0 create "$path" steps 3 flush child 20 $end
            eventually run_is_over
            holds case.h5 23
            report '.files[0] | "\(.state): \(.reason)"' | grep "^unverified: another process wrote it"
        done
    done
}

@test "once the child has gone, the program's flush makes the file sound again" {
    job 0: create "$CASE" steps 3 flush steps 1 child 0 flush steps 1 abort 42
    state_is flushed
    holds case.h5 5
}

@test "a flush of ftshim's whose writes fail is no commit" {
    SABOTAGE=refuse PRELOAD="$SHIM $BUILT/saboteur.so" FTSHIM_FLUSH_INTERVAL=0.01 \
        job 0: create "$CASE" steps 3 flush steps 2 recv 1 steps 1 flush steps 1 abort 42 1: await refused send 0
    same "$STATUS" 42
    state_is rolled-back
    holds case.h5 6
}

@test "after a failed close or fsync, a file is never called sound" {
    for call in close fsync; do
        rm -rf ./* .ftshim
        SABOTAGE=fail-$call PRELOAD="$SHIM $BUILT/saboteur.so" job 0: create "$CASE" steps 3 flush mark fail-now "$call" abort 42
        eventually run_is_over
        report '.files[0] | "\(.state): \(.reason)"' | grep "^unverified: one of the program's writes"
    done
}

@test "nor when the rescue's own fsync fails in place" {
    start 0: with v0 create case.h5 steps 3 flush mark ready await go raise 9
    await ready
    tamper "$(guardian)" fsync error=EIO -P "$WORK/case.h5"
    touch go
    finish
    report '.files[0] | "\(.state): \(.reason)"' | grep "^unverified: .*failed write"
}

@test "a rename and a deletion in a signal handler are followed" {
    FROM=$FAST/draft.h5 TO=$CASE GONE=$FAST/old.h5 job 0: create "$FAST/old.h5" close create "$FAST/draft.h5" steps 5 close move-in-handler
    same "$(ls)" case.h5
    holds case.h5 5
}

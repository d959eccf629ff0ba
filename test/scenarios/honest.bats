#!/usr/bin/env bats
# The report lists every file with its true state, wherever the work directory is.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "a static HDF5's MPI-IO file that was never flushed is listed, and one that is not HDF5 is not" {
    ACTOR=$BUILT/parallel-static job all: raw-file "$FAST/plain" with mpio create "$CASE" steps 3 barrier 1: abort 42 0: barrier
    same "$(report '.files[] | "\(.source) \(.state)"')" "$CASE damaged"
    run -1 ftshim status
    printed " 0/1 "
}

@test "a mirror keeps the name beside a torn file, and the report has both" {
    ACTOR=$BUILT/parallel-static FTSHIM_SYNC_INTERVAL=0.02 FTSHIM_LOG=debug start all: with v0,mpio create "$CASE" steps 2 close \
        await go open "$CASE" steps 1 flush barrier 1: abort 42 0: barrier
    eventually said "mirrored commit"
    touch go
    finish
    eventually run_is_over
    holds case.h5 2
    holds case.h5.unverified 3
    same "$(echo ./case*)" "./case.h5 ./case.h5.unverified"
    same "$(report '.files[] | "\(.state) \(.destination) \(.as_found.state) \(.as_found.destination)"')" \
        "rolled-back $WORK/case.h5 unverified $WORK/case.h5.unverified"
    run -1 ftshim report
    printed "written later is in $WORK/case.h5.unverified \(unverified"
}

@test "a file that could get no journal is listed" {
    deep=$FAST$(printf '/%0250d' {1..15})
    mkdir -p "$deep"
    job 0: create "$deep/$(printf '%0100d' 0).h5" steps 1 abort 42
    state_is lost
    report '.files[0].reason' | grep "not protected.*its path is over"
}

@test "a verified file says so" {
    job 0: create "$CASE" steps 5 abort 42
    same "$(report '.files[0].verified')" true
    run -1 ftshim report
    printed "verified: its structure"
}

@test "a verifier that crashes leaves the file not verified, wherever its state is shown" {
    replace_verifier 'kill -SEGV $$'
    start 0: create "$CASE" steps 3 flush steps 2 mark ready await go abort 42
    await ready
    eventually lists_file
    run -0 ftshim snapshot --output "$HERE/copy"
    printed "not verified"
    touch go
    finish
    holds case.h5 3
    holds case.h5.unverified 5
    said "\(rolled-back, not verified, .*what was written later is in $WORK/case.h5.unverified"
    same "$(report '.files[0].verified')" false
    report '.files[0].notes[]' | grep "its structure was not checked"
    for command in status report; do
        run -1 ftshim "$command"
        printed "not verified"
    done
}

@test "a verifier that hangs costs one deadline for all the files" {
    replace_verifier 'exec sleep 99'
    FTSHIM_TIMEOUT=4 LIMIT=10 job 0: width 10 many "$FAST" 20 abort 42
    same "$STATUS $(report '[.files[] | select(.state == "unverified" and (.reason | test("could not be verified")))] | length')" "42 20"
}

@test "the longest name, where it is taken, shared or not sound" {
    name=$(printf 'é%.0s' {1..126}).h5
    mkdir "$FAST"/{0,1}
    echo precious >"$name"
    job all: with salt create "$FAST/%d/$name" steps 1 1: steps 1 all: barrier 1: abort 42 0: barrier
    state_is "flushed flushed"
    holds "$name" 1
    holds "$(report '.files[1].destination')" 2
    same "$(cat "$(report '.files[0].displaced')")" precious
    job 0: with stdio create "$FAST/$name" steps 3 flush raise 9
    holds "$(report '.files[0].destination')" 3
    holds "$name" 1
}

@test "a work directory with no links of either kind" {
    echo precious >case.h5
    mkdir "$FAST"/{0,1}
    start all: with salt create "$FAST/%d/case.h5" steps 1 1: steps 1 mark ready all: await go 1: abort 42 0: barrier
    await ready
    tamper "$(guardian)" link,linkat,symlink,symlinkat error=ENOSYS
    touch go
    finish
    cause_is abort 1
    state_is "flushed flushed"
    holds case.h5 1
    holds case.rank1.h5 2
    same "$(cat case.h5.~1~)" precious
}

@test "a fast path that does not exist gets one warning" {
    RANKS=3 FTSHIM_FAST_PATH=$FAST:$HERE/scrach job
    same "$STATUS $(grep -c . "$OUT")" "0 1"
    said "warning: FTSHIM_FAST_PATH: $HERE/scrach does not exist"
    report '.warnings[]' | grep scrach
}

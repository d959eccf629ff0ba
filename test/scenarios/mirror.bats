#!/usr/bin/env bats
# The mirror, and snapshots of a live run.

source "$BATS_TEST_DIRNAME/../helpers.bash"

mirrored() { [ "$(grep -c 'mirrored commit' "$OUT")" -ge "$1" ]; }

@test "runs that are killed whole, with their fast path gone, recover from the mirror" {
    "$ROOT/test/soak/soak.py" mirror 8 3>&-
}

@test "a rescue finishes the mirror and renames it" {
    FTSHIM_SYNC_INTERVAL=0.05 FTSHIM_LOG=debug start 0: create "$CASE" steps 3 flush await go steps 2 abort 42 1: idle
    eventually mirrored 1
    inode=$(stat -c %i "$(folder)"/mirror/*.data)
    touch go
    finish
    holds case.h5 5
    same "$(stat -c %i case.h5) $(report '.files[0] | "\(.state) \(.xxh128)"')" "$inode flushed null"
}

@test "a mirror does not bring back a deleted file, nor displace one that was moved home" {
    for leaving in "unlink $CASE:" "rename $CASE case.h5:case.h5" "shell mv\${IFS}$CASE\${IFS}.:case.h5"; do
        rm -rf ./* .ftshim "$HERE/go"
        # shellcheck disable=SC2086  # several words
        FTSHIM_SYNC_INTERVAL=0.2 FTSHIM_LOG=debug start 0: create "$CASE" steps 3 flush await "$HERE/go" steps 1 close \
            ${leaving%:*} abort 42 1: idle
        eventually mirrored 1
        touch "$HERE/go"
        finish
        same "$(ls) $(report .files)" "${leaving##*:} []"
        : >"$OUT"
    done
    holds case.h5 4
}

@test "what another process has written into an open file is not mirrored as its commit" {
    FTSHIM_SYNC_INTERVAL=0.05 FTSHIM_FLUSH_INTERVAL=0 FTSHIM_LOG=debug start 0: mark up await go create "$CASE" steps 3 flush \
        mark ready await again create "$FAST/other.h5" steps 1 flush await more steps 1 flush all: idle
    await up
    kill -STOP "$(guardian)"
    touch go
    await ready
    "$ROOT/test/ticks" "$(cat ready)" 1
    echo scribble | dd of="$CASE" bs=1 seek=9000 conv=notrunc status=none
    kill -CONT "$(guardian)"
    touch again
    eventually said "mirrored commit 2 of $FAST/other.h5"
    touch more # a whole pass has gone by once this is mirrored too
    eventually said "mirrored commit 3 of $FAST/other.h5"
    run -1 grep "mirrored commit .* of $CASE" "$OUT"
}

@test "a clean run removes its mirror" {
    FTSHIM_SYNC_INTERVAL=0.05 FTSHIM_LOG=debug start 0: create "$CASE" steps 3 flush all: await "$HERE/go"
    eventually mirrored 1
    touch "$HERE/go"
    finish
    same "$(ls -A "$(folder)") $(ls)" "report.json "
}

@test "snapshots throughout a write-heavy run are exact commits, from the journal and from the mirror" {
    FTSHIM_SYNC_INTERVAL=0.01 FTSHIM_LOG=debug start 0: width 300000 create "$CASE" all: solve 1000000 0 step
    eventually mirrored 1
    eventually lists_file
    for i in $(seq 15); do
        before=$(cat step)
        ftshim snapshot --output "$HERE/$i"
        [ "$("$BUILT/inspect" "$HERE/$i/case.h5")" -ge "$before" ]
    done
    [ "$("$BUILT/inspect" "$HERE/15/case.h5")" -gt "$("$BUILT/inspect" "$HERE/1/case.h5")" ]
    unshare --uts true 2>/dev/null || skip "another host's view needs a UTS namespace"
    for i in $(seq 16 30); do
        run -0 unshare --uts sh -c "hostname elsewhere && ftshim snapshot --output '$HERE/$i'"
        printed "[0-9]+ s old, from the mirror"
        "$BUILT/inspect" "$HERE/$i/case.h5"
    done
    [ "$("$BUILT/inspect" "$HERE/30/case.h5")" -gt "$("$BUILT/inspect" "$HERE/16/case.h5")" ]
}

@test "a snapshot needs a live run and a commit" {
    run -1 ftshim snapshot --output "$HERE/copy"
    printed "no live run"
    start 0: create "$CASE" steps 1 mark ready all: idle
    await ready
    run -1 ftshim snapshot --output "$HERE/copy"
    printed "$CASE: no commit ever happened"
    run -2 ftshim snapshot --output .
}

@test "a full work directory gives one warning, keeps the last good mirror, and mirroring resumes" {
    small_disk "$WORK" 4m
    FTSHIM_SYNC_INTERVAL=0.02 FTSHIM_LOG=debug start 0: width 100000 create "$CASE" steps 1 flush await "$HERE/full" \
        steps 1 flush mark "$HERE/went-on" all: idle
    eventually mirrored 1
    eventually lists_file
    run -1 cp /dev/zero filler
    touch "$HERE/full"
    await "$HERE/went-on"
    eventually said "warning: the mirror is falling behind"
    cp "$(folder)"/mirror/*.data "$HERE/kept.h5"
    holds "$HERE/kept.h5" 1
    rm filler
    eventually mirrored 2
    same "$(grep -c warning "$OUT")" 1
    kill_everything
    rm -r "$FAST"
    ftshim recover
    holds case.h5 2
}

@test "a work directory that vanishes or stalls does not hold the job up" {
    FTSHIM_SYNC_INTERVAL=0.02 FTSHIM_LOG=debug start 0: chdir / create "$CASE" all: solve 1000000 1000 "$HERE/step"
    eventually mirrored 1
    pid=$(guardian)
    kill -STOP "$pid"
    eventually at_least $(($(cat "$HERE/step") + 100)) "$HERE/step"
    mv "$WORK" "$HERE/away"
    kill -CONT "$pid"
    eventually said "warning: the mirror is falling behind"
    [ ! -e "$WORK" ]
    count=$(grep -c 'mirrored commit' "$OUT")
    mv "$HERE/away" "$WORK"
    eventually mirrored $((count + 2))
}

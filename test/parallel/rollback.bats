#!/usr/bin/env bats
# A parallel file after SIGKILL, or with its ranks stuck inside HDF5.

source "$BATS_TEST_DIRNAME/helpers.bash"

flushed_at_3=(grid-steps 3 grid-flush grid-steps 4)

@test "SIGKILL to a worker or to rank 0, in every layout" {
    path=$CASE rank=0
    for stack in "${STACKS[@]}"; do
        for options in plain independent latest,chunked,points gzip latest,gzip,metadata; do
            use "$stack" $options
            if [ "$path" = "$CASE" ]; then path=case.h5; else path=$CASE; fi
            rank=$(((rank + 1) % 3))
            RANKS=3 fails all: grid-with $options grid-create "$path" "${flushed_at_3[@]}" $rank: raise 9 all: grid-steps 1
            saved rolled-back 3
            same "$(ls -A "$FAST")" "$([ "$path" != "$CASE" ] || echo case.h5)$(find "$FAST" -mindepth 1 -maxdepth 1 -name 'ompi*' -printf '\n%f')"
        done
    done
}

@test "a file that had only been opened again is left with no flag set" {
    for path in case.h5 "$CASE"; do
        use mpich
        fails all: grid-with latest grid-create "$path" grid-steps 3 grid-close grid-open "$path" barrier 1: raise 9 0: raise 9
        holds case.h5 3
        holds "$path" 3
    done
}

@test "a rollback in place can be undone" {
    use mpich
    fails all: grid-create case.h5 grid-steps 3 grid-flush grid-steps 1 0: shell "cp case.h5 $HERE/found" raise 9 1: idle
    saved rolled-back 3
    said "the rollback took out what was written later"
    ftshim snapshot --undone --output "$HERE/undone"
    cmp "$HERE/found" "$HERE/undone/case.h5.undone"
}

@test "ranks that are stuck in a collective write or flush do not hold the rescue up" {
    for case in mpich:grid-state ompio:grid-state mpich:grid-flush romio:grid-close; do
        use "${case%:*}" "${case#*:}"
        LIMIT=8 fails all: grid-create case.h5 "${flushed_at_3[@]}" 0: mark stuck "${case#*:}" 1: await-spinning stuck abort 42
        saved rolled-back 3
    done
}

@test "nor does one that has a serial file, and is stuck in making a parallel one" {
    for stack in mpich ompio; do
        use "$stack"
        LIMIT=8 fails 0: create "$CASE" steps 3 flush mark stuck grid-create next.h5 1: await-spinning stuck abort 42
        INSPECT=$BUILT/inspect saved rolled-back 3
    done
}

@test "a file that was being made anew goes back to the old one" {
    for stack in "${STACKS[@]}"; do
        use "$stack"
        RANKS=3 fails all: grid-width 480000 grid-create case.h5 grid-steps 2 grid-close \
            grid-width 24 grid-create case.h5 grid-steps 1 2: raise 9 all: idle
        saved rolled-back 2
    done
}

@test "a closed file is closed, and one that was reopened is as of its close" {
    use ompio
    fails all: grid-create "$FAST/a.h5" grid-steps 2 grid-close grid-create "$CASE" grid-steps 3 grid-close \
        grid-open "$CASE" grid-steps 2 1: raise 9 0: idle
    state_is "closed rolled-back"
    holds a.h5 2
    holds case.h5 3
}

@test "recover rolls back a job that was killed whole, and only once" {
    for path in "$CASE" case.h5; do
        use mpich
        start all: grid-create "$path" "${flushed_at_3[@]}" 0: mark ready all: idle
        await ready
        kill_everything
        ftshim recover
        saved rolled-back 3
        run -0 ftshim recover
        printed "nothing is left to save"
        run -1 ftshim status
        printed " 1/1 "
    done
}

@test "recover leaves a file that something else has changed, or whose shard is missing or corrupt" {
    for harm in "touch -d +1min case.h5:something else has changed it" "rm $FAST/.ftshim-*/1-0.strand:one of its ranks is missing" \
        "truncate -s 40 $FAST/.ftshim-*/1-0.strand:one of its ranks is missing or cannot be read"; do
        use mpich
        start all: grid-create case.h5 "${flushed_at_3[@]}" 0: mark ready all: idle
        await ready
        kill_everything
        cp case.h5 "$HERE/found"
        sh -c "${harm%%:*}"
        run -1 ftshim recover
        report '.files[0].state' | grep -E 'unverified|damaged'
        report '.files[0].reason' | grep "${harm#*:}"
        cmp case.h5 "$HERE/found"
    done
}

@test "a rank that may still be writing keeps the file from being rolled back in place" {
    use mpich
    LAUNCHER=(mpiexec.mpich -disable-auto-cleanup)
    FTSHIM_TIMEOUT=1 start all: grid-create case.h5 "${flushed_at_3[@]}" 1: mark one idle 0: await go _exit 0
    await one
    kill -STOP "$(cat one)"
    touch go
    eventually said "rank 1 on .* may still be writing it"
    state_is unverified
    kill -KILL "$(cat one)"
    ends
    saved rolled-back 3
}

@test "the program's own view is followed, unless its datatype or its call is unknown" {
    for stack in "${STACKS[@]}"; do
        use "$stack"
        fails all: grid-create "$CASE" grid-steps 3 grid-flush behind-hdf5 vector 1: raise 9 0: idle
        saved rolled-back 3
    done
    for case in "subarray:unknown datatype" "write-all:call that HDF5 does not use"; do
        use mpich
        fails all: grid-create "$CASE" grid-steps 3 grid-flush behind-hdf5 "${case%:*}" barrier 1: raise 9 0: idle
        unverified "${case#*:}"
    done
}

# No packaged HDF5 has subfiling itself, and this one ignores the variable.
@test "a program that asks for subfiling or its like is not followed" {
    script=(all: grid-create "$CASE" grid-steps 3 grid-flush 1: raise 9 0: idle)
    use mpich
    HDF5_DRIVER=subfiling fails "${script[@]}"
    unverified subfiling
    use mpich
    FTSHIM_EXCLUDE='part*' fails 1: with family create part%d.h5 close "${script[@]}"
    unverified subfiling
}

@test "past the journal's limit it is unverified, until the next flush or a last one" {
    export FTSHIM_JOURNAL_LIMIT=100K
    script=(all: grid-width 48000 grid-create "$CASE" grid-steps 1 grid-flush grid-state barrier)
    use mpich
    fails "${script[@]}" 1: raise 9 0: idle
    unverified FTSHIM_JOURNAL_LIMIT
    said "warning: $CASE cannot be rolled back"
    use mpich
    fails "${script[@]}" grid-flush 1: raise 9 0: idle
    saved rolled-back 1
    use mpich
    fails "${script[@]}" grid-steps 1 1: abort 42 0: idle
    saved flushed 2
}

@test "a snapshot of a job that flushes all the time is one commit" {
    use mpich
    start all: grid-width 48000 grid-create "$CASE" grid-solve 1000000 1 step
    eventually at_least 2 step
    for copy in 1 2 3 4 5; do
        before=$(cat step)
        ftshim snapshot --output "$HERE/$copy"
        [ "$("$INSPECT" "$HERE/$copy/case.h5")" -ge "$before" ]
    done
}

@test "a mirror of an open parallel file outlives the fast path" {
    use mpich
    FTSHIM_SYNC_INTERVAL=0.02 FTSHIM_LOG=debug start all: grid-create "$CASE" grid-steps 1 grid-flush await go "${flushed_at_3[@]}" idle
    eventually said "mirrored commit 2"
    touch go
    eventually said "mirrored commit 3"
    kill_everything
    rm -rf "${FAST:?}"/* "$FAST"/.ftshim-*
    ftshim recover
    saved rolled-back 4
}

@test "the bytes that are saved for a view are those that MPI writes" {
    for stack in "${STACKS[@]}"; do
        use "$stack"
        RANKS=1 PRELOAD='' program "$BUILT/layouts.$MPI" "$FAST/plain"
        same "$STATUS" 0
    done
}

#!/usr/bin/env bats
# Flushing a parallel file for a healthy program, and leaving that program as it is.

source "$BATS_TEST_DIRNAME/helpers.bash"

# completes SCRIPT...: the job ends well, and leaves nothing of ftshim's but its report.
completes() {
    job "$@"
    eventually run_is_over
    same "$STATUS $(report .outcome) $(ls -A "$(folder)")$(find "$FAST" -name '.ftshim*')" "0 completed report.json"
}

has_commit_of() { rm -rf "$HERE/copy"; ftshim snapshot --output "$HERE/copy" || return; holds "$HERE/copy/case.h5" "$1"; }

@test "a program that never flushes keeps its steps through a SIGKILL" {
    for stack in "${STACKS[@]}"; do
        use "$stack"
        FTSHIM_FLUSH_INTERVAL=0.3 start all: grid-with metadata grid-create "$CASE" grid-steps 6 1: mark one all: meet-until never
        await one
        eventually has_commit_of 6
        kill -KILL "$(cat one)"
        ends
        saved rolled-back 6
        same "$(report '.files[0].commit')" ftshim
    done
}

@test "and so does one whose only collectives are its writes" {
    for stack in mpich ompio; do
        use $stack
        FTSHIM_FLUSH_INTERVAL=0.3 start all: grid-create "$CASE" grid-steps 2 1: mark one all: grid-churn
        await one
        eventually has_commit_of 2
        kill -KILL "$(cat one)"
        ends
        saved rolled-back 2
    done
}

@test "late ranks, subcommunicators and pending collectives" {
    for stack in "${STACKS[@]}"; do
        use "$stack"
        RANKS=3 FTSHIM_LOG=debug FTSHIM_FLUSH_INTERVAL=0.01 completes all: grid-with gzip,metadata grid-create a.h5 \
            grid 1 grid-among 20 0,2: grid-with independent grid-create "$CASE" all: grid-wander 8 1 \
            0,2: grid-close all: grid 0 grid-close
        said "by ftshim"
        holds a.h5 8
        holds "$CASE" 8
    done
}

@test "ranks that make the same changes on different sides of a barrier are not flushed there" {
    use mpich
    FTSHIM_FLUSH_INTERVAL=0.001 completes all: grid-with independent grid-create case.h5 grid-steps 1 \
        0: grid-frame all: grid-linger 0.2 1: grid-frame all: grid-state barrier grid-steps 1 grid-close
    holds case.h5 3
    silent
}

@test "a file that is left open is closed in MPI_Finalize, however late a rank is" {
    use mpich
    LIMIT=15 completes all: grid-create case.h5 grid-steps 2 1: sleep 4.5
    holds case.h5 2
    use ompio
    LIMIT=15 RANKS=3 completes all: grid-create case.h5 grid-steps 2 1: grid-close 2: sleep 4.5 grid-close
    holds case.h5 2
}

@test "a rank that flushes without the others is let go, and what follows is not called sound" {
    use mpich
    FTSHIM_TIMEOUT=1 LIMIT=20 fails all: grid-create "$CASE" grid-steps 2 grid-flush 0: grid-flush all: barrier \
        grid-steps 1 grid-flush barrier 1: raise 9 0: idle
    said "did not come to a flush together"
        said "what was written later is in .*case.h5.unverified .*did not all come to a flush"
    holds case.h5 2 # from the mirror
    holds case.h5.unverified 3
    holds "$CASE" 3
}

@test "a disk that is briefly full is not flushed to" {
    use mpich
    small_disk "$FAST" 4M
    FTSHIM_FLUSH_INTERVAL=0.001 FTSHIM_TIMEOUT=1 completes all: grid-create "$CASE" grid-steps 2 grid-frame \
        0: shell "cat /dev/zero >$FAST/filler 2>/dev/null || true" all: grid-linger 2 \
        0: unlink "$FAST/filler" all: barrier grid-state grid-close
    holds "$CASE" 3
}

@test "shards give way to a write that needs their room" {
    for stack in "${STACKS[@]}"; do
        use "$stack"
        mkdir "$FAST/$stack"
        small_disk "$FAST/$stack" 8M
        FTSHIM_FAST_PATH=$FAST/$stack job all: grid-width 144000 grid-create "$FAST/$stack/a.h5" grid-flush grid-steps 1 \
            grid 1 grid-width 840000 grid-create "$FAST/$stack/b.h5" grid-close grid 0 grid-close
        same "$STATUS" 0
        holds "$FAST/$stack/b.h5" 0
        eventually run_is_over
        umount -l "$FAST/$stack"
        MOUNTS=()
    done
}

@test "the report says why a file was not flushed periodically" {
    export FTSHIM_FLUSH_INTERVAL=0.01
    use mpich
    fails 1: background idle all: grid-create "$CASE" grid-steps 1 grid-flush grid-linger 0.3 1: raise 9 0: idle
    noted "the program has several threads"
    use mpich
    fails all: grid-create "$CASE" grid-steps 1 grid-flush sleep 1.3 1: raise 9 0: idle
    noted "did not come to a barrier"
}

@test "another PMPI tool, before or after" {
    for PRELOAD in "$SHIM $BUILT/profiler.so" "$BUILT/profiler.so $SHIM"; do
        use mpich
        fails all: grid-create "$CASE" grid-steps 2 grid-flush grid-steps 1 1: raise 9 0: idle
        saved rolled-back 2
        use mpich
        fails all: grid-create "$CASE" grid-steps 2 1: abort 42 0: idle
        saved flushed 2
    done
}

# grows_as_bare FLUSHES
grows_as_bare() {
    for PRELOAD in '' "$SHIM"; do
        RANKS=1 job all: grid-create "$CASE" grid-solve 500 1 step grid-solve 1000 "$1" step heap \
            grid-solve 4000 "$1" step heap grid-close
        cat "$OUT" >>memory
    done
    mapfile -t sizes <memory
    rm memory
    echo "${sizes[*]}"
    local extra=$((sizes[3] - sizes[2] - (sizes[1] - sizes[0])))
    same "${#sizes[@]}" 4
    [ "${extra#-}" -lt 50 ]
}

# The bare job's own heap grows at one of two rates, as its addresses fall. So they are not left to chance.
@test "a rank's memory does not grow with its steps" {
    use mpich
    LAUNCHER=(setarch -R mpiexec.mpich)
    grows_as_bare 0
    grows_as_bare 1
}

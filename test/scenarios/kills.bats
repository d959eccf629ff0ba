#!/usr/bin/env bats
# SIGKILL: the journal, the flushes that ftshim makes for a program, and their limits.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# After a worker's death, rank 0 might still get its last flush in.
# shellcheck disable=SC2016  # for the actor's shell
KILL_ZERO='kill -KILL $(cat zero)'

@test "random kills give exact commits" { "$ROOT/test/soak/soak.py" kills 18 3>&-; }
@test "random kills of the whole job, then recover" { "$ROOT/test/soak/soak.py" whole 8 3>&-; }
@test "a job that is killed and resumed again and again" { "$ROOT/test/soak/soak.py" resume 6 3>&-; }

# The launcher is held, so that it kills no other rank until the guardian has looked.
@test "the killed rank is named" {
    for victim in 0 1; do
        rm -rf .ftshim zero one
        FTSHIM_COMMITS=program start 0: create "$CASE" steps 3 flush steps 2 mark zero 1: mark one all: idle
        await zero
        await one
        eventually lists_file
        launcher=$(grep -oP '^PPid:\t\K.*' "/proc/$(cat one)/status")
        kill -STOP "$launcher"
        kill -KILL "$(job_pids ".rank == $victim")"
        eventually reports .outcome failed || true
        kill -CONT "$launcher"
        finish
        cause_is killed "$victim"
    done
}

# As one is that has much memory to give back, or files open on a network.
@test "a rank that is slow to die is not said to have started another program" {
    start 0: create "$CASE" steps 3 flush all: barrier 1: mark one all: idle
    await one
    /usr/bin/python3 "$ROOT/test/victims/undertaker.py" "$(cat one)" case.h5
    finish
    cause_is killed 1
    holds case.h5 3
}

# Where the guardian sees both deaths at once it must not guess.
@test "a rank that the launcher kills in turn is never blamed" {
    FTSHIM_COMMITS=program job 0: create "$CASE" steps 3 flush steps 2 all: barrier 1: raise 9 all: idle
    holds case.h5 3
    same "$(report '"\(.cause.kind) \(.files[0].state) \(.files[0].commit)"')" "killed rolled-back program"
    [ "$(report .cause.rank)" != 0 ]
    run ftshim report
    [[ $output != *"out of memory"* ]]
}

@test "opening an existing file is a commit, and recreating it does not lose both" {
    job 0: create "$CASE" steps 3 close
    job 0: open "$CASE" steps 2 raise 9
    holds case.h5 3
    mv case.h5 "$CASE"
    job 0: create "$CASE" steps 7 raise 9
    holds case.h5 3
}

@test "with no commit, the report says so and nothing unreadable takes the name" {
    job 0: create "$CASE" steps 3 raise 9
    state_is damaged
    report '.files[0].reason' | grep "no commit ever happened"
    same "$(ls)" case.h5.damaged
}

@test "a program that never flushes is flushed at its MPI calls" {
    FTSHIM_FLUSH_INTERVAL=0.05 start 0: create "$CASE" all: drift 100000 1000 step
    eventually has_committed 3
    eventually lists_ranks
    kill -KILL "$(job_pids '.rank == 0')"
    finish
    [ "$("$BUILT/inspect" case.h5)" -gt 0 ]
    same "$(report '.files[0].commit')" ftshim
}

# Each journal's header has the time of its commit.
committed_together() {
    for journal in "$FAST"/.ftshim-*/*.undo0; do od -An -tu8 -w24 -j32 -N24 "$journal"; done |
        awk '$1 > 1 { times[++count] = $3 } END { exit !(count == 2 && (times[1] - times[2]) ^ 2 < 1e8 ^ 2) }'
}

@test "ranks that began their files at different times come to be flushed together" {
    FTSHIM_FLUSH_INTERVAL=1 start all: width 10 0: create "$FAST/rank0.h5" mark zero toil \
        1: await zero shell "'$ROOT/test/ticks' \$(cat zero) 2" create "$FAST/rank1.h5" toil
    eventually committed_together
}

@test "a rank in one long call is flushed during it, and keeps its HDF5 errors" {
    ACTOR=$BUILT/actor-parallel
    FTSHIM_FLUSH_INTERVAL=0.05 start 0: create "$CASE" steps 5 keep-error send 1 recv 1 1: await go barrier recv 0 raise 9
    eventually has_committed
    touch go
    finish
    holds case.h5 5
    same "$(report .cause.kind)" killed
}

@test "data is committed before MPI_Finalize" {
    job 0: create "$CASE" steps 5 all: finalize 0: raise 9
    holds case.h5 5
}

# never_flushed NOTE VERB...: after those verbs, rank 0 waits in MPI for many flush intervals.
never_flushed() {
    local note=$1
    shift
    FTSHIM_FLUSH_INTERVAL=0.02 job 0: "$@" mark zero recv 1 1: await zero shell "'$ROOT/test/ticks' \$(cat zero) 40" shell "$KILL_ZERO" idle
    holds case.h5 3
    same "$(report '.files[0].commit')" program
    [ -z "$note" ] || report '.files[0].notes[]' | grep "$note"
}

@test "no flush of a file with a page buffer" { never_flushed "page buffer" with page-buffer create "$CASE" steps 3 flush steps 2; }
@test "no flush of a SWMR file" { never_flushed SWMR with swmr create "$CASE" steps 3 flush steps 2; }
@test "no flush with FTSHIM_COMMITS=program" { FTSHIM_COMMITS=program never_flushed "" create "$CASE" steps 3 flush steps 2; }
@test "no flush during an MPI call from inside HDF5" { never_flushed "" create "$CASE" steps 3 flush steps 2 recv-in-hdf5 zero; }

@test "no flush of an HDF5 that is not thread-safe beside a thread that could enter it" {
    ACTOR=$BUILT/actor-parallel never_flushed "several threads" create "$CASE" steps 3 flush steps 2 background idle
}
@test "no flush while a forked child has the file too" { never_flushed "forked child" create "$CASE" steps 3 flush steps 2 idle-child; }

# flushed VERB...: after those verbs, the ranks keep meeting.
flushed() {
    FTSHIM_FLUSH_INTERVAL=0.02 start 0: create "$CASE" steps 3 flush "$@" mark zero all: meet-until never
    await zero
    eventually has_committed 2
    kill -KILL "$(cat zero)"
    finish
    holds case.h5 5
}

@test "a thread-safe HDF5 is flushed whichever thread wrote" { flushed thread steps 2 background idle; }
@test "one that is not is flushed once the other thread has ended" { ACTOR=$BUILT/actor-parallel flushed thread steps 2; }
@test "and beside OpenMP's idle threads" { ACTOR=$BUILT/actor-parallel flushed openmp steps 2; }

@test "FTSHIM_COMMITS=program has no last flush, nor HDF5's own at a failing exit" {
    for how in "abort 42" "exit 3"; do
        # shellcheck disable=SC2086  # several words
        FTSHIM_COMMITS=program job 0: create "$CASE" steps 3 flush steps 2 $how
        holds case.h5 3
        state_is rolled-back
    done
}

@test "at the journal's limit the program goes on, with one warning, and the file is unverified" {
    echo precious >case.h5
    FTSHIM_JOURNAL_LIMIT=64k job 0: with v0 width 100000 create "$CASE" steps 1 flush steps 1 flush steps 1 raise 9
    same "$(grep -c 'warning.*FTSHIM_JOURNAL_LIMIT' "$OUT") $(cat case.h5)" "1 precious"
    report '.files[0] | "\(.state) \(.destination)"' | grep -E "^unverified .*/case.h5.unverified|^damaged .*/case.h5.damaged"
}

@test "a journal gives way on a full disk" {
    small_disk "$FAST" 3m
    job 0: width 220000 create "$CASE" steps 1 flush steps 3 close
    same "$STATUS $(grep -c 'warning.*journals reached their budget' "$OUT")" "0 1"
    holds "$CASE" 4
}

@test "after a failed write, a file is never called sound" {
    SABOTAGE=fail PRELOAD="$SHIM $BUILT/saboteur.so" job 0: width 100000 create "$CASE" steps 3 flush mark fail-now steps 1 flush abort 42
    report '.files[0] | "\(.state): \(.reason)"' | grep -E "^(unverified|damaged): one of the program's writes"
}

@test "a driver whose writes cannot be seen gives an unverified file, unless it was closed" {
    job 0: with stdio create "$FAST/a.h5" steps 2 close create "$CASE" steps 3 flush raise 9
    state_is "closed unverified"
    holds case.h5 3
}

@test "a rollback in place keeps the bytes that it undoes" {
    job 0: width 100000 create case.h5 steps 3 flush steps 2 shell "cp case.h5 '$HERE/torn'" raise 9
    holds case.h5 3
    state_is rolled-back
    ftshim snapshot --undone --output before
    cmp --ignore-initial=48 before/case.h5.undone "$HERE/torn"
}

@test "the shim's memory for a 100 GB sparse file stays under 16 MB" {
    RANKS=1 PRELOAD='' program "$BUILT/sparse" "$CASE" 100
    bare=$(cat "$OUT")
    rm "$CASE"
    RANKS=1 program "$BUILT/sparse" "$CASE" 100
    echo "$bare kB without the shim, and $(cat "$OUT") with it"
    [ "$(($(cat "$OUT") - bare))" -lt 16000 ]
}

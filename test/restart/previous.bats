#!/usr/bin/env bats
# The last closed version of a file that was being written anew.

source "$BATS_TEST_DIRNAME/helpers.bash"

# rewrite FILE: closes it at steps 2 and 4, and has begun it again.
rewrite() { SCRIPT=(0: create "$1" steps 2 close create "$1" steps 4 close create "$1" steps 1); }

keeps_previous() {
    holds "$WORK/case.h5.previous" 4
    same "$(report '.files[] | "\(.previous) \(.restart_from)"')" "$WORK/case.h5.previous $WORK/case.h5.previous"
    [ "$MPI" = openmpi ] || said "restart from $WORK/case.h5.previous"
    files_are "case.h5 case.h5.previous"
}

@test "it is kept, on the fast path and in place" {
    for file in "$CASE" "$WORK/case.h5"; do
        rewrite "$file"
        for way in "${WAYS[@]}"; do
            fails "$way" "${SCRIPT[@]}" flush
            wipe
            holds case.h5 1
            keeps_previous
        done
    done
    run -1 ftshim report
    printed "Restart from $WORK/case.h5.previous"
}

@test "before the new one has a commit, the file itself goes back to it too" {
    for file in "$CASE" "$WORK/case.h5"; do
        rewrite "$file"
        for way in kill recover; do
            fails $way "${SCRIPT[@]}"
            holds "$file" 4
            wipe
            state_is rolled-back
            holds case.h5 4
            holds case.h5.previous 4
            [ ! case.h5 -ef case.h5.previous ]
        done
    done
}

@test "a sparse one needs room only for its data" {
    small_disk "$FAST" 32M
    hollow=(0: shell "truncate -s 128M $CASE" all: barrier)
    fails abort 0: create "$CASE" steps 4 close "${hollow[@]}" 0: create "$CASE" steps 1 flush
    holds case.h5.previous 4
    ACTOR=$BUILT/grid.mpich fails abort all: grid-create "$CASE" grid-steps 4 grid-close "${hollow[@]}" \
        grid-create "$CASE" grid-steps 1 grid-flush
    INSPECT=$BUILT/inspect-grid holds case.h5.previous 4
}

@test "a parallel file's is kept too" {
    INSPECT=$BUILT/inspect-grid
    for MPI in mpich openmpi; do
        ACTOR=$BUILT/grid.$MPI
        for way in "abort $CASE" "kill $WORK/case.h5" "recover $CASE"; do
            file=${way#* }
            SCRIPT=(all: grid-width 240000 grid-create "$file" grid-steps 4 grid-close grid-create "$file" grid-steps 1)
            fails "${way% *}" "${SCRIPT[@]}" grid-flush
            wipe
            holds case.h5 1
            keeps_previous
        done
        fails kill "${SCRIPT[@]/$CASE/$WORK/case.h5}"
        holds case.h5 4
    done
}

@test "a close ends it, unless a failing exit made that" {
    rewrite "$CASE"
    fails abort "${SCRIPT[@]}" close
    same "$(report '.files[0] | has("previous"), .previous' | xargs)" "true null"
    files_are case.h5
    rm case.h5
    job "${SCRIPT[@]}" exit 3 1: idle
    eventually run_is_over
    keeps_previous
}

@test "the file keeps its other names, its readers, its mode and its attributes" {
    PRELOAD='' job 0: create "$CASE" steps 2 close
    recreate() {
        job 0: create "$CASE" steps "$1" close
        same "$STATUS $(find "$FAST" -name '.ftshim*' | wc -l)" "0 0"
        holds "$CASE" "$1"
    }
    chmod 640 "$CASE"
    inode=$(stat -c %i "$CASE")
    ln "$CASE" "$FAST/other.h5"
    recreate 3
    holds "$FAST/other.h5" 3
    rm "$FAST/other.h5"
    recreate 4 4<"$CASE"
    same "$(stat -c %i "$CASE")" "$inode"
    ln -s case.h5 "$FAST/link.h5"
    job 0: create "$FAST/link.h5" steps 5 close
    holds "$CASE" 5
    same "$(stat -c %a "$CASE") $(readlink "$FAST/link.h5")" "640 case.h5"
    python3 -c 'import os, sys; os.setxattr(sys.argv[1], "user.kept", b"")' "$CASE"
    recreate 6
    python3 -c 'import os, sys; os.getxattr(sys.argv[1], "user.kept")' "$CASE"
}

@test "one that has to be copied is kept, and one that there is no room for is told of" {
    fails abort 0: create "$CASE" steps 4 close shell "env -u LD_PRELOAD ln $CASE $HERE/link" create "$CASE" steps 1
    keeps_previous
    rewrite "$CASE"
    FTSHIM_JOURNAL_LIMIT=20K fails abort "${SCRIPT[@]}"
    files_are case.h5
    report '.files[0].notes[]' | grep "no room to keep the version before"
}

@test "with FTSHIM_COMMITS=program, a flush of the new one is the one to restart from" {
    rewrite "$CASE"
    FTSHIM_COMMITS=program fails kill "${SCRIPT[@]}" flush
    same "$(report '.files[0].restart_from')" "$WORK/case.h5"
    holds case.h5.previous 4
}

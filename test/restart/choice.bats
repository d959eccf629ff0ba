#!/usr/bin/env bats
# Only a whole version, and the run's own, is handed over for a restart.

source "$BATS_TEST_DIRNAME/helpers.bash"

afresh() { wipe; find "$WORK" -mindepth 1 -delete; }

restarts_from() {
    rm -rf "$HERE/restart"
    ftshim restore --for-restart --to "$HERE/restart" "${@:3}"
    checkpoint_is "$HERE/restart/case.h5" "$1" "$2"
}

@test "a torn file is not restored for a restart, and is named when it is restored at all" {
    FTSHIM_JOURNAL_LIMIT=20K checkpoints create "$CASE" u 1 v 1 flush u 2 kill
    state_is unverified
    wipe
    run -1 ftshim restore --for-restart
    printed "did not restore $CASE: it is unverified"
    [ ! -e "$CASE" ]
    run -0 ftshim restore
    printed "do not trust $CASE: it is unverified"
}

@test "run --restore does not start a program on a torn file" {
    for file in "$CASE" case.h5; do
        afresh
        command_job ftshim run --restarts 2 --restore --journal-limit 20K -- mpiexec.mpich -n 1 "$BUILT/checkpointer" \
            create "$file" u 1 v 1 flush u 2 kill
        said "not restarting: the program would open a file that is not fit to restart from"
        same "$(report .attempt)" 1
    done
}

@test "with nothing to restart from, restore says what is missing and fails" {
    checkpoints abort
    run -1 ftshim restore --for-restart
    printed "has nothing to restart from: it had completed no file"
    FTSHIM_JOURNAL_LIMIT=20K checkpoints create case.h5 u 1 v 1 close create case.h5 u 2 abort
    run -1 ftshim restore --for-restart
    printed "case.h5: it was being written anew, and no closed version of it was kept"
}

@test "a second failure does not make the first one's half-written file the one to restart from" {
    for file in "$CASE" "$WORK/case.h5"; do
        for ending in abort kill; do
            afresh
            checkpoints create "$file" u 4 v 4 close create "$file" u 5 abort
            restarts_from 4 4
            checkpoints create "$file" u 6 $ending
            said "restart from $WORK/case.h5.previous"
            checkpoint_is case.h5.previous 4 4
            restarts_from 4 4
        done
    done
}

@test "nor one that a job without ftshim left open" {
    PRELOAD='' RANKS=1 program "$BUILT/checkpointer" create case.h5 u 1 v 1 flush u 2 kill
    checkpoints create case.h5 u 3 abort
    same "$(report '.files[0] | "\(.previous) \(.restart_from)"')" "null null"
    checkpoint_is case.h5.unclosed 2 1
}

@test "nor a parallel one of a run that has yet to be recovered" {
    ACTOR=$BUILT/grid.mpich
    start all: grid-create case.h5 grid-steps 2 grid-flush grid-steps 1 barrier 0: mark "$HERE/ready" all: idle
    await "$HERE/ready"
    kill_everything
    fails_again abort all: grid-create case.h5 grid-steps 1
    files_are "case.h5 case.h5.unclosed"
}

@test "each of two runs with one name for their checkpoints gets its own" {
    for file in "$CASE" "$WORK/case.h5"; do
        afresh
        checkpoints create "$file" u 1 v 1 close create "$file" u 2 abort
        first=$(folder)
        checkpoints create "$file" u 7 v 7 close create "$file" u 8 abort
        restarts_from 1 1 "$first"
        restarts_from 7 7
        rm -r case.h5.previous.~1~ "$first/kept"
        run -1 ftshim restore --for-restart --to "$HERE/none" "$first"
        printed "did not restore $HERE/none/case.h5: .* is no longer there"
    done
}

@test "a file in place that a later job has written is not the earlier run's" {
    checkpoints create case.h5 u 1 v 1 abort
    first=$(folder)
    restarts_from 1 1
    checkpoints open case.h5 u 2 v 2 close
    run -1 ftshim restore --for-restart "$first"
    printed "case.h5 has changed since its rescue"
}

@test "names that are not UTF-8, or that look like escapes, lead to their files" {
    for name in $'caf\xe9' 'caf\xe9'; do
        for way in "${WAYS[@]}"; do
            fails "$way" 0: put "$FAST/$name.txt" text sleep 0.2 create "$FAST/$name.h5" steps 2 close create "$FAST/$name.h5" steps 1 flush
            wipe
            ftshim restore --for-restart
            holds "$FAST/$name.h5" 2
            same "$(cat "$FAST/$name.txt")" text
            ftshim check "$name.h5" | grep -a "its report says"
        done
    done
}

@test "a rescued file is also in the folder that it had" {
    for way in "${WAYS[@]}"; do
        fails "$way" 0: shell "mkdir -p $FAST/job/saved" chdir "$FAST/job" create saved/fields.h5 steps 2 flush put saved/fields.txt text
        wipe
        files_are "fields.h5 fields.txt saved/fields.h5 saved/fields.txt"
        holds saved/fields.h5 2
    done
    fails abort 0: shell "mkdir $FAST/saved" create "$FAST/saved/fields.h5" steps 3
    holds saved/fields.h5 3
}

@test "a file that leads to a damaged part is not sound" {
    for how in virtual link; do
        for place in "$FAST" "$WORK"; do
            fails kill 0: chdir "$place" refer top.h5 link whole.h5 refer whole.h5 $how part.h5 part good.h5 1 refer other.h5 $how good.h5 \
                create part.h5 steps 1
            same "$(report '[.files[] | "\(.source | split("/")[-1]):\(.state)"] | sort | join(" ")')" \
                "good.h5:closed other.h5:closed part.h5:damaged top.h5:unverified whole.h5:unverified"
            said "whole.h5.*unverified.*it refers to $place/part.h5, which is damaged"
            run -1 ftshim check whole.h5
            printed dangling
        done
    done
}

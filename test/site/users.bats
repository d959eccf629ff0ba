#!/usr/bin/env bats
# Several users in one work directory.

source "$BATS_TEST_DIRNAME/helpers.bash"

share() {
    needs_users
    rm -rf "${WORK:?}"/* "$WORK"/.ftshim* "${FAST:?}"/*
    chgrp "$TEAM" "$WORK"
    chmod "$1" "$WORK"
    umask "$2"
}

@test "each user is protected, and none can change another's runs or files" {
    for modes in "2770 022" "2770 002" "1777 022"; do
        # shellcheck disable=SC2086  # two words
        share $modes
        launch_as "$ALICE"
        job "${FAILS[@]}"
        rm "$CASE"
        run -0 as "$BOB" ftshim doctor
        printed "the directory is shared: your runs go in $WORK/.ftshim.$BOB$"
        launch_as "$BOB"
        job 0: create "$CASE" steps 5 all: barrier 1: abort 42 all: barrier
        holds case.h5 3
        holds case.h5.rescued 5
        same "$(as "$BOB" find .ftshim -writable) $(as "$ALICE" find ".ftshim.$BOB" -writable)" " "
        run -1 as "$ALICE" ftshim status
        printed "^2 runs: 2 failed"
        run -1 as "$BOB" ftshim report
        printed "as $WORK/case.h5.rescued"
        run -0 as "$BOB" ftshim recover
        run -0 as "$BOB" ftshim prune --older-than 0
        printed "^1 run,"
        same "$(find .ftshim* -name report.json -user "$ALICE" | wc -l)" 1
    done
}

@test "a name that another user has taken is passed over" {
    share 1777 022
    as "$ALICE" mkdir -m 777 .ftshim
    as "$ALICE" ln -s .ftshim ".ftshim.$BOB"
    launch_as "$BOB"
    job "${FAILS[@]}"
    same "$(ls .ftshim) $(dirname "$(folder)")" " $WORK/.ftshim.$BOB-2"
    run -1 as "$BOB" ftshim report
    printed "called MPI_Abort"
}

@test "one user cannot make another's recover write outside that user's run" {
    share 2770 022
    install -d -o "$BOB" -m 700 "$HERE/home" "$FAST/sub"
    launch_as "$BOB"
    FTSHIM_FAST_PATH=$FAST dead_run "$FAST/sub/case.h5"
    bobs=$(folder)

    # A link on the way to the file's name.
    as "$ALICE" ln -s "$HERE/home" sub
    run -1 as "$BOB" ftshim recover
    printed "$WORK/sub is a symbolic link of another user's"
    as "$ALICE" rm sub

    # Bob's run, shown in a directory of Alice's by a link, by a pointer, and as a forged copy.
    install -d -o "$ALICE" -m 777 "$HERE"/{linked,pointed/.ftshim,forged/.ftshim} "$HERE"/{pointed,forged}
    as "$ALICE" ln -s "$WORK/.ftshim" "$HERE/linked/.ftshim"
    echo -n "$HERE/linked/.ftshim/${bobs##*/}" | as "$ALICE" tee "$HERE/pointed/.ftshim/run.elsewhere"
        cp -r "$bobs" "$HERE/forged/.ftshim"
    chown -R "$ALICE" "$HERE/forged"
    run -1 as "$BOB" ftshim recover "$HERE"/{linked,pointed,forged}
    printed "is owned by another user"
    same "$(find "$HERE"/{home,linked,pointed,forged} -mindepth 1 -user "$BOB")" ""

    run -0 as "$BOB" ftshim recover
    holds sub/case.h5 3
}

#!/usr/bin/env bats
# Which files are saved, and under which names.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "a rank that had no file when it was stopped records none during the rescue" {
    cp "$ROOT/build/libexec/ftshim/ftshim-verifier" "$HERE/verifier"
    replace_verifier "touch '$HERE/go'; sleep 0.3; exec '$HERE/verifier' \"\$@\""
    start 0: create "$FAST/early.h5" steps 1 close mark "$HERE/ready" await "$HERE/go" create "$FAST/late.h5" steps 2 idle \
        1: await "$HERE/traced" abort 42
    await "$HERE/ready"
    tamper "$(cat "$HERE/ready")" tgkill,rt_tgsigqueueinfo delay_enter=600ms # the signal for its stack would hold it too
    touch "$HERE/traced"
    finish
    eventually run_is_over
    state_is closed
    same "$(find "$FAST" -name '*.record')" ""
}

then_abort=(all: barrier 1: abort 42 all: barrier)

@test "every superblock, with and without a user block, opens without h5clear" {
    for options in v0 v2,user-block v3,user-block v3,gzip core; do
        rm -rf ./* .ftshim
        job 0: with "$options" create "$CASE" steps 5 "${then_abort[@]}"
        holds case.h5 5
        state_is flushed
    done
}

@test "a closed file is published, and a deleted or moved one is not brought back" {
    mkdir moved
    job 0: create "$CASE" steps 2 close create "$FAST/deleted.h5" close unlink "$FAST/deleted.h5" \
        create "$FAST/moved.h5" close rename "$FAST/moved.h5" moved/it.h5 \
        create "$FAST/shell.h5" close shell "mv '$FAST/shell.h5' moved" \
        create "$FAST/open.h5" unlink "$FAST/open.h5" steps 1 "${then_abort[@]}"
    holds case.h5 2
    state_is closed
    same "$(echo ./*)" "./case.h5 ./moved"
}

@test "a file is followed through chdir, close, reopen, and renames of it and of its folder" {
    mkdir "$FAST/a"
    FTSHIM_FAST_PATH=$FAST/ job 0: chdir "$FAST/a" create one.h5 steps 2 close rename one.h5 two.h5 open two.h5 steps 1 \
        chdir / rename "$FAST/a" "$FAST/b" rename "$FAST/b/two.h5" "$FAST/b/three.h5" steps 1 "${then_abort[@]}"
    holds b/three.h5 4
}

@test "an open file is found after a shell has moved it" {
    job 0: create "$CASE" steps 2 shell "mv '$CASE' '$FAST/new.h5'" steps 1 "${then_abort[@]}"
    holds new.h5 3
}

@test "a file that was opened before MPI_Init, or is held open only by its datasets, is flushed" {
    RANKS=1 job create "$FAST/early.h5" steps 2 0: steps 1 close-only-file abort 42
    holds early.h5 3
}

@test "paths with spaces, quotes, links and any bytes" {
    odd=$'it\'s "é" $(x)\n\xff'
    mkdir "$FAST/$odd" "$HERE/$odd"
    ln -s "$FAST/$odd" "$HERE/link"
    cd "$HERE/$odd"
    job 0: create "$HERE/link/$odd.h5" steps 5 "${then_abort[@]}"
    holds "$odd.h5" 5
    said '\\x0a\\xff'
    jq -e '.files[0].state == "flushed"' .ftshim/*/report.json
}

@test "every rank's file is saved, also when they share a name" {
    mkdir "$FAST"/{0,1,2}
    RANKS=3 job all: with salt create "$FAST/%d/case.h5" steps 1 1: steps 1 2: steps 2 "${then_abort[@]}"
    holds case.h5 1
    holds case.rank1.h5 2
    holds case.rank2.h5 3
    same "$(report '.files[] | select(.rank == 2) | .destination')" "$WORK/case.rank2.h5"
}

@test "a file that has the name is kept, unless it is empty or the same" {
    echo precious >case.h5
    job 0: with v0 create "$CASE" steps 5 close "${then_abort[@]}"
    same "$(cat case.h5.~1~) $(report '.files[0].displaced')" "precious $WORK/case.h5.~1~"
    job 0: with v0 open "$CASE" close "${then_abort[@]}"
    holds case.h5 5
    same "$(echo ./*)" "./case.h5 ./case.h5.~1~"
}

@test "FTSHIM_EXCLUDE leaves files alone, and FTSHIM_INCLUDE adds others" {
    mkdir "$FAST/logs"
    FTSHIM_FAST_PATH=$FAST FTSHIM_EXCLUDE='*.tmp, scratch*' FTSHIM_INCLUDE='logs/*.log,*.h5' \
        job 0: create "$FAST/a.tmp" create "$CASE" steps 5 shell "echo hello >'$FAST/logs/run.log'" "${then_abort[@]}"
    holds case.h5 5
    same "$(cat logs/run.log)" hello
    state_is "unverified flushed"
    ftshim recover
}

@test "a file in the work directory is flushed in place" {
    job 0: create case.h5 steps 5 "${then_abort[@]}"
    holds case.h5 5
    same "$(report '.files[0] | "\(.state) \(.destination) \(.xxh128)"')" "flushed $WORK/case.h5 null"
    job 0: open case.h5 steps 2 all: barrier 1: segv all: barrier
    holds case.h5 7
}



@test "the parts of a family file keep their names, and are not called sound" {
    job 0: with v0,family create "$FAST/part%d.h5" steps 5 close "${then_abort[@]}"
    cmp part1.h5 "$FAST/part1.h5"
    same "$(report '[.files[].state] | unique | join(" ")')" unverified
}

@test "more open files than the soft limit leaves room to journal" {
    ulimit -S -n 256
    job 0: width 10 many "$FAST" 180 "${then_abort[@]}"
    same "$STATUS $(report '[.files[] | select(.state == "flushed")] | length')" "42 180"
    holds file179.h5 1
}

@test "more open files than the hard limit leaves room to keep journals open for" {
    ulimit -n 256
    job 0: width 10 many "$FAST" 180 "${then_abort[@]}"
    same "$STATUS $(report '[.files[] | select(.state == "flushed" and .verified)] | length')" "42 180"
    holds file179.h5 1
}

@test "many files are saved side by side, and a broken one among them spoils no other" {
    job all: width 10 0: create "$CASE" steps 2 close shell "dd if=/dev/zero of='$CASE' bs=1 seek=48 count=900 conv=notrunc" \
        all: shell "mkdir -p '$FAST/a' '$FAST/b'" 0: many "$FAST/a" 12 1: many "$FAST/b" 12 "${then_abort[@]}"
    same "$(report '[.files[].state] | group_by(.) | map("\(length) \(.[0])") | join(", ")')" "1 damaged, 24 flushed"
    for number in {0..11}; do
        holds "file$number.h5" 1
        holds "file$number.rank1.h5" 1
    done
    report '.files[] | "\(.xxh128)  \(.destination)"' | xxh128sum --check --quiet
}

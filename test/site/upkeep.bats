#!/usr/bin/env bats
# recover --local, prune and status --summary.

source "$BATS_TEST_DIRNAME/helpers.bash"

@test "recover --local finds this user's dead runs, wherever they were, and leaves a live one" {
    needs_users
    user=$((61000 + RANDOM % 4000))
    install -d -o $user "$HERE"/{one,two,three}
    launch_as $user
    for name in one two; do
        WORK=$HERE/$name; cd "$WORK"
        dead_run "$FAST/$name.h5"
    done
    WORK=$HERE/three; cd "$WORK"
    start 0: create "$CASE" mark ready all: await go
    await ready
    cd /
    run -0 as "$BOB" ftshim recover --local
    same "$output" ""
    mv "$HERE/two" "$HERE/unmounted"
    run -0 as $user env -u TMPDIR SLURM_JOB_ID=1 "$TREE/bin/ftshim" recover --local
    [[ $output != *two* ]] # a later job's output is no place for it
    run -1 as $user env -u TMPDIR "$TREE/bin/ftshim" recover --local
    printed "cannot reach $HERE/two/"
    holds "$HERE/one/one.h5" 3
    mv "$HERE/unmounted" "$HERE/two"
    touch "$WORK/go"
    finish
    run -0 as $user env -u TMPDIR "$TREE/bin/ftshim" recover --local
    holds "$HERE/two/two.h5" 3
    same "$STATUS $(report .outcome) $(find /var/tmp /tmp /dev/shm -maxdepth 1 -user $user)" "0 completed "
}

age() { jq '.started = "2020-01-01T00:00:00Z" | if .ended then .ended = .started else . end' "$(folder)/report.json" >"$HERE/aged"; cp "$HERE/aged" "$(folder)/report.json"; }

@test "prune removes only old runs that have ended, and no rescued file" {
    job "${FAILS[@]}"
    eventually run_is_over
    age
    old=$(folder)
    ln -s "$WORK" "$old/link"
    dead_run "$FAST/dead.h5"
    age
    job
    start 0: mark ready all: idle
    await ready
    age
    run -0 ftshim prune --dry-run
    printed "^would remove $old$"
    [ -e "$old/report.json" ]
    run -0 ftshim prune --older-than ' 7 D' "$WORK/"
    printed "^removed $old$"
    printed "kept .*recover. could still improve it"
    printed "kept .*it is still alive"
    same "$(find .ftshim -name report.json | wc -l)" 3
    holds case.h5 3
    run -2 ftshim prune --older-than soon
    printed "not a time"
}

@test "status --summary counts runs by cause, and files by what became of them" {
    mkdir a b
    for name in a b; do
        FTSHIM_WORK_DIR=$name job "${FAILS[@]}"
        FTSHIM_WORK_DIR=$name job 0: with stdio create "$FAST/$name.h5" steps 1 flush segv
    done
    FTSHIM_WORK_DIR=a job
    run -1 ftshim status --summary a b
    printed "^Runs: 5$"
    printed "^ +2  signal \(SIGSEGV\)$"
    printed "^ +2  unverified: it was open through an HDF5 driver"
    same "$(ftshim status --summary --json a b | jq -c '.[] | select(.what == "flushed") | [.section, .count, .bytes]')" \
        "[\"saved\",2,$((2 * $(stat -c %s a/case.h5)))]"
}

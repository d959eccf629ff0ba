#!/usr/bin/env bats
# ftshim report and ftshim status.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "report gives the cause, the failing line, the files and what to do" {
    job 0: create "$CASE" steps 5 all: barrier 1: segv 0: recv 1
    line=$(grep -n '\*nowhere = 1' "$ROOT/test/actor/process.c" | cut -d: -f1)
    for name in "" "$WORK" "$(report .run)" "$(folder)"; do
        run -1 ftshim report ${name:+"$name"}
        printed "failed: rank 1 on .* died of SIGSEGV\.$"
        printed "#0 +segv at process.c:$line$"
        printed "saved $CASE as $WORK/case.h5"
        printed "What to do next"
    done
}

@test "stripped code is shown by module and offset" {
    strip -o "$HERE/stripped" "$BUILT/actor.mpich"
    ACTOR=$HERE/stripped job 1: segv all: barrier
    run -1 ftshim report
    printed "#0 +stripped\+0x[0-9a-f]+$"
}

@test "out of memory is said on the kernel's evidence" {
    little_memory 300M
    job 0: create "$CASE" steps 3 flush all: barrier 1: hoard 0: idle
    eventually run_is_over
    holds case.h5 3
    run -1 ftshim report
    printed "out of memory"
}

@test "status has a line for each run, and a broken report hides none" {
    odd=$HERE/$'red\033[31m'
    ln -s "$BUILT/actor.mpich" "$odd"
    ACTOR=$odd job
    run -0 ftshim status
    job 1: abort 42 all: barrier
    mkdir .ftshim/0-broken
    echo '{"format": 1,' >.ftshim/0-broken/report.json
    start 0: mark ready all: await go
    await ready
    run -1 --separate-stderr ftshim status
    # shellcheck disable=SC2154  # run sets it
    grep "0-broken/report.json is corrupt" <<<"$stderr"
    printed '^4 runs: 1 running, 1 completed, 1 failed, 1 unreadable$'
    printed 'red\\x1b\[31m'
    same "$(grep -c $'\033' <<<"$output") $(head -5 <<<"$output" | awk '{print index($0, $2)}' | sort -u | wc -l)" "0 1"
    same "$(ftshim status --json 2>/dev/null | jq -c '[.[].outcome]')" '["unreadable","completed","failed","running"]'
}

@test "status has colour only on a terminal, and not with NO_COLOR" {
    job
    TERM=xterm NO_COLOR='' script -qec "ftshim status" /dev/null </dev/null | grep -q $'\033\\[32mcompleted'
    run -0 env TERM=xterm NO_COLOR=1 script -qec "ftshim status" /dev/null </dev/null
    [[ $output == *completed* && $output != *$'\033'* ]]
}

@test "from another host, a run is lost after a missed heartbeat" {
    start 0: create "$CASE" mark ready all: idle
    await ready
    kill_everything
    host=$(echo "$(folder)"/hosts/*.json)
    jq '.host = "elsewhere"' "$host" >"$HERE/host"; mv "$HERE/host" "$host"
    run -0 ftshim status
    printed " running "
    touch -d '20 seconds ago' "$host"
    run -1 ftshim status
    printed " lost "
}

@test "the manual and the completion cover every setting, flag and command" {
    variables=$(grep -oP '^SETTING\(\w+, "\K\w+' "$ROOT/common/settings.def")
    for variable in $variables; do
        grep -q "^\.B FTSHIM_$variable$" "$ROOT/docs/libftshim.7" || fail "libftshim(7) lacks FTSHIM_$variable"
    done
    commands=$(ftshim --help | grep -oP '^  \K\w+')
    manual=$(sed 's/\\-/-/g' "$ROOT/docs/ftshim.1")
    for command in $commands; do
        for word in "$command" $(ftshim "$command" --help | grep -oP '^  \K--[a-z-]+'); do
            grep -q -- "$word" <<<"$manual" || fail "ftshim(1) lacks $word"
        done
    done
    # shellcheck source=share/completion.bash
    source "$ROOT/share/completion.bash"
    COMP_WORDS=(ftshim "") COMP_CWORD=1
    _ftshim
    same "${COMPREPLY[*]}" "$(xargs <<<"$commands")"
    COMP_WORDS=(ftshim run --sy) COMP_CWORD=2
    _ftshim
    same "${COMPREPLY[*]}" --sync-interval
}

#!/usr/bin/env bats
# Putting rescued files back.

source "$BATS_TEST_DIRNAME/helpers.bash"

@test "restore puts files and companions back, or into another folder" {
    for way in "${WAYS[@]}"; do
        fails "$way" 0: shell "mkdir -p $FAST/job/parts" create "$FAST/job/case.h5" steps 3 flush put "$FAST/job/case.xml" state \
            part "$FAST/job/parts/p.h5" 4
        ftshim restore
        wipe
        ftshim restore "$(basename "$(folder)")"
        ftshim restore --to "$HERE/$way/" "$WORK"
        for root in "$FAST" "$HERE/$way"; do
            holds "$root/job/case.h5" 3
            reads "$root/job/parts/p.h5" 4444
            same "$(cat "$root/job/case.xml")" state
        done
    done
}

@test "it overwrites nothing that differs, and restores no copy that has changed" {
    fails abort 0: create "$CASE" steps 3 put "$FAST/case.xml" state
    echo mine >"$CASE"
    rm "$FAST/case.xml"
    echo edited >case.xml
    run -1 ftshim restore
    printed "did not restore $CASE: it is there, and differs"
    printed "case.xml has changed since its rescue"
    same "$(cat "$FAST"/*)" mine
    run -2 ftshim restore nowhere
    run -2 ftshim restore --to ''
}

@test "it waits for recover" {
    start 0: create "$CASE" steps 3 flush mark ready all: idle
    await ready
    kill_everything
    run -1 ftshim restore
    printed "run .ftshim recover. first"
}

@test "the report's last line, pasted, gives the program its whole checkpoint" {
    WORK=$HERE/$'it\'s a $dir\e[1m'
    mkdir "$WORK"
    cd "$WORK"
    for file in "$CASE" "$WORK/case.h5"; do
        fails abort 0: create "$file" steps 4 close create "$file" steps 1
        run -1 ftshim report
        (cd / || exit; eval "${lines[-1]}")
        holds "$file" 4
        holds "$file.~1~" 1
    done
}

# Each attempt opens its checkpoint on the fast path, which has been wiped, and writes it anew.
@test "run --restore carries a checkpoint through three kills" {
    cat >attempt <<END
#!/bin/bash
rm -rf "$FAST"/case*
script=(create "$CASE" steps 2 close)
[ \$FTSHIM_ATTEMPT = 1 ] || script=(open "$CASE" steps 2 close)
[ \$FTSHIM_ATTEMPT != 2 ] || script=()
[ \$FTSHIM_ATTEMPT != 3 ] || script+=(create "$CASE" steps 1 flush)
[ \$FTSHIM_ATTEMPT = 4 ] || script+=(raise 9 0: idle)
exec mpiexec.mpich -n 2 "$BUILT/actor.mpich" 1: "\${script[@]}"
END
    command_job ftshim run --restarts 3 --restore -- bash attempt
    same "$STATUS" 0
    holds "$CASE" 6
    run -2 ftshim run --restore -- true
    run -2 ftshim run --restore-from "$HERE" -- true
    printed "FTSHIM_RESTORE_FROM=$HERE is not a run's folder"
}

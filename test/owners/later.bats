#!/usr/bin/env bats
# What has happened to a dead job's files by the time of `ftshim recover`.

source "$BATS_TEST_DIRNAME/../helpers.bash"

afresh() { rm -rf "${WORK:?}"/* "$WORK/.ftshim" "${FAST:?}"/* "$FAST"/.ftshim-*; }
bare() { PRELOAD='' RANKS=1 program "$BUILT/checkpointer" "$@"; }

@test "an open file that something else has changed is not called sound" {
    for file in "$CASE" "$WORK/case.h5"; do
        for change in write "old copy"; do
            afresh
            bare create "$HERE/other.h5" u 8 v 9 close
            touch -d yesterday "$HERE/other.h5"
            checkpoints_until_killed create "$file" u 1 v 1 flush u 2
            if [ "$change" = write ]; then bare open "$file" u 8 v 9 close; else cp -p "$HERE/other.h5" "$file"; fi
            run -1 ftshim recover
            printed "unverified.*something else has changed it"
            checkpoint_is "$file" 8 9
            checkpoint_is case.h5 8 9
        done
    done
}

@test "an older run does not take a newer result's name" {
    mkdir "$FAST/first"
    checkpoints_until_killed create "$FAST/first/case.h5" u 1 v 1 flush u 2
    checkpoints create "$CASE" u 5 v 5 close
    cp "$CASE" .
    ftshim recover
    checkpoint_is case.h5 5 5
    checkpoint_is case.h5.rescued 1 1
}

@test "of two killed runs, the later has the name, whichever is recovered first" {
    mkdir "$FAST"/{1,2}
    for order in "1 2" "2 1"; do
        rm -rf ./* .ftshim
        for n in 1 2; do SLURM_JOB_ID=$n checkpoints_until_killed create "$FAST/$n/case.h5" u "$n" v "$n" flush u 9; done
        for n in $order; do
            SLURM_JOB_ID=$n ftshim recover --local
            [ "$n" != "${order% *}" ] || same "$(find .ftshim -name hosts | wc -l)" 1 # the other job's run is left alone
        done
        checkpoint_is case.h5 2 2
    done
}

@test "an older run's file is no newer result for having just been rolled back" {
    checkpoints_until_killed create case.h5 u 1 v 1 flush u 9
    checkpoints_until_killed create "$CASE" u 2 v 2 flush u 9
    ftshim recover
    checkpoint_is case.h5 2 2
    checkpoint_is case.h5.~1~ 1 1
}

@test "a script's copy of the torn file is no newer result" {
    checkpoints_until_killed create "$CASE" u 1 v 1 flush u 2
    head -c 200000 "$CASE" >case.h5
    ftshim recover
    checkpoint_is case.h5 1 1
}

@test "a recover that cannot see the fast path leaves the work for one that can" {
    checkpoints_until_killed create "$CASE" u 1 v 1 flush u 2
    mv "$FAST" "$HERE/hidden"
    run -1 ftshim recover
    run -0 ftshim prune --older-than 0
    printed "kept .* could still improve it"
    mv "$HERE/hidden" "$FAST"
    ftshim recover
    checkpoint_is case.h5 1 1
    run_is_over
}

@test "so does one on another host, though the manifest is too old to list the file" {
    unshare --uts true 2>/dev/null || skip "it needs root, for a host name of its own"
    checkpoints_until_killed create "$CASE" u 1 v 1 flush u 2
    manifest=$(echo "$(folder)"/hosts/*.json)
    jq 'del(.protected)' "$manifest" >"$HERE/manifest"
    cp "$HERE/manifest" "$manifest"
    touch -d -1hour "$manifest"
    unshare --uts sh -c 'hostname login && ftshim recover'
    ftshim recover
    checkpoint_is case.h5 1 1
    state_is rolled-back
}

@test "a run whose host has nothing to show is pruned in the end" {
    checkpoints_until_killed create "$CASE" u 1 v 1 flush
    rm -r "$FAST"
    run -1 ftshim recover
    touch -d '31 days ago' "$(folder)"/hosts/*.json
    ftshim prune --older-than 0
    same "$(folder)" ''
}

@test "the version before is saved after the torn file has been removed or replaced" {
    for file in "$CASE" "$WORK/case.h5"; do
        for deed in removed replaced; do
            afresh
            checkpoints_until_killed create "$file" u 1 v 1 close create "$file" u 2
            mv "$file" "$HERE/torn"
            [ $deed = removed ] || bare create "$file" u 7 v 7 close
            run -1 ftshim recover
            printed "restart from $WORK/case.h5.previous"
            checkpoint_is case.h5.previous 1 1
            [ $deed = removed ] || checkpoint_is "$file" 7 7
        done
    done
}

@test "a program that empties TMPDIR still has its file saved, or is told that it was not" {
    # shellcheck disable=SC2016  # for the job's shell
    script=(0: create case.h5 steps 2 flush steps 1 shell 'find "$TMPDIR" -mindepth 1 -delete' steps 1)
    job "${script[@]}" abort 42
    eventually run_is_over
    state_is flushed
    holds case.h5 4
    afresh
    job "${script[@]}" raise 9
    eventually run_is_over
    report '.files[0].state' | grep -xE 'unverified|damaged'
    said "case.h5 in place .*its journal (is missing|was deleted)"
    run -1 ftshim recover
}

@test "even if another rank has tried to create the file, and given up" {
    checkpoints_until_killed create case.h5 u 1 v 1 flush u 2
    printf '%s\0' "P$WORK/case.h5" "D$WORK/case.h5" >>"$(grep -lF "$(folder)" /var/tmp/.ftshim-*.run)"
    find "$FAST" -mindepth 1 -delete
    run -1 ftshim recover
    printed "case.h5 in place .*its journal is missing"
}

@test "and the same when the job is killed whole" {
    checkpoints_until_killed create case.h5 u 1 v 1 flush u 2
    find "$FAST" -mindepth 1 -delete
    run -1 ftshim recover
    printed "left $WORK/case.h5 in place \(unverified.*its journal is missing"
}

@test "a renamed file is found even if its record cannot take the new name" {
    start 0: create "$CASE" steps 2 close mark "$HERE/ready" await "$HERE/go" rename "$CASE" "$FAST/moved.h5" abort 42 1: idle
    await "$HERE/ready"
    tamper "$(cat "$HERE/ready")" pwrite64 error=EIO
    touch "$HERE/go"
    finish
    holds moved.h5 2
    same "$(report '.files[] | "\(.source) \(.state)"')" "$FAST/moved.h5 unverified"
}

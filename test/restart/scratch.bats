#!/usr/bin/env bats
# Jobs that start in scratch, scripts that copy from it, and the order in which it is emptied.

source "$BATS_TEST_DIRNAME/helpers.bash"

in_scratch() {
    # shellcheck disable=SC2016  # for the inner shell
    LAUNCHER=(sh -c 'cd "$TMPDIR" && exec mpiexec.mpich "$@"' sh)
}

@test "a job that starts in scratch has its files saved where it was submitted" {
    in_scratch
    set -- SLURM_SUBMIT_DIR PBS_O_WORKDIR LS_SUBCWD SGE_O_WORKDIR
    for way in "${WAYS[@]}" abort; do
        export "$1=$WORK/"
        fails "$way" 0: create case.h5 steps 3 flush
        unset "$1"
        shift
        run -1 ftshim report "$FAST"
        printed "saved $CASE as $WORK/case.h5"
        cp -a "$FAST/." .
        same "$(ftshim status --json | jq length)" 1
        wipe
        holds case.h5 3
    done
}

@test "it is recovered from where it started" {
    in_scratch
    SLURM_SUBMIT_DIR=$WORK start 0: create case.h5 steps 3 flush steps 1 mark "$HERE/ready" all: idle
    await "$HERE/ready"
    kill_everything
    ftshim recover "$FAST"
    holds case.h5 3
}

@test "with nowhere better, it says that the files are still on the fast path" {
    in_scratch
    SLURM_SUBMIT_DIR=$FAST job 0: create case.h5 steps 3 abort 42 1: idle
    said "still on the fast path"
    run -1 ftshim report "$FAST"
    HOME=$HERE eval "$(grep ' cp ' <<<"$output")"
    holds "$HERE"/ftshim-*/case.h5 3
    LAUNCHER=()
    SLURM_SUBMIT_DIR=$HERE job 0: create "$CASE" steps 3 abort 42 1: idle
    holds case.h5 3
    run ! grep "still on" "$OUT"
}

@test "the source is sound by the time that the launcher returns" {
    for ending in "0: raise 9 1: idle" "1: raise 9 0: barrier" "0: crash-in-hdf5 1: idle" "1: abort 42 0: barrier"; do
        wipe
        # shellcheck disable=SC2086  # several words
        HURRY=1 job 0: with v3 width 200000 create "$CASE" steps 3 flush steps 2 all: barrier $ending
        cmp "$CASE" case.h5
        holds "$CASE" "$(reports '.files[0].state' flushed && echo 5 || echo 3)"
        await_guardians
        run_is_over
    done
}

@test "and where only the opening had changed it" {
    HURRY=1 job 0: with v3 create "$CASE" steps 3 close open "$CASE" raise 9 1: idle
    cmp "$CASE" case.h5
    holds "$CASE" 3
}

@test "recover makes it sound too, and what that takes out can be had back" {
    start 0: width 200000 create "$CASE" steps 3 flush steps 2 mark ready all: idle
    await ready
    cp "$CASE" found
    kill_everything
    ftshim recover
    holds "$CASE" 3
    ftshim snapshot --undone --output "$HERE/undone"
    cmp -i 48 found "$HERE/undone/case.h5.undone"
}

@test "so is a parallel file's" {
    for way in "${WAYS[@]}"; do
        ACTOR=$BUILT/grid.mpich fails "$way" all: grid-create "$CASE" grid-steps 3 grid-flush grid-steps 2
        cmp "$CASE" case.h5
    done
}

@test "the open file is saved first, and then the newest" {
    for way in "${WAYS[@]}"; do
        fails "$way" 0: create "$FAST/z-open.h5" steps 1 flush sleep 0.02 part "$FAST/a.h5" 1 sleep 0.02 part "$FAST/c.h5" 1 \
            sleep 0.02 part "$FAST/b.h5" 1
        same "$(report '[.files[].destination | split("/")[-1]] | join(" ")')" "z-open.h5 b.h5 c.h5 a.h5"
    done
}

@test "a rescue that is cut short has the open file" {
    start 0: create "$FAST/z-open.h5" steps 2 flush part "$FAST/a.h5" 1 part "$FAST/b.h5" 1 mark "$HERE/ready" all: idle
    await "$HERE/ready"
    kill_everything
    run ! strace -o /dev/null -e inject=link,linkat:signal=KILL:when=2 ftshim recover
    wipe
    holds z-open.h5 2
    [ ! -e a.h5 ]
}

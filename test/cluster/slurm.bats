#!/usr/bin/env bats
# Jobs under Slurm, with the batch script and the epilog that the manual gives.

source "$BATS_TEST_DIRNAME/../helpers.bash"
source "$BATS_TEST_DIRNAME/slurm.bash"

setup_file() {
    unshare --net true 2>/dev/null || skip "it needs root, for Slurm's daemons"
    # shellcheck disable=SC2119  # with the epilog
    start_slurm
}

teardown_file() {
    [ -z "${SLURM_CONF:-}" ] || stop_slurm
}

teardown() {
    [ -z "${ID:-}" ] || slurm scancel --signal=KILL "$ID" 2>/dev/null || true
    eventually queue_is_empty
    common_teardown
}

SCRIPT=(0: create '%CASE%' steps 3 flush steps 2 all: barrier 1: mark worker all: idle)

submit() {
    ID=$(slurm sbatch --parsable --output="$OUT" "$@" "$BUILT/actor.mpich" "${SCRIPT[@]/\%CASE\%/$CASE}")
    await worker
}

under_srun() { submit "$ROOT/share/examples/job.sbatch"; }

under_mpiexec() {
    printf '#!/bin/sh\nexec ftshim run -- mpiexec.mpich -n 2 "$@"\n' >"$HERE/job"
    submit --ntasks=2 "$HERE/job"
}

ends_with() {
    PATIENCE=${PATIENCE:-30} eventually queue_is_empty
    "$BUILT/inspect" case.h5 | grep -xE "$2"
    report .cause.kind | grep -xE "$1"
}

@test "scancel, under srun" {
    under_srun
    slurm scancel "$ID"
    ends_with terminated 5
    same "$(report .cause.batch)" cancelled
    said "ftshim: .*Slurm says that the job was cancelled"
    said "ftshim: saved"
}

@test "a worker's SIGKILL, under srun" {
    under_srun
    kill -KILL "$(cat worker)"
    ends_with killed 5
    cause_is killed 1
}

@test "scancel, under mpiexec" {
    under_mpiexec
    slurm scancel "$ID"
    ends_with 'terminated|killed' '3|5'
}

@test "a worker's SIGKILL, under mpiexec" {
    under_mpiexec
    kill -KILL "$(cat worker)"
    ends_with killed '3|5'
    said "ftshim: saved"
}

@test "a task that srun starts with no PMI is known as a rank" {
    run slurm timeout 30 srun --mpi=none -n 2 ftshim run -- true 3>&-
    same "$status $output" "0 "
    run slurm timeout 30 srun --mpi=none -n 1 ftshim run -- env -u LD_PRELOAD mpiexec.mpich -launcher fork -n 1 true 3>&-
    printed "no protected run was found"
}

@test "a job that changed directory, and that Slurm kills outright, is recovered by the epilog" {
    mkdir "$HERE/elsewhere"
    sed "s|^srun|cd '$WORK' \&\& srun|" "$ROOT/share/examples/job.sbatch" >"$HERE/job"
    submit --chdir="$HERE/elsewhere" "$HERE/job"
    eventually lists_file
    kill -KILL "$(guardian)"
    slurm scancel --signal=KILL "$ID"
    ends_with killed '3|5'
}

@test "a healthy job under srun, with the bare preload, is recorded as completed" {
    slurm timeout 30 srun --mpi=pmi2 -n 2 env LD_PRELOAD="$SHIM" "$BUILT/actor.mpich" 0: create "$CASE" steps 3 3>&-
    same "$(report .outcome) $(ls -A "$(folder)") $(ls -A "$FAST")" "completed report.json case.h5"
}

@test "the preload and the settings get past srun --export" {
    for option in --export=NONE --export=TMPDIR; do
        rm -rf .ftshim case.h5
        run slurm timeout 30 ftshim run --commits program -- srun --mpi=pmi2 --kill-on-bad-exit "$option" -n 2 \
            "$BUILT/actor.mpich" 0: create "$CASE" steps 3 flush steps 2 all: barrier 1: abort 42 all: idle 3>&-
        cause_is abort 1
        holds case.h5 3
    done
}

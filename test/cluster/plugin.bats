#!/usr/bin/env bats
# An unchanged `srun ./legacy`, with only the plug-in configured. Each job has a /tmp of its own, which
# Slurm removes as the job ends.

source "$BATS_TEST_DIRNAME/../helpers.bash"
source "$BATS_TEST_DIRNAME/slurm.bash"

USER_ID=$(id -u nobody)

setup_file() {
    unshare --net true 2>/dev/null || skip "it needs root, for Slurm's daemons"
    SITE=$(mktemp -d /var/tmp/ftshim-slurm-XXXXXX)
    export SITE BATS_FILE_TMPDIR=$SITE
    cp -r "$ROOT"/build/{bin,lib,libexec} "$BUILT/actor.mpich" "$SITE"
    mkdir "$SITE"/{private,spool}
    chmod -R a+rX "$SITE"
    echo "optional $SITE/libexec/ftshim/spank.so default=on timeout=5 mistake" >"$SITE/plugstack.conf"
    printf 'AutoBasePath=true\nBasePath=%s\n' "$SITE/private" >"$SITE/job_container.conf"
    start_slurm KillOnBadExit=1 JobContainerType=job_container/tmpfs PrologFlags=Contain
}

teardown_file() {
    [ -z "${SLURM_CONF:-}" ] || stop_slurm
    [ -z "${SITE:-}" ] || rm -rf "$SITE"
}

setup() {
    BATS_TEST_TMPDIR=$(mktemp -d "$SITE/test-XXXXXX")
    common_setup
    unset TMPDIR
    chown -R "$USER_ID" "$HERE"
    AS_USER=(setpriv --reuid="$USER_ID" --regid=nogroup --clear-groups)
}

teardown() {
    [ -z "${ID:-}" ] || slurm scancel --signal=KILL "$ID" 2>/dev/null || true
    eventually queue_is_empty
    common_teardown
    eventually node_is_idle
}

# submit VERB...: what the ranks do once the file is written.
submit() {
    printf '#!/bin/sh\nsrun "$@"\n' >"$HERE/job"
    ID=$(slurm "${AS_USER[@]}" sbatch --parsable --ntasks=2 --time=1 --output="$OUT" "$HERE/job" "$SITE/actor.mpich" \
        0: width 3000000 create /tmp/case.h5 steps 3 flush steps 2 all: barrier 1: mark worker "$@")
    await worker
}

ends_with() {
    PATIENCE=${PATIENCE:-30} eventually queue_is_empty
    report .cause.kind | grep -xE "$1"
    holds case.h5 "$2"
    same "$(stat -c %u case.h5)" "$USER_ID"
    said "ftshim: .*saved /tmp/case.h5"
}

@test "a crash" {
    submit segv all: idle
    ends_with signal 5
}

@test "scancel" {
    submit all: idle
    slurm scancel "$ID"
    ends_with terminated 5
    same "$(report .cause.batch)" cancelled
}

@test "the time limit" {
    submit all: idle
    slurm scontrol update "JobId=$ID" EndTime=now+1
    PATIENCE=70 ends_with terminated 5
    same "$(report .cause.batch)" time-limit
    said "Slurm says that the job reached its time limit"
}

@test "a SIGKILL of the whole step, with its guardian" {
    submit all: idle
    eventually lists_file
    kill -STOP "$(guardian)"
    kill -KILL "$(guardian)" # this Slurm follows only a step's descendants
    slurm scancel --signal=KILL "$ID.0"
    ends_with killed 3
}

@test "a rescue that is stuck costs the site's deadline, and does not drain the node" {
    submit all: idle
    eventually lists_file
    stuck=$(guardian)
    kill -STOP "$stuck"
    slurm scancel --signal=KILL "$ID.0"
    PATIENCE=30 eventually queue_is_empty
    eventually test ! -e "/proc/$stuck/exe"
    said "the rescue did not finish within the site's limit"
}

@test "--ftshim=off leaves a step alone, also within a protected job" {
    # shellcheck disable=SC2016  # for the job's shell
    printf '#!/bin/sh\nsrun -n 1 printenv LD_PRELOAD\nsrun -n 1 --ftshim=off sh -c "echo [\\$LD_PRELOAD]"\nsrun "$@"\n' >"$HERE/job"
    slurm timeout 30 "${AS_USER[@]}" sbatch --wait --ntasks=2 --output="$OUT" "$HERE/job" "$SITE/actor.mpich" all: barrier
    same "$(grep -v 'mistake is ignored' "$OUT" | xargs) $(report .outcome)" "$SITE/lib/libftshim.so [] completed"
}

@test "off by default, --ftshim turns it on" {
    echo "optional $SITE/libexec/ftshim/spank.so" >"$SITE/plugstack.conf"
    run -1 slurm timeout 30 srun -n 1 printenv LD_PRELOAD 3>&-
    same "$(slurm timeout 30 srun --ftshim -n 1 printenv LD_PRELOAD 3>&-)" "$SITE/lib/libftshim.so"
}

# What the scenarios share. Each runs in an empty work directory, with $FAST as its TMPDIR.
# shellcheck disable=SC2034  # the variables are for the scenarios

bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd -P)
BUILT=$ROOT/build/test
SHIM=$ROOT/build/lib/libftshim.so
PATH=$ROOT/build/bin:$PATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_odls_base_sigkill_timeout=0 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

common_setup() {
    unset "${!FTSHIM_@}"
    ulimit -c 0
    HERE=$(realpath "$BATS_TEST_TMPDIR")
    FAST=$HERE/fast WORK=$HERE/work OUT=$HERE/out
    CASE=$FAST/case.h5
    MPI=mpich RANKS=2 LIMIT=40 PRELOAD=$SHIM JOB=
    JOB_MARK='' HURRY=
    LAUNCHER=() ACTOR='' GROUP=
    MOUNTS=()
    mkdir "$FAST" "$WORK"
    export TMPDIR=$FAST
    cd "$WORK" || return
}

common_teardown() {
    grep -lsZF "$HERE/" /var/tmp/.ftshim-*.run | xargs -0 rm -f || true
    local pid mount
    if [ -n "$JOB" ]; then
        for pid in $(job_pids); do kill -KILL "$pid" 2>/dev/null || true; done
        kill "$JOB" 2>/dev/null || true
        wait "$JOB" || true
    fi
    PATIENCE=2 eventually guardians_have_ended 2>/dev/null || true
    cd /
    for mount in "${MOUNTS[@]}"; do umount -l "$mount"; done
    [ ! -d "$GROUP" ] || eventually rmdir "$GROUP"
    [ -n "${BATS_TEST_COMPLETED:-}" ] || cat "$OUT" 2>/dev/null || true
    return 0
}

setup() { common_setup; }
teardown() { common_teardown; }

# Starts a command in the background, with its output in $OUT.
start_command() {
    JOB_MARK=$HERE/$EPOCHREALTIME
    JOB_MARK=$JOB_MARK timeout -k 5 "$LIMIT" "$@" </dev/null >"$OUT" 2>&1 3>&- &
    JOB=$!
}

# Starts a program under the preload.
start_program() {
    [ "${#LAUNCHER[@]}" -gt 0 ] || local LAUNCHER=("mpiexec.$MPI")
    start_command env LD_PRELOAD="$PRELOAD" "${LAUNCHER[@]}" -n "$RANKS" "$@"
}

start() { start_program "${ACTOR:-$BUILT/actor.$MPI}" "$@"; }

# Waits for the job and sets $STATUS. It fails if the job had to be timed out. Guardians tidy up after the
# launcher has returned, so it waits for them too. With HURRY=1 it does not, like a user's job script.
finish() {
    STATUS=0
    wait "$JOB" || STATUS=$?
    JOB=
    [ "$STATUS" != 124 ] || fail "the job hung" || return
    [ -n "$HURRY" ] || await_guardians
}

# They may first wait for a lost host.
await_guardians() { PATIENCE=60 eventually guardians_have_ended; }

# Those of the last job have its mark in their environment.
guardians_have_ended() {
    local name
    while read -r name; do
        ! grep -qszxF "JOB_MARK=$JOB_MARK" "${name%/comm}/environ" || return
    done < <(grep -lsx ftshim-guardian /proc/[0-9]*/comm)
}

job() { start "$@"; finish; }
program() { start_program "$@"; finish; }
command_job() { start_command "$@"; finish; }

fail() {
    echo "$*" >&2
    return 1
}

# Waits until a command succeeds.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-20} * ${SLOWNESS:-1}))
    until "$@" 2>/dev/null; do
        [ "$SECONDS" -lt "$deadline" ] || fail "never true: $*" || return
        sleep 0.02
    done
}

await() { eventually test -e "$1"; }
same() { [ "$1" = "$2" ] || fail "got '$1', not '$2'"; }
said() { grep -qE -- "$1" "$OUT" || fail "the job did not say: $1"; }
# shellcheck disable=SC2154  # bats sets output
printed() { grep -qE -- "$1" <<<"$output" || fail "the command did not print: $1, but: $output"; }
silent() { ! grep ftshim: "$OUT" || fail "ftshim spoke"; }
# A process shows as a zombie while its other threads are still exiting.
is_dead() { [ ! -e "/proc/$1" ] || [ "$(grep -cP '^(State:\tZ|Threads:\t1$)' "/proc/$1/status")" = 2 ]; }
is_stopped() { ! grep -L "^State:.T" "/proc/$1"/task/*/status | grep -q .; }
at_least() { [ "$(cat "$2")" -ge "$1" ]; }

# The newest run's folder, and a jq query of its report.
folder() { find "$WORK/.ftshim" -mindepth 1 -maxdepth 1 -type d | sort | tail -1; }
report() { jq -r "$1" "$(folder)/report.json"; }
reports() { [ "$(report "$1")" = "$2" ]; }
cause_is() { same "$(report '"\(.outcome) \(.cause.kind) \(.cause.rank)"')" "failed $1 $2"; }
state_is() { same "$(report '[.files | sort_by(.rank, .source)[].state] | join(" ")')" "$1"; }

# Every value in the file is that of the step.
holds() { same "$("${INSPECT:-$BUILT/inspect}" "$1")" "$2"; }

# The process ids that the newest run has recorded, the guardians' first. The ranks' come a moment after they start.
job_pids() {
    cat "$(folder 2>/dev/null)"/hosts/*.json 2>/dev/null | jq -r ".processes[] | select(${1:-true}) | .pid"
}

guardian() { job_pids '.rank == null'; }
lists_ranks() { reports .ranks "$(job_pids '.rank != null' | wc -l)"; }
lists_file() { grep -qs '"source"' "$(folder)"/hosts/*.json; }
run_is_over() { [ ! -e "$(folder)/hosts" ]; }
all_runs_are_over() { ! compgen -G "$WORK/.ftshim/*/hosts" >/dev/null; }

# Kills the job's guardians and ranks so that none can act on another's death.
kill_processes() {
    local pids pid
    eventually lists_ranks
    mapfile -t pids < <(job_pids)
    kill -STOP "${pids[@]}"
    kill -KILL "${pids[@]}" 2>/dev/null || true
    for pid in "${pids[@]}"; do eventually is_dead "$pid"; done
    finish
}

# The same, once the manifest has the job's file.
kill_everything() {
    eventually lists_file
    kill_processes
}

# The newest commit number in the journal of the one protected file.
commits() { for segment in "$FAST"/.ftshim-*/*.undo?; do od -An -tu8 -j32 -N8 "$segment"; done | sort -n | tail -1 | tr -d " "; }
has_committed() { [ "$(commits)" -gt "${1:-1}" ]; }

# unharmed NAME...: runs those of test/healthy with eager settings, and with an HDF5 that is not thread-safe, unless $ACTOR says otherwise.
unharmed() {
    for name in "$@"; do
        rm -rf "${FAST:?}"/*
        FTSHIM_FLUSH_INTERVAL=0.001 FTSHIM_HANG_TIMEOUT=1 FTSHIM_FINALIZE_TIMEOUT=1 FTSHIM_FAST_PATH=$FAST \
            program "${ACTOR:-$BUILT/healthy-parallel}" "$name" "$FAST"
        same "$name: $STATUS $(report .outcome)" "$name: 0 completed"
        said "^$name has finished"
    done
}

# sessions_are_protected PROGRAM [HEALTHY-WAY...]: that is a build of test/victims/sessions.c.
sessions_are_protected() {
    for how in abort mpi-error signal killed exit world,abort; do
        rm -rf ./* .ftshim
        FTSHIM_CHANNEL=mailbox program "$1" "$CASE" $how
        eventually run_is_over
        cause_is "${how#*,}" 1
        [ $how = killed ] || holds case.h5 5
    done
    for how in well world "${@:2}"; do
        program "$1" "$CASE" "$how"
        same "$how $STATUS $(report .outcome) $(cat "$OUT")" "$how 0 completed "
    done
}

# spawned_rank_is_protected LAUNCHER ACTOR
spawned_rank_is_protected() {
    command_job ftshim run -- "$1" -n 1 "$2" 0: create "$CASE" steps 3 flush spawn-crasher "$FAST/child.h5" idle
    holds child.h5 2
    holds case.h5 3
    same "$(ftshim status --json | jq -c '.[1] | [.cause.signal, .files[0].state]')" '["SIGSEGV","flushed"]'
}

# tamper PID CALL HOW [OPTION...]: from now on, strace injects HOW into that system call of the process.
tamper() {
    strace -f -o /dev/null -p "$1" -e "inject=$2:$3" "${@:4}" 2>"$HERE/tampering" 3>&- &
    eventually grep -q attached "$HERE/tampering"
}

# Has later jobs and commands use a copy of the build, in $HERE/tree.
copy_build() {
    mkdir "$HERE/tree"
    cp -r "$ROOT"/build/{bin,lib,libexec} "$HERE/tree"
    PRELOAD=$HERE/tree/lib/libftshim.so PATH=$HERE/tree/bin:$PATH
}

# The same, with this shell text for its verifier.
replace_verifier() {
    copy_build
    printf '#!/bin/sh\n%s\n' "$1" >"$HERE/tree/libexec/ftshim/ftshim-verifier"
}

# Has later jobs run in a control group, $GROUP, with this much memory.
little_memory() {
    local limit=memory.max
    GROUP=/sys/fs/cgroup/ftshim-test-$$
    [ ! -d /sys/fs/cgroup/memory ] || GROUP=/sys/fs/cgroup/memory/ftshim-test-$$ limit=memory.limit_in_bytes
    if ! mkdir "$GROUP" || ! echo "$1" >"$GROUP/$limit"; then skip "it needs a memory control group of its own"; fi 2>/dev/null
    # shellcheck disable=SC2016  # for the inner shell
    LAUNCHER=(sh -c 'echo $$ >"$0/cgroup.procs" && exec mpiexec.mpich "$@"' "$GROUP")
}

small_disk() {
    mount -t tmpfs -o "size=$2" tmpfs "$1" 2>/dev/null || skip "a full disk needs the right to mount a tmpfs"
    MOUNTS+=("$1")
    cd "$WORK" || return
}

# checkpoints VERB...: one rank of test/victims/checkpointer.c, until its run is over.
checkpoints() {
    RANKS=1 program "$BUILT/checkpointer" "$@"
    eventually run_is_over
}

# checkpoints_until_killed VERB...: the same, but the job is then killed together with its guardian.
checkpoints_until_killed() {
    RANKS=1 start_program "$BUILT/checkpointer" "$@" idle
    eventually said '^idle'
    kill_everything
}

# checkpoint_is FILE U V: each of its two datasets has only that value.
checkpoint_is() {
    local name values=()
    for name in u v; do
        values+=("$(h5dump -d "/$name" -y -w 1 "$1" | grep -oP '^ *\K\d+(?=,?$)' | sort -u | xargs)")
    done
    same "${values[*]}" "$2 $3"
}

#!/usr/bin/env bats
# Every kind of failure, crossed with where rank 0 is, in a program that never flushes.

source "$BATS_TEST_DIRNAME/../helpers.bash"

bare_status() {
    PRELOAD='' job "$@"
    echo "$STATUS"
}

# crosses KIND VERB...: rank 1 fails so, wherever rank 0 is. By a race of its own, with or without
# the shim, Hydra can mix the kills of the other ranks into the status: ALSO lists what that gives.
crosses() {
    local kind=$1 place expected
    shift
    for place in allreduce "recv 1" compute allocate churn finalize; do
        echo "rank 0 in $place"
        rm -rf ./* .ftshim "$CASE"
        # shellcheck disable=SC2206  # a place is several words
        local script=(0: create "$CASE" steps 5 all: barrier 0: $place 1: sleep 0.02 "$@")
        HURRY=1 job "${script[@]}"
        holds case.h5 5
        cause_is "$kind" 1
        state_is flushed
        said "^ftshim: rank 1 "
        await_guardians
        local status=$STATUS
        expected=${expected:-$(bare_status "${script[@]}")}
        grep -qx "$status" <<<"$expected"$'\n'"${ALSO:-}" || fail "status $status, not $expected"
    done
}

@test "MPI_Abort on a worker" { crosses abort abort 42; }
@test "MPI_Abort on MPI_COMM_SELF" { ALSO=$'1\n9\n42' crosses abort abort-self 42; }
@test "MPI_Abort from a second thread" { crosses abort thread abort 42; }
@test "a segmentation fault" { crosses signal segv; }
@test "abort()" { ALSO=$'6\n15' crosses signal sigabrt; }
@test "a stack overflow on a second thread" { crosses signal thread overflow; }
@test "exit() without MPI_Finalize" { ALSO=$'1\n3\n9' crosses exit exit 3; }
@test "_exit() without MPI_Finalize" { ALSO=$'1\n3\n9' crosses exit _exit 3; }
@test "a fatal MPI error" { crosses mpi-error mpi-error; }

@test "each failure on rank 0 itself, on either thread" {
    for how in "abort:abort 42" signal:segv signal:sigabrt signal:overflow "signal:thread segv" \
        "exit:_exit 0" "exit:thread _exit 3" mpi-error:mpi-error mpi-error:window-error "exit:exit 3"; do
        echo "$how"
        rm -rf ./* .ftshim
        # shellcheck disable=SC2086  # several words
        job 0: create "$CASE" steps 5 ${how#*:} all: barrier
        holds case.h5 5
        cause_is "${how%%:*}" 0
    done
}

@test "each failure under Open MPI, with its own status" {
    MPI=openmpi
    for how in "abort:abort 42" signal:segv signal:overflow "exit:exit 3" mpi-error:mpi-error mpi-error:window-error; do
        echo "$how"
        rm -rf ./* .ftshim
        # shellcheck disable=SC2206  # several words
        script=(0: create "$CASE" steps 5 all: barrier 1: ${how#*:} all: allreduce)
        PRELOAD='' job "${script[@]}"
        bare=$STATUS
        HURRY=1 job "${script[@]}"
        holds case.h5 5
        cause_is "${how%%:*}" 1
        same "$STATUS" "$bare"
        await_guardians
    done
}

@test "a crash or a non-zero exit after MPI_Finalize is a failure" {
    for how in signal:segv "exit:exit 3"; do
        rm -rf ./* .ftshim
        # shellcheck disable=SC2086  # several words
        job 0: create "$CASE" steps 5 all: finalize 1: ${how#*:} 0: await case.h5
        holds case.h5 5
        cause_is "${how%%:*}" 1
        said "after MPI_Finalize"
    done
}

@test "SIGTERM or SIGINT to mpiexec, wherever rank 0 is" {
    for case in TERM:churn INT:allocate TERM:compute "INT:recv 1"; do
        rm -rf ./* .ftshim
        # shellcheck disable=SC2086  # several words
        start 0: create "$CASE" steps 5 mark ready ${case#*:} 1: idle
        await ready
        kill "-${case%%:*}" "$(tr -d ' ' <"/proc/$JOB/task/$JOB/children")"
        finish
        holds case.h5 5
        cause_is terminated null
        same "$(report .cause.signal)" "SIG${case%%:*}"
    done
}

@test "SIGTERM to Open MPI's mpiexec" {
    MPI=openmpi
    OMPI_MCA_odls_base_sigkill_timeout=1 start 0: create "$CASE" steps 5 mark ready all: compute
    await ready
    kill -TERM "$(tr -d ' ' <"/proc/$JOB/task/$JOB/children")"
    finish
    eventually run_is_over
    holds case.h5 5
    cause_is terminated null
}

@test "ranks that fail together make one rescue and one cause" {
    RANKS=4 job 0: create "$CASE" steps 5 all: barrier 1: abort 41 2: segv 3: exit 3 0: abort 40
    holds case.h5 5
    same "$(ls)" case.h5
    same "$(grep -c '^ftshim: rank [0-9] on' "$OUT") $(grep -c '^ftshim: saved' "$OUT")" "1 1"
}

@test "the report and the lines say who failed, and what was saved" {
    job 0: create "$CASE" steps 5 all: barrier 1: segv all: barrier
    said "^ftshim: rank 1 on .* died of SIGSEGV"
    said "^ftshim:   #0 +segv at process.c:[0-9]+"
    said "^ftshim: saved $CASE as $WORK/case.h5"
    same "$(report '[.format, .ranks, .command[1], .cause.code, .files[0].rank, .files[0].commit, .files[0].displaced] | @json')" \
        '[1,2,"0:",null,0,"ftshim",null]'
    same "$(report '.files[0] | "\(.bytes) \(.xxh128)"')" "$(stat -c %s case.h5) $(xxh128sum case.h5 | cut -d' ' -f1)"
    [ -s "$CASE" ]
}

@test "FTSHIM_LOG=quiet still rescues" {
    FTSHIM_LOG=quiet job 0: create "$CASE" steps 5 abort 42
    silent
    holds case.h5 5
}

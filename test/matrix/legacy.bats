#!/usr/bin/env bats
# Other MPIs with MPICH's ABI, older HDF5s, and glibc 2.17.

source "$BATS_TEST_DIRNAME/../helpers.bash"

MATRIX=$ROOT/build/matrix
INSPECT=$MATRIX/inspect
OLD_LIBC=$MATRIX/toolchain/x86_64-conda-linux-gnu/sysroot/lib64

choose() {
    LAUNCHER=("$MATRIX/$1/bin/mpiexec")
    ACTOR=$MATRIX/actor.$1
    "$MATRIX/constants.$1"
    ftshim doctor "$ACTOR" >"$HERE/advice"
    grep "^ok .*the MPICH ABI" "$HERE/advice"
    grep "^ok .*HDF5 $2" "$HERE/advice"
    PRELOAD='' program "$MATRIX/transparent.$1" "$CASE"
    mv "$OUT" "$HERE/bare"
    program "$MATRIX/transparent.$1" "$CASE"
    said recovered
    diff "$HERE/bare" "$OUT"
}

afresh() { rm -rf ./* .ftshim "$CASE"; }

protects() {
    afresh
    FTSHIM_FLUSH_INTERVAL=0.001 job 0: create "$CASE" all: drift 50 1000 step 0: close
    same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
    holds "$CASE" 50
    for how in "abort:abort 42" signal:segv; do
        afresh
        # shellcheck disable=SC2086  # several words
        job 0: with gzip create "$CASE" steps 5 all: barrier 1: ${how#*:} 0: barrier
        cause_is "${how%%:*}" 1
        state_is flushed
        holds case.h5 5
    done
    for layout in v0 v3; do
        afresh
        job 0: with $layout create "$CASE" steps 3 flush steps 2 raise 9 1: idle
        eventually run_is_over
        state_is rolled-back
        holds case.h5 3
    done
    afresh
    FTSHIM_FLUSH_INTERVAL=0.05 start 0: create "$CASE" steps 7 close-only-file mark zero recv 1 1: idle
    eventually has_committed
    kill -KILL "$(cat zero)"
    finish
    eventually run_is_over
    holds case.h5 7
}

# with_old_libc LIBRARY: only the ranks get it, since the launcher has this machine's libc.
with_old_libc() {
    LAUNCHER=("$MATRIX/old/bin/mpiexec" -genv LD_PRELOAD "$1")
    ACTOR=$MATRIX/actor.old-libc PRELOAD=
    start 0: mark zero await go
    await zero
    grep -F "$(realpath "$OLD_LIBC")/libc-2.17.so" "/proc/$(cat zero)/maps"
    touch go
    finish
}

@test "HDF5 1.8 on MPICH 3" {
    choose old 1.8
    protects
}

@test "HDF5 1.12 on MVAPICH" {
    choose mvapich 1.12
    protects
}

@test "HDF5 1.14 on Intel MPI" {
    export I_MPI_FABRICS=shm
    choose intel 1.14
    protects
}

@test "HDF5 1.14 on MPICH 4.3" {
    choose mpich43 1.14
    protects
}

@test "the whole project, built by GCC 8 and run with glibc 2.17" {
    with_old_libc "$MATRIX/tree/build/lib/libftshim.so"
    protects
    run -1 "$MATRIX/tree/build/bin/ftshim" report
    printed "verified: its structure"
}

@test "the portable preload asks for nothing newer, and runs with it" {
    "$ROOT/scripts/old-versions" check "$ROOT/build/portable/lib/libftshim.so"
    run -1 "$ROOT/scripts/old-versions" check "$SHIM"
    printed "newer than 2.17 for: .*dlopen"
    with_old_libc "$ROOT/build/portable/lib/libftshim.so"
    protects
}

@test "where its guardian cannot start, the job runs on with one warning" {
    cp -r "$ROOT/build/portable" "$HERE/tree"
    guardian=libexec/ftshim/ftshim-guardian
    printf '#!/bin/sh\nexec "%s/ld-2.17.so" --library-path "%s" "%s"\n' "$OLD_LIBC" "$OLD_LIBC" "$ROOT/build/$guardian" >"$HERE/tree/$guardian"
    with_old_libc "$HERE/tree/lib/libftshim.so"
    same "$STATUS $(grep -c . "$OUT")" "0 1"
    said "warning: this job is not protected: the guardian did not start"
}

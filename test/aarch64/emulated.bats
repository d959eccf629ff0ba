#!/usr/bin/env bats
# The aarch64 build, under QEMU. That keeps this processor's order of stores, so it tests none.

source "$BATS_TEST_DIRNAME/../helpers.bash"

ARM=$ROOT/build/aarch64
EMULATOR=(qemu-aarch64-static -L "$ARM/root")

# The kernel need not know the emulator, so the helper programs are started through it.
emulate() {
    LIMIT=15
    mkdir -p "$HERE"/tree/{lib,libexec/ftshim}
    cp "$ARM/tree/build/lib/libftshim.so" "$HERE/tree/lib"
    for name in guardian verifier; do
        cp "$ARM/tree/build/libexec/ftshim/ftshim-$name" "$HERE/tree/libexec/ftshim/$name"
        printf '#!/bin/sh\nexec %s "%s"\n' "${EMULATOR[*]@Q}" "$HERE/tree/libexec/ftshim/$name" >"$HERE/tree/libexec/ftshim/ftshim-$name"
        chmod +x "$HERE/tree/libexec/ftshim/ftshim-$name"
    done
    PRELOAD='' program "${EMULATOR[@]}" -E "LD_PRELOAD=$HERE/tree/lib/libftshim.so" "$ARM/tree/build/test/actor" "$@"
    eventually run_is_over
}

@test "the units" {
    "${EMULATOR[@]}" "$ARM/tree/build/test/units" >"$OUT"
    [ "$(grep -c '^ok' "$OUT")" -gt 100 ]
}

@test "a healthy job" {
    emulate 0: create "$CASE" steps 5 all: barrier 0: close
    same "$STATUS $(report .outcome)" "0 completed"
    holds "$CASE" 5
}

@test "a worker's abort, with rank 0 in a collective" {
    emulate 0: create "$CASE" steps 5 all: barrier 1: abort 42 0: barrier
    cause_is abort 1
    same "$(report '.files[] | "\(.state) \(.verified)"')" "flushed true"
    holds case.h5 5
}

@test "a worker's crash, with rank 0 computing" {
    emulate 0: create "$CASE" steps 5 all: barrier 1: segv 0: compute
    cause_is signal 1
    report '.cause.backtrace[]' | grep -F actor+
    state_is flushed
    holds case.h5 5
}

@test "a crash inside HDF5" {
    emulate 0: create "$CASE" steps 3 flush steps 2 crash-in-hdf5 1: idle
    state_is rolled-back
    holds case.h5 3
}

@test "SIGKILL" {
    emulate 0: create "$CASE" steps 3 flush steps 2 raise 9 1: idle
    state_is rolled-back
    holds case.h5 3
}

#!/usr/bin/env bats
# The plug-in's hooks, called by a stand-in for slurmstepd in ways that Debian's Slurm does not.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# stepd HOW: the command that the plug-in starts only shows what it was given.
stepd() {
    [ "$(id -u)" = 0 ] || skip "it needs root, as slurmstepd has"
    mkdir -p tree/bin
    cp -r "$ROOT/build/libexec" tree
    printf '#!/bin/sh\nenv\nls /proc/$$/fd | xargs echo descriptors\n' >tree/bin/ftshim
    chmod +x tree/bin/ftshim
    run "$BUILT/stepd" "$WORK/tree/libexec/ftshim/spank.so" "$1"
    [ "$status" != 77 ] || skip "it needs 17,000 descriptors"
    same "$status" 0
}

not_printed() { ! grep -E -- "$1" <<<"$output" || fail "the command printed: $1"; }

@test "the rescue gets none of the user's variables" {
    stepd plain
    not_printed /of/the/user
    printed "SLURM_JOB_ID=4000000"
}

@test "and none of root's descriptors" {
    stepd plain
    printed "descriptors 0 1 "
    not_printed 16999
}

@test "it does not run outside the job's mounts" {
    stepd no-mounts
    not_printed descriptors
    printed "the job's mounts cannot be joined"
}

@test "with contain_spank, no descriptor of slurmstepd's is closed" {
    stepd contained
    printed descriptors
    not_printed "has closed"
}

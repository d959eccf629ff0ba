#!/usr/bin/env bats
# Healthy programs that ftshim could harm, under its most eager settings. `make check-harmless` runs
# all of test/healthy, on every MPI, beside the same job without ftshim.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "other threads write while the main one is in MPI" { unharmed posix-thread c11-thread timer-thread openmp-thread; }
@test "a signal handler or a reduction writes during an MPI call" { unharmed handler-writes reduction-writes; }
@test "another thread recreates its file, or forks, beside a thread-safe HDF5's flush" {
    ACTOR=$BUILT/healthy.mpich unharmed recreating-thread forking-thread
}
@test "a forked child writes out stale caches as it exits" { unharmed child-exits; }
@test "a signal handler on a small stack renames and deletes" { unharmed handler-renames; }
@test "a limit on the size of files" { unharmed file-size-limit; }

@test "a flush meets a disk that is briefly full" {
    small_disk "$FAST" 8m
    unharmed briefly-full full-then-reread
}

@test "a host's journals keep to their budget, and say so" {
    small_disk "$FAST" 128m
    unharmed crowded
    said "warning: .* cannot be rolled back .* budget"
}

@test "one rank's journals give way to another's write" {
    small_disk "$FAST" 64m
    unharmed last-megabyte
}

@test "on a tmpfs, the budget counts the job's memory limit" {
    small_disk "$FAST" 2g
    little_memory 500M
    job 0: width 20000000 create "$CASE" steps 1 flush steps 1 close
    same "$STATUS" 0
    said "warning: .* budget"
}

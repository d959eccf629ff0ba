#!/usr/bin/env bats
# A kill between two of ftshim's own system calls. `make check-sweep` tries all of them.

source "$BATS_TEST_DIRNAME/sweep.bash"

@test "a parallel file that is being opened again always has a journal" {
    sweep "$WORK" truncate parallel-hdf5 0 renameat
}

@test "a deletion or a rename may have been logged and not made" {
    sweep "$FAST" delete posix 0 linkat
    sweep "$FAST" aside posix 0 linkat
}

@test "a commit may have been stored and not logged" {
    sweep "$WORK" overwrite-each hdf5 0 writev
}

@test "a file that has only just been made is set aside" {
    sweep "$WORK" numbered parallel-hdf5 0 renameat
    sweep "$WORK" numbered hdf5 0 renameat
}

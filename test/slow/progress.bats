#!/usr/bin/env bats
# Jobs that make progress where a verdict of deadlock or hang might be given.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "a session goes on after MPI_Finalize" { unharmed session; }
@test "a destructor of MPI_COMM_WORLD has yet to send" { unharmed last-destructor; }
@test "another thread will cancel the receive" { unharmed cancel-multiple; }
@test "MPI-IO, one-sided and partitioned calls are progress" { unharmed independent-writes remote-sums partitioned; }
@test "so are plain writes, also in MPI_Finalize" { unharmed plain-checkpoint slow-destructor; }
@test "a job waits for one that it has spawned" { MPI=openmpi ACTOR=$BUILT/healthy.openmpi unharmed spawned-workers; }

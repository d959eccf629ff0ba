#!/usr/bin/env bats
# Why a program in C, C++ or Fortran died, in its own terms.

source "$BATS_TEST_DIRNAME/helpers.bash"

@test "C: a crash has its function and line, also where it is inlined" {
    program "$BUILT/faults" segv
    tells "rank 1 on .* died of SIGSEGV" "#0 +set_density at $(at faults.c "the fault")$" "#0 +update_density at $(at faults.c "the inlined call")$"
    printed "rank 0 in MPI_Barrier from $(at faults.c "the wait") \(main\)"
    printed "_start in faults\+0x"
    run -1 grep -E "^ftshim: .*(libc|_start)" "$OUT"
}

@test "C: an assertion, and the allocator's complaint" {
    program "$BUILT/faults" assert
    tells "died of SIGABRT" "Assertion .strcmp.* failed" "fail at $(at faults.c "the assertion")"
    program "$BUILT/faults" free
    tells "double free"
}

@test "C: what a rank said before an abort, and before a SIGKILL" {
    program "$BUILT/faults" abort
    tells "called MPI_Abort with code 42" "mesh.dat: No such file or directory" "fail at $(at faults.c "the abort")"
    cause_is abort 1 # although SIGSEGV was blocked
    program "$BUILT/faults" killed
    tells "was killed" "mesh.dat: No such file or directory"
    run -1 grep -iE "time limit|cancel" <<<"$output"
}

@test "C: a long output is cut to whole lines, and stays text" {
    program "$BUILT/faults" chatter
    tells 'line 1999 \\x1b\[2J\\xff$'
    [[ $output != *$'\033'* ]]
    same "$(report '.cause.last_output | [utf8bytelength <= 4096, utf8bytelength > 4000, startswith("line ")] | all')" true
}

@test "C: a crash that a handler turns into something else is told as the crash" {
    for how in caught caught-masked caught-undeferred caught-abort; do
        program "$BUILT/faults" $how
        tells "died of SIGSEGV: its handler then (called MPI_Abort with code 59|got SIGABRT)" "#0 +set_density at $(at faults.c "the fault")$"
        cause_is signal 1
        [ $how = caught-undeferred ] || headline_is "rank 1 on .* died of SIGSEGV"
        [ $how = caught-abort ] || same "$STATUS" 59
    done
    program "$BUILT/faults" term
    tells "was asked to stop by SIGTERM: its handler then called MPI_Abort"
    run -1 grep -iE "time limit|cancel" <<<"$output"
}

@test "C: an error and a crash in MPI_Finalize are told as such" {
    program "$BUILT/faults" error-in-finalize
    tells "rank 1 on .* fatal MPI error.*MPI_Finalize"
    cause_is mpi-error 1
    program "$BUILT/faults" crash-in-finalize
    tells "rank 1 on .* died of SIGSEGV in MPI_Finalize"
}

@test "C++: an exception's what(), and demangled names" {
    program "$BUILT/faults-cxx" throw
    tells "what\(\): +density below zero" "std::range_error" "physics::Mesh::update\(std::.*, int\) at $(at faults.cpp "the throw")"
    program "$BUILT/faults-cxx" crash
    tells "died of SIGSEGV" "refining cell 7$" "#0 +physics::Mesh::update.* at $(at faults.cpp "the fault")"
}

@test "Fortran: a STOP, an ERROR STOP, a runtime error and a crash" {
    program "$BUILT/faults-fortran" stop
    tells "exited with status 0" "STOP density below zero" "update_density at $(at faults.F90 "the stop")"
    run -1 grep "received signal" "$OUT"
    program "$BUILT/faults-fortran" error-stop
    tells "exited with status 1" "ERROR STOP density below zero" "update_density at $(at faults.F90 "the error stop")"
    program "$BUILT/faults-fortran" bounds
    tells "Index '4' of dimension 1 of array 'density' above upper bound of 3" "update_density at $(at faults.F90 "the bounds")"
    program "$BUILT/faults-fortran" crash
    tells "died of SIGSEGV" "#0 +update_density at $(at faults.F90 "the fault")"
}

@test "names outlive the binary, and another binary gives none" {
    cp "$BUILT/faults" "$HERE/solver"
    program "$HERE/solver" segv
    cp -p "$BUILT/faults-cxx" "$HERE/solver"
    tells "#0 +set_density at $(at faults.c "the fault")$"
    jq 'del(.names)' "$(folder)/report.json" >"$HERE/nameless"
    cp "$HERE/nameless" "$(folder)/report.json"
    explain
    printed "#0 +solver\+0x[0-9a-f]+$"
    cp "$BUILT/faults" "$HERE/solver"
    explain
    printed "#0 +set_density at"
}

@test "a binary that is rebuilt while it runs is still named" {
    cp "$BUILT/actor.mpich" "$HERE/solver"
    ACTOR=$HERE/solver job 1: shell "rm '$HERE/solver'; cp '$BUILT/faults' '$HERE/solver'" segv 0: idle
    tells "#0 +segv at process.c"
}

@test "a symbolizer that hangs costs only its deadline" {
    replace_verifier "exec $ROOT/build/libexec/ftshim/ftshim-verifier"
    printf '#!/bin/sh\nexec sleep 60\n' >"$HERE/tree/libexec/ftshim/ftshim-symbolizer"
    FTSHIM_TIMEOUT=4 LIMIT=4 job 0: create "$CASE" steps 2 all: barrier 1: abort 42 0: idle
    same "$STATUS" 42
    holds case.h5 2
    said "#0 +actor.mpich\+0x"
}

@test "check repeats what the report says of a file" {
    job 0: with stdio create "$CASE" steps 3 flush raise 9
    run -0 ftshim check case.h5
    printed "^case.h5: ok$"
    printed "its report says: unverified: it was open through an HDF5 driver"
    same "$(ftshim check --json case.h5 | jq -r '.[0].reported')" unverified
    cp case.h5 copy.h5
    same "$(ftshim check copy.h5)" "copy.h5: ok"
}

@test "a program that catches SIGTERM, and is then killed, was asked to stop" {
    RANKS=1 start_program "$BUILT/checkpointer" catch create "$CASE" u 1 v 1 flush idle
    eventually said '^idle'
    eventually lists_file
    pid=$(job_pids '.rank == 0')
    kill -TERM "$pid"
    await caught
    kill -KILL "$pid"
    finish
    cause_is terminated null
    tells "asked to stop by SIGTERM: the program caught that and was killed [0-9] s later"
}

@test "the last output has no empty frames of Open MPI's, and no escaped tabs" {
    MPI=openmpi job 1: say $'step\t7' segv 0: barrier
    tells "step 7"
    report .cause.last_output | grep "End of error message"
    run -1 grep -E '\[ ?[0-9]+\] \[' <<<"$(report .cause.last_output)"
}

#!/usr/bin/env bats
# Every Python on conda-forge, and PETSc's own handlers.

source "$BATS_TEST_DIRNAME/../causes/helpers.bash"

PYTHONS=$ROOT/build/pythons

fails() { program "$PYTHONS/$1/bin/python" "$ROOT/test/victims/faults.py" "$2" libmpich.so.12; }

tells_exceptions() {
    for how in raise handled hook broken-handler; do
        FTSHIM_HANG_TIMEOUT=0.2 fails "$1" $how
        tells "rank 1 on .* raised ValueError: density below zero" "update_density at .*/$(at faults.py "the raise")$"
    done
}

@test "each has its exceptions, and its frames in waiting and crashing ranks" {
    for version in 3.{8..15} newest; do
        echo "$version"
        tells_exceptions "$version"
        same "$(report '.stacks[] | select(.ranks == [0]) | [.python[1:][] | "\(.function) \(.file | split("/")[-1]):\(.line)"] | join(",")')" \
            "größe $(at faults.py "the wait"),gather_norm $(at faults.py "the caller"),<module> faults.py:$(wc -l <"$ROOT/test/victims/faults.py")"
        fails "$version" crash
        tells "died of SIGSEGV" "update_density at .*/$(at faults.py "the crash")$"
        # shellcheck disable=SC2016  # jq's own variable
        same "$(report '.cause.backtrace[-1] as $entry | [.names[] | select(.frame == $entry) | .line // empty] | length')" 0
        FTSHIM_HANG_TIMEOUT=0.2 fails "$version" bare-checkpoint
        tells "restart from $WORK/state.h5.previous"
        run -1 ftshim doctor "$PYTHONS/$version/bin/python" "$ROOT/test/victims/simulation.py"
        printed "^problem +it imports h5py, which this Python lacks"
    done
}

@test "one whose layout is unknown has its exceptions, and native frames" {
    tells_exceptions free-threaded
    same "$(report '[.stacks[] | (.python | length) == 0 and (.frames | length) > 0] | all')" true
}

@test "PETSc's message, and the crash that it turns into MPI_Abort" {
    cat >"$HERE/solver.c" <<'END'
#include <petsc.h>
int main(int argc, char **argv)
{
    PetscInitialize(&argc, &argv, NULL, NULL);
    if (PetscGlobalRank == 1 && argv[1][0] == 'c')
        *(volatile int *)0 = 1;
    if (PetscGlobalRank == 1)
        SETERRABORT(PETSC_COMM_SELF, PETSC_ERR_ARG_OUTOFRANGE, "density below zero");
    MPI_Barrier(MPI_COMM_WORLD);
}
END
    cc -g -o "$HERE/solver" "$HERE/solver.c" -I"$PYTHONS/petsc/include" -L"$PYTHONS/petsc/lib" -Wl,-rpath,"$PYTHONS/petsc/lib" -lpetsc -lmpi
    LAUNCHER=("$PYTHONS/petsc/bin/mpiexec")
    program "$HERE/solver" crash
    headline_is "rank 1 on .* died of SIGSEGV: its handler then called MPI_Abort with code 59"
    tells "#0 +main at solver.c:6$" "PETSC ERROR: Caught signal number 11"
    program "$HERE/solver" error
    tells "PETSC ERROR: density below zero"
}

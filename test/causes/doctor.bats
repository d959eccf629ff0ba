#!/usr/bin/env bats
# ftshim doctor, beyond a plain binary. It must run nothing of the user's.

source "$BATS_TEST_DIRNAME/helpers.bash"

has_remedies() { same "$(grep -A1 -E '^(problem|note) ' <<<"$output" | grep -c '^ *To do: ')" "$(grep -cE '^(problem|note) ' <<<"$output")"; }

@test "a Python script, through its own modules" {
    mkdir model
    printf 'open("ran", "w")\nfrom . import output\n' >model/__init__.py
    printf 'def save():\n    import h5py\n' >model/output.py
    printf 'open("ran", "w")\n' >ast.py
    printf '#!/usr/bin/env -S /usr/bin/python3 -u\r\nopen("ran", "w")\r\nimport model\r\nfrom mpi4py import MPI\r\n' >main.py
    for words in "/usr/bin/python3 main.py" main.py "/usr/bin/python3 -m main"; do
        # shellcheck disable=SC2086  # several words
        run -0 ftshim doctor $words
        printed "^ok +MPI: Open MPI"
        printed "^ok +HDF5 1.10"
    done
    [ ! -e ran ]
}

@test "a script that cannot run is a problem, with what to do" {
    printf 'import no_such_solver\ntry:\n    import optional_extra\nexcept ImportError:\n    pass\n' >main.py
    run -1 ftshim doctor /usr/bin/python3 main.py
    printed "^problem +it imports no_such_solver"
    printed "^problem +it is not linked with MPI"
    printed "^2 problems"
    has_remedies
    echo 'def (' >main.py
    run -1 ftshim doctor /usr/bin/python3 main.py
    printed "^problem .*main.py, line 1"
    has_remedies
}

# shellcheck disable=SC2016  # the scripts' own text
@test "a shell wrapper, however it finds its binary" {
    mkdir "my tools"
    cp "$BUILT/actor.mpich" "my tools/solver.bin"
    for text in 'exec "$(dirname "$0")/solver.bin" "$@"' 'exec "${0%/*}"/solver.bin "$@" 2>&1' \
        $'HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)\nexport PATH="$HERE:$PATH" LD_PRELOAD="$LD_PRELOAD:x.so"\nmpiexec -n $1 \\\n  solver.bin # run it'; do
        printf '#!/bin/bash\ntouch ran; X=$(touch ran) Y=`touch ran`\n%s\n' "$text" >"my tools/solver"
        run -0 ftshim doctor "my tools/solver"
        printed "^ok +it starts $WORK/my tools/solver.bin"
        printed "^ok +MPI: the MPICH ABI"
    done
    printf '#!/bin/sh\nexport LD_PRELOAD=other.so\n/usr/bin/python3 -u -m mpi4py %s "$@"\n' "$ROOT/test/victims/simulation.py" >wrapper
    run -1 ftshim doctor ./wrapper
    printed "^problem .*wrapper, line 2, takes ftshim out of LD_PRELOAD"
    printed "^ok +MPI: Open MPI"
    has_remedies
    [ ! -e ran ]
}

@test "a program that uses MPI-IO" {
    run -0 ftshim doctor "$BUILT/grid.mpich"
    printed "^ok +so will files that are open through MPI-IO"
    printed "^ok +it opens files through MPI-IO itself"
    has_remedies
}

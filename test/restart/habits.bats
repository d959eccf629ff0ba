#!/usr/bin/env bats
# The restart point of programs in any format. Each completes step 3, and fails within step 4.

source "$BATS_TEST_DIRNAME/helpers.bash"

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader

@test "it survives an abort, a crash, SIGTERM, and SIGKILL of one rank and of all, under each MPI" {
    set -- overwrite:hdf5 per-rank:hdf5 truncate:posix per-field:stdio overwrite:mpi-io
    for MPI in mpich openmpi; do
        for ending in abort crash term kill idle; do
            for place in "$FAST" "$WORK"; do
                rewrites "$place" "${1%:*}" "${1#*:}" "$ending"
                restores_step_3 "$place"
                set -- "${@:2}" "$1"
            done
        done
        set -- "${@:2}" "$1"
    done
}

@test "it survives each way of replacing a file" {
    set -- "$FAST" "$WORK"
    for habit in "${HABITS[@]}"; do
        for interface in posix stdio hdf5; do
            rewrites "$1" "$habit" $interface crash
            restores_step_3 "$1"
            set -- "$2" "$1"
        done
    done
}

@test "and each way of replacing one through MPI-IO" {
    set -- "$FAST" "$WORK"
    for habit in truncate delete aside numbered; do
        for MPI in mpich openmpi; do
            rewrites "$1" $habit mpi-io crash
            restores_step_3 "$1"
        done
        set -- "$2" "$1"
    done
}

@test "and each way of replacing parallel HDF5 files" {
    set -- "$FAST" "$WORK"
    for habit in truncate overwrite stay-open reopen overwrite-each open-each; do
        for ending in abort kill; do
            rewrites "$1" $habit parallel-hdf5 $ending
            restores_step_3 "$1"
        done
        set -- "$2" "$1"
    done
}

@test "the program's own flush takes the place of ftshim's in the work directory too" {
    for interface in hdf5 parallel-hdf5; do
        rewrites "$WORK" stay-open $interface abort
        restores_step_3 "$WORK"
    done
}

@test "and one rank's deleting it while another is already opening it" {
    rewriter=("$BUILT/rewriter.mpich" delete-late mpi-io crash)
    RANKS=1 runs_in "$FAST" strace -o /dev/null -e inject=getcwd:delay_enter=8ms "${rewriter[@]}" : \
        -n 1 env -C "$FAST/run" strace -o /dev/null -e inject=getcwd:delay_enter=12ms "${rewriter[@]}"
    restores_step_3 "$FAST"
}

@test "that holds for a program that has parallel HDF5 linked into it too" {
    for habit in delete truncate; do
        runs_in "$FAST" "$BUILT/rewriter-static" $habit mpi-io crash
        restores_step_3 "$FAST"
    done
}

@test "a log that is closed just before the failure does not take the checkpoints with it" {
    for habit in truncate temporary per-field; do
        rewrites "$FAST" $habit posix late
        restores_step "$FAST" 4
    done
}

@test "a start-up that is longer than all the steps does not make their checkpoints one" {
    for habit in truncate folders; do
        rewrites "$FAST" $habit posix crash 1200
        restores_step_3 "$FAST"
    done
}

@test "a scratch file that came and went beside the first checkpoint does not cost that" {
    fails abort 0: sleep 3 put "$FAST/state" first put "$FAST/junk" numbers unlink "$FAST/junk" \
        all: barrier sleep 1 barrier 0: put "$FAST/state" 2
    restore_after_wipe
    same "$(ls "$FAST") $(cat "$FAST/state")" "state first"
}

@test "but a checkpoint is no scratch file, however long the job stalls after deleting it" {
    script=(0:)
    for step in 1 2 3; do script+=(put "$FAST/state" "$step" sleep 0.1 unlink "$FAST/state"); done
    fails abort "${script[@]}" all: sleep 2
    restore_after_wipe
    same "$(cat "$FAST/state")" 3
}

@test "a rank that is held up once, for four steps' time, costs no checkpoint" {
    for way in "alternating clock_nanosleep 50" "empty-folder writev 9" "empty-folder writev 11"; do
        read -r habit call count <<<"$way"
        ENDING=crash rewrites_traced "$FAST" "$habit" posix 0 -e "trace=$call" -e "inject=$call:delay_enter=250ms:when=$count"
        restores_step_3 "$FAST"
    done
}

@test "a kill while the version before is being kept finds the file as it was" {
    for interface in posix hdf5; do
        for place in "$FAST" "$WORK"; do
            RANKS=1 runs_in "$place" strace -o /dev/null -e inject=copy_file_range:signal=KILL:when=3 "$BUILT/rewriter.mpich" truncate $interface none
            restores_step_3 "$place"
        done
    done
}

@test "a C++ stream that an exception closes is not complete" {
    for place in "$FAST" "$WORK"; do
        RANKS=1 runs_in "$place" "$BUILT/rewriter-cxx"
        restores_step_3 "$place"
    done
}

@test "nor is a Python file" {
    for place in "$FAST" "$WORK"; do
        MPI=openmpi RANKS=1 runs_in "$place" /usr/bin/python3 -m mpi4py "$ROOT/test/victims/rewriter.py" pickle
        restore_after_wipe
        same "$(/usr/bin/python3 -c 'import pickle, sys; print(*{value for _ in "uvw" for value in pickle.load(sys.stdin.buffer)})' <"$place/run/state")" 3
    done
}

# python_restarts HABIT...: each of test/victims/libraries.py restarts from its last whole step.
python_restarts() {
    local habit places=("$FAST" "$WORK")
    for habit in "$@"; do
        places=("${places[1]}" "${places[0]}")
        MPI=openmpi RANKS=1 runs_in "${places[0]}" /usr/bin/python3 "$ROOT/test/victims/libraries.py" "$habit" write
        restore_after_wipe
        same "$habit $(env -C "${places[0]}/run" /usr/bin/python3 "$ROOT/test/victims/libraries.py" "$habit" read)" "$habit 4 100000"
    done
}

@test "it survives compression, a link to the latest, a mapping and a shell's pipe" { python_restarts Compressed Linked Mapped Piped; }

@test "writes that go backwards do not begin another version" { python_restarts Backwards HeaderLast; }

@test "a pause between the records of a file does not part them" { python_restarts Records; }

@test "temporary names that are random do not make it older" { python_restarts RandomFiles RandomFolder; }

@test "a database in use stays with its own journal, unless it was being made anew" {
    python_restarts Database DatabaseAhead DatabaseRecreated Database DatabaseAhead DatabaseReopened DatabaseOfPhases
}

@test "a Fortran unit is kept, whether it is cut at the opening or after the first write" {
    for status in unknown replace; do
        for place in "$FAST" "$WORK"; do
            RANKS=1 runs_in "$place" "$BUILT/rewriter-fortran" $status
            restore_after_wipe
            same "$(od -An -v -td4 -w4 "$place/run/state" | sort -n | uniq -c | xargs)" "60000 0 60000 3 6 160000"
        done
    done
}

@test "so is a file of PnetCDF's" {
    for habit in clobber overwrite; do
        for place in "$FAST" "$WORK"; do
            MPI=openmpi runs_in "$place" "$BUILT/rewriter-pnetcdf" $habit
            restore_after_wipe
            same "$(ncdump "$place/run/state.nc" | sed '1,/^data:/d' | grep -oE '[0-9]+|_' | uniq -c | xargs)" "4000 3"
        done
    done
}

@test "it survives a disk that fills during the write" {
    small_disk "$FAST" 8M
    for habit in truncate overwrite delete numbered; do
        rewrites "$FAST" $habit posix full
        said "No space left on device"
        restores_step_3 "$FAST"
    done
}

has_few_versions() { [ "$(find "$HERE" -name '*.before' | wc -l)" -le 3 ]; }

@test "a job that outlives a rescue goes on making restart points, and old ones still go" {
    script=(all: finalize 1: exit 3 0: await "$HERE/go")
    for step in {1..8}; do script+=(put "$FAST/state" "$step" sleep 0.3); done
    LAUNCHER=(mpiexec.mpich -disable-auto-cleanup)
    start 0: put "$FAST/state" 0 "${script[@]}" mark "$HERE/again" idle
    eventually test -e state
    touch "$HERE/go"
    await "$HERE/again"
    PATIENCE=5 eventually has_few_versions
    kill -KILL "$(cat "$HERE/again")"
    finish
    eventually run_is_over
    restore_after_wipe
    same "$(cat "$FAST/state") $(report '.restart_point.doubts | length')" "8 0"
}

@test "until the user restores, the files are as the program left them, and then nothing is lost" {
    PRELOAD='' runs_in "$WORK" "$BUILT/rewriter.mpich" folders posix crash
    left=$(cd run && find . -type f -printf '%P %m %s\n' | sort)
    rewrites "$WORK" folders posix crash
    same "$(cd run && find . -type f -printf '%P %m %s\n' | sort)" "$left"
    same "$(report '.restart_point.set_aside | sort | join(" ")')" "$WORK/run/step4 $WORK/run/step4/0 $WORK/run/step4/1"
    said "restart point: .*, as of .*; the last [0-9.]+ s of work would be lost"
    said "to restart from it: ftshim restore --for-restart "
    ftshim restore --for-restart
    same "$(cd run && echo *)" "step1 step2 step3"
    same "$(cd "$(folder)/set-aside" && find . -type f | sort | xargs)" "./run/step4/0 ./run/step4/1"
}

@test "a saved file has its place, mode and time, and one that was being written is named" {
    rewrites "$FAST" aside posix abort
    same "$(stat -c '%a %y' "$WORK"/state.bak)" "$(stat -c '%a %y' "$FAST/run/state.bak")"
    same "$(report '.being_written[] | "\(.rank) \(.path)"')" "0 $FAST/run/state"
    said "being written at the failure: $FAST/run/state"
}

@test "so are those that were closed, in a checkpoint that was not finished" {
    rewrites "$WORK" per-field posix crash
    said "changed since the restart point: $WORK/run/state.1 and 1 more$"
}

@test "a healthy job leaves just what it does without ftshim" {
    for habit in "${HABITS[@]}"; do
        PRELOAD='' runs_in "$FAST" "$BUILT/rewriter.mpich" "$habit" posix none
        left=$(find "$FAST" -printf '%P %m %n\n' | sort)
        rewrites "$FAST" "$habit" posix none
        same "$STATUS $(find "$FAST" -printf '%P %m %n\n' | sort)" "0 $left"
        same "$(find "$WORK" -type f -printf '%f')" report.json
        silent
    done
}

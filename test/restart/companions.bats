#!/usr/bin/env bats
# The other files beside a protected one, and what the program had buffered for them.

source "$BATS_TEST_DIRNAME/helpers.bash"

left_behind() { same "$(report "[.left_behind[].path | select(startswith(\"$FAST/\")) | split(\"/\")[-1]] | join(\" \")")" "$1"; }

@test "what the job changed in and under the folder comes along" {
    for way in "${WAYS[@]}"; do
        MPI=openmpi fails "$way" all: chdir "$FAST" 0: create case.h5 steps 2 flush put case.xdmf mesh \
            shell "mkdir restart; echo state >restart/state.xml; echo old >input; touch -d yesterday input"
        wipe
        files_are "case.h5 case.xdmf input restart/state.xml"
        same "$(cat case.xdmf restart/state.xml | xargs)" "mesh state"
        left_behind ''
        state_is "$([ "$way" = abort ] && echo flushed || echo rolled-back)"
        ftshim recover
        run -1 ftshim status
        printed " 1/1 "
    done
}

@test "another job's files are neither taken nor named, in a folder of any kind" {
    for mode in 700 1777; do
        chmod $mode "$FAST"
        wipe
        rm -rf ./* "$HERE"/{ready,go}
        start all: chdir "$FAST" 0: create case.h5 steps 2 flush put notes.txt closed log solver.log line \
            shell "mkdir draft; echo a >draft/a; mv draft deep; cp notes.txt copied; sed -i s/c/k/ copied" \
            mark "$HERE/ready" await "$HERE/go" abort 42 1: idle
        await "$HERE/ready"
        echo stranger | tee "$FAST/case.log" "$FAST/other.txt"
        touch "$HERE/go"
        finish
        eventually run_is_over
        files_are "case.h5 copied deep/a notes.txt solver.log"
        left_behind ''
    done
}

@test "Open MPI's own files are not left behind" {
    MPI=openmpi OMPI_MCA_io=ompio fails abort all: raw-file raw.bin
    same "$(report '[.left_behind[], .companions[]?] | length')" 0
}

@test "HDF5 files go first and then the smallest, up to the limit" {
    PRELOAD='' job 0: part "$HERE/small.h5" 1
    FTSHIM_COMPANION_LIMIT=$(($(stat -c %s "$HERE/small.h5") + 12)) fails abort all: chdir "$FAST" 0: create case.h5 steps 2 \
        shell "cp $HERE/small.h5 ." put a 123456789 put b 1234 put c 123 put d 1234567
    files_are "b c case.h5 small.h5"
    left_behind "a d"
    said "left behind .*FTSHIM_COMPANION_LIMIT\), and 1 more"
    FTSHIM_COMPANION_LIMIT=0 fails abort 0: create "$CASE" steps 2 shell "cd $FAST; for n in \$(seq 120); do seq \$n >f\$n; done"
    files_are case.h5
    same "$(report '.left_behind | "\(length) \(.[0].path) \(.[0].bytes) \(.[0].host)"')" "100 $FAST/f120 372 $(hostname)"
}

@test "a companion displaces nothing" {
    echo mine | tee case.xdmf >case.xdmf.rescued
    : >empty.txt
    echo same >same.txt
    fails_again abort all: chdir "$FAST" 0: create case.h5 steps 2 put case.xdmf new put empty.txt full put same.txt same
    files_are "case.h5 case.xdmf case.xdmf.rescued case.xdmf.rescued-2 empty.txt empty.txt.rescued same.txt"
    same "$(cat case.xdmf* empty.txt | xargs)" "mine mine new"
}

@test "buffered lines are written out, but for a stream that is locked" {
    for ending in "1: abort 42 0: barrier" "1: segv 0: compute" "0: segv 1: idle" "0: raise 15 1: idle"; do
        wipe
        rm -f ./*
        # shellcheck disable=SC2086  # several words
        job 0: create "$CASE" steps 2 log "$FAST/locked.log" never lock-log log "$FAST/solver.log" residual log - "last words" \
            all: barrier $ending
        eventually run_is_over
        same "$(cat solver.log) $(grep -c 'last words' "$OUT")" "residual 1"
        holds case.h5 2
    done
}

@test "so are gfortran's, on a rank that has no protected file" {
    program "$BUILT/logs" "$WORK"
    same "$(cat new.log twenty.log | xargs)" "residual 1e-3 step 100"
    cause_is signal 0
}

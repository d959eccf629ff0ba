#!/usr/bin/env bats
# A parallel file that was never flushed, and a failure with its rank 0 outside HDF5.

source "$BATS_TEST_DIRNAME/helpers.bash"

@test "an abort, a crash or an exit, of a worker or of rank 0" {
    for stack in "${STACKS[@]}"; do
        for how in "abort:abort 42" signal:segv "exit:exit 3"; do
            for rank in 0 1; do
                use "$stack" "$how" $rank
                # shellcheck disable=SC2086  # several words
                fails all: grid-create "$CASE" grid-steps 5 $rank: ${how#*:} all: barrier
                saved flushed 5
                cause_is "${how%%:*}" $rank
                [ "$STATUS" != 0 ]
            done
        done
    done
}

@test "every layout and way of writing, on three ranks, in place and on the fast path" {
    path=$CASE
    for stack in "${STACKS[@]}"; do
        for options in independent latest,chunked gzip latest,gzip,metadata metadata,points; do
            use "$stack" $options
            if [ "$path" = "$CASE" ]; then path=case.h5; else path=$CASE; fi
            RANKS=3 fails all: grid-with $options grid-create "$path" grid-steps 4 2: abort 42 all: barrier
            saved flushed 4
            same "$(report '.files[0] | "\(.took_out) \(.notes)"')" "null null"
        done
    done
}

@test "after earlier flushes, and with more metadata than HDF5 keeps dirty" {
    use mpich
    fails all: grid-width 24 grid-create "$CASE" grid-steps 3 grid-flush grid-steps 600 1: segv all: barrier
    saved flushed 603
}

@test "a rank that finalizes or exits 0 with the file open, and so waits in HDF5" {
    for case in "mpich 1: finalize" "ompio 0: finalize" "mpich 0: exit 0"; do
        read -r stack rank how <<<"$case"
        use "$stack" "$rank $how"
        # shellcheck disable=SC2086  # several words
        LIMIT=15 fails all: grid-create case.h5 grid-steps 5 "$rank" $how all: barrier
        saved flushed 5
        cause_is deadlock "${rank%:}"
    done
}

@test "ranks that all exit have HDF5 close the file, as they would without ftshim" {
    use mpich
    fails all: grid-create "$CASE" grid-steps 5 exit 3
    saved closed 5
}

@test "SIGTERM, and a hang with a worker stuck in HDF5" {
    use mpich
    start all: grid-create "$CASE" grid-steps 5 0: mark zero all: idle
    await zero
    kill -TERM "$(cat zero)"
    ends
    saved flushed 5
    use ompio
    FTSHIM_HANG_TIMEOUT=0.5 fails all: grid-create "$CASE" grid-steps 5 1: grid-close 0: barrier
    saved flushed 5
}

@test "several files, on subcommunicators whose rank 0 is another, and a serial file beside them" {
    for stack in mpich ompio; do
        use $stack
        RANKS=4 fails all: grid-create "$FAST/all.h5" grid-steps 2 grid 1 grid-among 21 grid 2 grid-among 3 \
            1,2: grid 1 grid-create "$FAST/pair.h5" grid-steps 3 3: grid-create lone.h5 grid-steps 4 \
            2: create "$FAST/serial.h5" steps 5 all: barrier 0: segv all: barrier
        same "$(report '[.files[] | "\(.source | sub(".*/"; "")) \(.rank) \(.state)"] | sort | join(", ")')" \
            "all.h5 0 flushed, lone.h5 3 flushed, pair.h5 2 flushed, serial.h5 2 flushed"
        holds all.h5 2
        holds pair.h5 3
        holds lone.h5 4
        INSPECT='' holds serial.h5 5
    done
}

@test "ranks that outlive another go on with their file as if nothing had happened" {
    use mpich
    LAUNCHER=(mpiexec.mpich -disable-auto-cleanup)
    RANKS=3 FTSHIM_TIMEOUT=2 start all: grid-among 01 0,1: grid-create "$CASE" grid-steps 3 all: barrier \
        2: _exit 0 0,1: await go grid-steps 2 grid-close mark closed idle
    eventually said "saved $CASE"
    holds case.h5 3
    touch go
    await closed
    holds "$CASE" 5
}

@test "a name with a prefix, a file reopened, and one made anew" {
    for stack in mpich romio; do
        use $stack
        fails all: grid-create "ufs:$CASE" grid-steps 2 grid-close grid-open "ufs:$CASE" grid-steps 2 1: abort 42 all: barrier
        saved flushed 4
        use $stack
        fails all: grid-create case.h5 grid-steps 9 grid-close grid-create case.h5 grid-steps 1 1: abort 42 all: barrier
        saved flushed 1
    done
}

@test "a rank that has written into space which rank 0 has yet to free is no flush" {
    use mpich
    fails all: grid-with independent grid-create "$CASE" grid-steps 2 grid-flush grid-steps 3 1: grid-frame abort 42 0: barrier
    saved rolled-back 2
    use mpich
    fails all: grid-with independent grid-create "$CASE" grid-steps 5 1: grid-frame abort 42 0: barrier
    unverified "they stopped at different points"
    ftshim check case.h5
}

@test "a last step that some ranks have yet to write is told of" {
    use mpich
    fails all: grid-with independent grid-create "$CASE" grid-steps 1 0: grid-frame abort 42 1: barrier
    state_is flushed
    noted "may lack some ranks' parts"
}

@test "FTSHIM_COMMITS=program publishes the program's last flush" {
    for how in "abort 42" "exit 3"; do
        use mpich "$how"
        # shellcheck disable=SC2086  # several words
        FTSHIM_COMMITS=program FTSHIM_FLUSH_INTERVAL=0.001 fails all: grid-create "$CASE" grid-steps 2 grid-flush grid-steps 20 $how
        saved rolled-back 2
    done
}

@test "a flush that the verifier rejects is taken back, in place too" {
    replace_verifier "exec $BUILT/doubter"
    for path in "$CASE" case.h5; do
        use mpich
        fails all: grid-create "$path" grid-steps 2 grid-flush grid-steps 3 1: abort 42 all: barrier
        saved rolled-back 2
        noted "a later commit failed verification"
    done
}

@test "Fortran and netCDF-4 above HDF5" {
    use mpich
    program "$BUILT/parallel-fortran" "$CASE"
    same "$STATUS $(h5dump -y -w 0 -d rows case.h5 | tr -dc '0-9,' | grep -o '101,102,201,202,301,302')" "42 101,102,201,202,301,302"
    state_is flushed
    use ompio
    start_program "$BUILT/parallel-netcdf" "$FAST/case.nc"
    ends
    same "$(ncdump -v rows case.nc | sed -n '/^ rows =/,$p' | tr -dc '0-9,')" 101,102,201,202,301,302
    state_is flushed
}

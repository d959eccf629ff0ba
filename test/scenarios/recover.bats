#!/usr/bin/env bats
# ftshim run, recover and check.

source "$BATS_TEST_DIRNAME/../helpers.bash"

dead_run() {
    start 0: width 100000 create "${1:-$CASE}" steps 3 flush steps 2 mark "$HERE/ready" all: idle
    await "$HERE/ready"
    kill_everything
}

@test "recover leaves a live run alone, finishes a dead one, and can be repeated" {
    start 0: create "$CASE" steps 3 flush steps 2 mark "$HERE/ready" all: idle
    await "$HERE/ready"
    same "$(stat -c %a "$FAST"/.ftshim-*)" 700
    run -0 ftshim recover
    printed "still alive"
    kill_everything
    run -1 ftshim status
    printed " lost "
    cd /
    run -0 ftshim recover "$WORK/"
    printed "saved $CASE"
    run -0 ftshim recover "$WORK"
    holds "$WORK/case.h5" 3
    same "$(ls "$WORK") $(ls -A "$FAST")" "case.h5 case.h5"
    cause_is killed null
}

@test "recover waits for a run that is dying" {
    start 0: create "$CASE" steps 3 flush steps 2 mark "$HERE/ready" all: idle
    await "$HERE/ready"
    eventually lists_file
    mapfile -t pids < <(job_pids)
    kill -STOP "${pids[@]}"
    ftshim recover 3>&- &
    recovery=$!
    eventually grep -q nanosleep "/proc/$recovery/wchan"
    kill_everything
    wait "$recovery"
    holds case.h5 3
}

@test "two recoveries at once publish once" {
    dead_run
    ftshim recover 3>&- &
    ftshim recover
    wait $!
    holds case.h5 3
    same "$(ls)" case.h5
}

@test "a spoiled journal or record is refused by name, and nothing is changed" {
    dead_run
    for file in "$FAST"/.ftshim-*/*.{undo0,record}; do
        cp -p "$file" "$HERE/good"
        for spoil in "truncate -s 0" "truncate -s 30" "sed -i 1s/^\(.\{8\}\)./\19/" "sed -i 1s/FTSHIM/ftshim/" "ln -sf $HERE/good"; do
            LC_ALL=C $spoil "$file"
            run -1 ftshim recover
            printed "$file (is|has a newer)"
            same "$(ls)" ""
            rm "$file"
            cp -p "$HERE/good" "$file"
        done
    done
    ftshim recover
    holds case.h5 3
}

@test "another user's journal is refused" {
    [ "$(id -u)" = 0 ] || skip "only root can give a file away"
    dead_run
    chown nobody "$FAST"/.ftshim-*/*.undo0
    run -1 ftshim recover
    printed "undo0 is owned by another user"
    same "$(ls)" ""
}

@test "after a reboot a file is unverified" {
    unshare --mount true 2>/dev/null || skip "another boot id needs a mount namespace"
    dead_run
    echo 00000000-0000-0000-0000-000000000000 >"$HERE/boot"
    run -1 unshare --mount sh -c "mount --bind '$HERE/boot' /proc/sys/kernel/random/boot_id && ftshim recover"
    printed "rebooted"
    report '.files[0].state' | grep -xE 'unverified|damaged'
}

@test "a file that something else has changed is not rolled back" {
    dead_run case.h5
    printf x | dd of=case.h5 bs=1 seek=500000 conv=notrunc status=none
    cp case.h5 "$HERE/before"
    run -1 ftshim recover
    printed "something else has changed it"
    cmp case.h5 "$HERE/before"
}

@test "a file whose fast path is gone is reported lost" {
    dead_run
    rm -r "$FAST"
    run -1 ftshim recover
    printed "could not save $CASE"
    state_is lost
}

@test "the stored formats of release 1 still open" {
    # The folder of a run whose host was lost in the middle of a mirror update.
    tar --no-same-owner -xzf "$ROOT/test/formats/1.tar.gz"
    ftshim recover
    holds case.h5 20
    run -1 ftshim report
    printed "rolled-back"
}

# put_number FILE OFFSET HEX
put_number() {
    printf '%b' "$(printf '%016x\n' "0x$3" | fold -w2 | tac | sed 's/^/\\x/' | tr -d '\n')" |
        dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "and so does format 2" {
    # Two hosts were lost with two parallel files open, of which b.h5 has had its last flush.
    tar --no-same-owner -xzf "$ROOT/test/formats/2.tar.gz"
    for name in a b; do # an archive cannot keep the inode that a record names
        record=$(folder)/parallel/$name.record
        put_number "$record" 32 "$(printf %x "$(stat -c %i fast/$name.h5)")"
        put_number "$record" 16 "$(tail -c +25 "$record" | xxhsum -H3 | grep -oE '[0-9a-f]{16}')"
    done
    ftshim recover
    state_is "rolled-back flushed"
    INSPECT=$BUILT/inspect-grid
    holds a.h5 2
    holds b.h5 3
}

@test "and format 3" {
    # A host was lost, and had mirrored a file in a folder.
    tar --no-same-owner -xzf "$ROOT/test/formats/3.tar.gz"
    ftshim recover
    holds case.h5 12
    holds ckpt/case.h5 12
}

@test "run sets the preload and its flags, and exits as the command did" {
    mkdir elsewhere
    command_job ftshim run --work-dir elsewhere --commits=Program -- mpiexec.mpich -n 2 "$BUILT/actor.mpich" \
        0: create "$CASE" steps 3 flush steps 2 abort 42
    same "$STATUS" 42
    holds elsewhere/case.h5 3
    same "$(ls -A "$FAST")" case.h5
    run -7 ftshim run sh -c 'exit 7'
    run -143 ftshim run -- sh -c 'kill $$'
    run -127 ftshim run -- no-such-program
}

@test "run exits 1 if the command hid a failure" {
    command_job ftshim run -- sh -c "mpiexec.mpich -n 2 '$BUILT/actor.mpich' 1: abort 42 all: barrier; true"
    same "$STATUS" 1
}

@test "run waits for a rescue that Open MPI does not" {
    HURRY=1 command_job ftshim run -- mpiexec.openmpi -n 2 "$BUILT/actor.openmpi" 0: width 10000000 create "$CASE" steps 1 flush raise 9
    holds case.h5 1
}

@test "run finishes the rescue when the guardian is killed too" {
    start_command ftshim run -- mpiexec.mpich -n 2 "$BUILT/actor.mpich" 0: create "$CASE" steps 3 flush steps 2 mark ready all: idle
    await ready
    kill_everything
    holds case.h5 3
}

@test "run passes signals on" {
    start_command ftshim run -- mpiexec.mpich -n 2 "$BUILT/actor.mpich" 0: create "$CASE" steps 5 mark ready all: idle
    await ready
    kill -TERM "$(tr -d ' ' <"/proc/$JOB/task/$JOB/children")"
    finish
    holds case.h5 5
    cause_is terminated null
}

@test "run works inside the launcher" {
    PRELOAD='' program ftshim run -- "$BUILT/actor.mpich" 0: create "$CASE" steps 5 all: barrier 1: segv all: barrier
    holds case.h5 5
    cause_is signal 1
}

@test "a wrong call exits 2 and says why" {
    for call in "" frobnicate run "run --timeout soon true" "run --bogus true" "run --restarts x true" "run --timeout" \
        check "recover /no/such" "status /no/such" "report nothing" snapshot "doctor /no/such"; do
        # shellcheck disable=SC2086  # several words
        run -2 ftshim $call
        printed .
    done
}

@test "check names the state of each kind of file" {
    job 0: with gzip create ok.h5 steps 5 close create open.h5 steps 5 flush shell "cp open.h5 left-open.h5" close
    : >empty.h5
    echo text >not-hdf5.h5
    head -c 5000 ok.h5 >truncated.h5
    cp ok.h5 corrupt.h5
    chunk=$(/usr/bin/python3 -c "import h5py; print(h5py.File('ok.h5')['state'].id.get_chunk_info(1).byte_offset)")
    printf rubbish | dd of=corrupt.h5 bs=1 seek=$((chunk + 50)) conv=notrunc status=none
    start 0: create in-use.h5 mark ready all: await go
    await ready
    run -1 ftshim check --json {ok,empty,truncated,not-hdf5,left-open,in-use,corrupt,unreadable}.h5
    jq -e 'length == 8 and all(.path == .state + ".h5")' <<<"$output"
    before=$(cksum {ok,truncated,not-hdf5,in-use,corrupt}.h5)
    run -1 ftshim check --repair ./*.h5
    printed "empty.h5: empty: removed it"
    printed "left-open.h5: ok: cleared"
    same "$(cksum {ok,truncated,not-hdf5,in-use,corrupt}.h5)" "$before"
    [ ! -e empty.h5 ]
    holds left-open.h5 5
}

@test "check waits for a dying job to let go of its files" {
    job 0: create open.h5 steps 5 flush shell "cp open.h5 locked.h5 && cp open.h5 opened.h5" close
    sh -c 'touch open; sleep 0.6' <opened.h5 3>&- &
    flock locked.h5 sh -c 'touch locked; sleep 0.3' 3>&- &
    await open
    await locked
    ftshim check --repair locked.h5 opened.h5
    holds locked.h5 5
    holds opened.h5 5
}

@test "check finds a changed value by the report's checksum" {
    job 0: create "$CASE" steps 5 abort 42
    ftshim check case.h5
    state=$(/usr/bin/python3 -c "import h5py; print(h5py.File('case.h5')['state'].id.get_offset())")
    printf x | dd of=case.h5 bs=1 seek="$state" conv=notrunc status=none
    run -1 ftshim check case.h5
    printed "case.h5: corrupt: .*checksum"
}

@test "a filter that is not installed does not keep a file from being published" {
    cat >job.py <<'END'
import h5py, sys
from mpi4py import MPI
file = h5py.File(sys.argv[1], "w")
file.create_dataset("a", data=range(9999), compression="lzf")
MPI.COMM_WORLD.Abort(42)
END
    MPI=openmpi RANKS=1 program /usr/bin/python3 job.py "$CASE"
    state_is flushed
    /usr/bin/python3 -c "import h5py; assert list(h5py.File('case.h5')['a'][:]) == list(range(9999))"
    run -0 ftshim check case.h5
    printed "needs filter 32000"
}

@test "recover says what it saved even if the report cannot take it, and when nothing was left" {
    dead_run
    run -1 strace -o /dev/null -P "$(folder)/report.json" -e inject=rename,renameat:error=EIO ftshim recover
    printed "saved $CASE as"
    printed "cannot write .*report.json"
    ftshim recover
    state_is rolled-back
    run -0 ftshim recover
    printed "nothing is left to save"
}

@test "another user's report or manifest is not acted on" {
    [ "$(id -u)" = 0 ] || skip "only root can give a file away"
    dead_run
    for file in "$(folder)" "$(folder)"/report.json "$(folder)"/hosts/*.json; do
        chown nobody "$file"
        run -1 ftshim recover
        printed "$file is owned by another user"
        same "$(ls) $(report .outcome)" " running"
        chown root "$file"
    done
}

@test "the lock and claims that release 1 left are no obstacle" {
    dead_run
    ln -s "1@gone" "$(folder)/report.lock"
    ftshim recover
    holds case.h5 3
}

#!/usr/bin/env bats
# A healthy job cannot tell, and bad settings stop it before it has cost anything.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "a healthy job sees and prints the same, and leaves only its report" {
    for MPI in mpich openmpi; do
        PRELOAD='' program "$BUILT/transparent.$MPI" "$CASE"
        mv "$OUT" "$HERE/bare"
        program "$BUILT/transparent.$MPI" "$CASE"
        same "$STATUS" 0
        said recovered
        diff "$HERE/bare" "$OUT"
        same "$(report .outcome)" completed
        same "$(ls -A "$(folder)") $(ls -A)" "report.json .ftshim"
        same "$(find "$FAST" -name '.ftshim*')" ""
    done
}

@test "the report is there when MPI_Init returns, and the guardian is gone when mpiexec does" {
    start 0: shell 'cp .ftshim/*/report.json early' mark ready await go
    await ready
    same "$(jq -r .outcome early)" running
    pid=$(guardian)
    run -1 grep -qa LD_PRELOAD "/proc/$pid/environ"
    touch go
    finish
    is_dead "$pid"
}

@test "a program without MPI is unaffected, and the library needs only libc" {
    # shellcheck disable=SC2016  # for the inner shell
    run --separate-stderr env LD_PRELOAD="$SHIM" PMI_RANK=0 FTSHIM_TIMEOUT=bad \
        bash -c 'echo a >f; mv f g; cat g; rm g; (kill -TERM $BASHPID) & wait $!; exit $?'
    same "$status $output $(ls -A)" "143 a "
    run -0 env LD_PRELOAD="$SHIM" /usr/bin/python3 -c "import h5py; f = h5py.File('x.h5', 'w'); f['a'] = 1; f.flush()"
    same "$output$(ls -A)" x.h5
    same "$(readelf -d "$SHIM" | grep -o 'library: \[.*' | grep -v ld-linux)" "library: [libc.so.6]"
}

@test "an exception through an MPI call is caught, and the call is known to be over" {
    RANKS=1 FTSHIM_FLUSH_INTERVAL=0.001 program "$BUILT/exceptions" "$CASE"
    same "$STATUS $(cat "$OUT")" "0 thrown through MPI"
    holds "$CASE" 3000
}

@test "a bad setting stops the job with one message" {
    for setting in FTSHIM_TIMEOUT=soon FTSHIM_WORK_DIR=/no/such/place FTSHIM_POLICY=retry; do
        command_job env LD_PRELOAD="$SHIM" "$setting" mpiexec.mpich -n 3 "$BUILT/actor.mpich" all: mark started
        same "$STATUS $(grep -c . "$OUT") $(ls -A)" "1 1 "
        said "^ftshim: $setting: "
    done
    said "rescue\|stage-out\|exec\|abort"
}

@test "an unknown variable gets the nearest name" {
    FTSHIM_TIMOUT=3 job
    same "$STATUS $(cat "$OUT")" "0 ftshim: warning: FTSHIM_TIMOUT is not a setting; did you mean FTSHIM_TIMEOUT?"
}

@test "a current directory that cannot be written gives one warning" {
    cd /proc
    job 0: create "$CASE" steps 5 close
    same "$STATUS $(grep -c . "$OUT")" "0 1"
    said "not protected.*FTSHIM_WORK_DIR"
    holds "$CASE" 5
}

@test "ranks without the preload get a message, not a hang" {
    FTSHIM_TIMEOUT=1 command_job mpiexec.mpich -n 1 "$BUILT/actor.mpich" all: barrier : \
        -n 1 env LD_PRELOAD="$SHIM" "$BUILT/actor.mpich" all: barrier
    [ "$STATUS" != 0 ]
    said "some ranks probably lack the preload"
}

@test "a local connection without the secret changes nothing and blocks nothing" {
    start 0: create "$CASE" steps 5 mark ready all: await go 1: abort 42 all: barrier
    await ready
    /usr/bin/python3 - "ftshim/$(report .run)/$(uname -n)" <<'END' 3>&-
import os, socket, sys, time
strangers = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(40)]
for number, stranger in enumerate(strangers):
    stranger.connect("\0" + sys.argv[1])
    if number % 2:
        stranger.send(b"a" * (47 + number))
        assert stranger.recv(100) == b""
assert not os.path.exists("case.h5")
open("go", "w").close()
deadline = time.time() + 10
while not os.path.exists("case.h5"):
    assert time.time() < deadline
    time.sleep(0.01)
END
    finish
    holds case.h5 5
    cause_is abort 1
}

#!/usr/bin/env bats
# A parallel file whose ranks are on several hosts. The work directory is the only disk they share.

source "$BATS_TEST_DIRNAME/../parallel/helpers.bash"
source "$BATS_TEST_DIRNAME/hosts.bash"

setup() {
    common_setup
    make_cluster
    ACTOR=$BUILT/grid.mpich RANKS=3
    LAUNCHER=("${HEAD[@]}" "${HYDRA[@]}" -hosts "h1,h2,h3")
}


afresh() { rm -rf ./* .ftshim; }
only_report_is_left() { [ "$(ls -A "$(folder)")" = report.json ]; }
recovers() { on head ftshim recover >"$HERE/recovery" || return; ! grep -q "still alive" "$HERE/recovery"; }
recovers_with_doubt() { on head ftshim recover | grep "something else has changed it"; }
pid_of() { job_pids ".rank == $1" | grep .; }

# As if its heartbeat had stopped an hour ago, which spares the wait for that.
lose_host() {
    remove_host "$1"
    touch -c -d -1hour "$(folder)/hosts/$1.json"
}

@test "a healthy job is flushed across hosts, and leaves only its report" {
    FTSHIM_LOG=debug FTSHIM_FLUSH_INTERVAL=0.01 job all: grid-create case.h5 grid-wander 4 1 grid-close take-leave
    same "$STATUS" 0
    said "by ftshim"
    holds case.h5 4
    eventually only_report_is_left
}

@test "the last flush, when a rank on another host fails" {
    for how in "abort 42" segv; do
        afresh
        # shellcheck disable=SC2086  # several words
        fails all: grid-with metadata grid-create case.h5 grid-steps 4 2: $how all: barrier
        saved flushed 4
    done
}

@test "a fast path that the hosts share, under Open MPI" {
    mkdir "$HERE/buffer"
    command_job "${HEAD[@]}" ftshim run --fast-path "$HERE/buffer" -- "${OPEN_MPI[@]}" -n 4 "$BUILT/grid.openmpi" \
        all: grid-create "$HERE/buffer/case.h5" grid-steps 2 grid-flush grid-steps 2 3: raise 9 all: grid-steps 1
    saved rolled-back 2
}

@test "random kills of a rank, or of a whole host, give exact commits" {
    layouts=(plain independent "latest,gzip,metadata" "chunked,points")
    RANDOM=${SEED:-1}
    for ((round = 0; round < ${ROUNDS:-6}; round++)); do
        afresh
        victim=$((round / 3 % 3))
        echo "round $round"
        start all: grid-with "${layouts[round % 4]}" grid-create case.h5 grid-solve 1000000 1 step
        await step
        pid=$(eventually pid_of $victim)
        sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
        if ((round % 3)); then
            kill -KILL "$pid"
            ends
        else
            lose_host "h$((victim + 1))"
            finish
            eventually recovers
            add_node $((victim + 1))
        fi
        step=$("$INSPECT" case.h5)
        [ "$step" -ge "$(cat step)" ]
        report '.files[] | "\(.state) \(.verified)"' | grep -xE '(rolled-back|flushed) true'
        same "$(report '.files | length')" 1
    done
}

@test "each host's old bytes are those of the last commit, whatever it has cached" {
    echo "cb_nodes 1" >"$HERE/one-aggregator"
    for hints in /dev/null "$HERE/one-aggregator"; do
        afresh
        ROMIO_HINTS=$hints FTSHIM_COMMITS=program ACTOR=$BUILT/columns fails case.h5
        state_is rolled-back
        same "$(h5dump -d /u -y -w 1 case.h5 | grep -oP '^ *\K\d+(?=,?$)' | sort -u | xargs)" 4
    done
}

@test "the version before is whole, though each host copies a part that others wrote" {
    fails all: grid-width 240000 grid-create case.h5 grid-steps 2 grid-flush grid-steps 1 grid-close grid-create case.h5 grid-steps 1 \
        barrier 2: raise 9 all: barrier
    saved rolled-back 3
    holds case.h5.previous 3
}

# stall_host HOST: its locks stay, as those of a lost host do on NFS 3, and its heartbeat is an hour old.
stall_host() {
    mapfile -t STALLED < <(processes_on "$1")
    kill -STOP "${STALLED[@]}"
    touch -c -d -1hour "$(folder)/hosts/$1.json"
}

stalls_h3() {
    start all: grid-create case.h5 grid-steps 2 grid-flush grid-steps 2 barrier 0: mark ready all: idle
    await ready
    for host in h1 h2 h3; do stall_host $host; done
    for host in h1 h2; do lose_host $host; done
    cp case.h5 "$HERE/found"
}

@test "a silent host that still has its locks leaves a sound copy, and the file as it is" {
    stalls_h3
    eventually recovers
    saved rolled-back 2 case.h5.rescued
    cmp case.h5 "$HERE/found"
    kill -KILL "${STALLED[@]}"
    for pid in "${STALLED[@]}"; do eventually is_dead "$pid"; done
    eventually recovers
    saved rolled-back 2
    [ ! -e case.h5.rescued ]
}

@test "a missing manifest does not prove its host's ranks dead" {
    stalls_h3
    rm "$(folder)/hosts/h3.json"
    # A copy has no lock, as on a file system whose locks other hosts do not see.
    shard=$(folder)/parallel/2-0.strand
    cp "$shard" "$HERE/shard"
    mv "$HERE/shard" "$shard"
    run -1 on head ftshim recover
    printed "rank 2 on h3 may still be writing it"
    cmp case.h5 "$HERE/found"
}

@test "a rank that is stuck in a write is not waited for while Hydra waits for the rescue" {
    FTSHIM_TIMEOUT=4 start all: grid-create case.h5 grid-steps 2 grid-flush grid-steps 2 stuck-write stuck
    await stuck
    kill -KILL "$(cat stuck)"
    ends
    saved rolled-back 2
}

@test "a host that is lost is waited for only until its heartbeat has stopped" {
    start all: grid-create case.h5 grid-steps 2 grid-flush grid-steps 2 0: mark ready all: idle
    await ready
    remove_host h2
    HURRY=1 finish
    PATIENCE=30 eventually reports '.files[0].state' rolled-back
    holds case.h5 2
}

@test "a host that is only cut off may still be writing, and one whose journal is missing proves nothing" {
    FTSHIM_TIMEOUT=2 start all: grid-create case.h5 grid-steps 2 grid-flush grid-steps 2 0: mark ready await go abort 42 all: idle
    await ready
    on head ip link set to-h3 down
    touch go
    eventually said "rank 2 on h3 may still be writing it"
    cp case.h5 "$HERE/found"
    for host in h1 h2 h3; do lose_host $host; done
    finish
    rm "$(folder)"/parallel/2-0.strand
    run -1 on head ftshim recover
    report '.files[0].reason' | grep "one of its ranks is missing"
    cmp case.h5 "$HERE/found"
}

@test "a next job on NFS or any disk that the hosts share is not rolled back" {
    start all: grid-create case.h5 grid-steps 2 grid-flush grid-steps 2 barrier 0: mark ready all: idle
    await ready
    first=$(folder)
    kill_processes
    fails all: grid-create case.h5 grid-steps 7 grid-close take-leave
    PATIENCE=40 eventually recovers_with_doubt
    holds case.h5 7
    same "$(jq -r '.files[0].state' "$first/report.json")" unverified
}

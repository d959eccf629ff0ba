#!/usr/bin/env bats
# Deadlocks and restart points over four hosts.

source "$BATS_TEST_DIRNAME/../restart/helpers.bash"
source "$BATS_TEST_DIRNAME/hosts.bash"

@test "a deadlock over four hosts is ended and explained" {
    program "$BUILT/mistakes.mpich" ring
    said "a cycle: rank 0 in MPI_Recv waits for rank 3"
    LAUNCHER=("${HEAD[@]}" "${OPEN_MPI[@]}" -x LD_PRELOAD -x TMPDIR)
    program "$BUILT/mistakes.openmpi" subcommunicator
    said "rank 1 waits in MPI_Allreduce for rank 3"
    same "$(report .cause.kind)" deadlock
    h5ls case.h5 | grep result
}

@test "so is one beside transfers that have not been waited for" {
    LAUNCHER=("${HEAD[@]}" "${OPEN_MPI[@]}" -x LD_PRELOAD -x TMPDIR)
    RANKS=2 program "$BUILT/mistakes.openmpi" open_transfers
    said "these ranks send before they receive"
    same "$(report .cause.kind)" deadlock
}

@test "a message that the network holds up is none, even beside a send that has been buffered" {
    LAUNCHER=("${HEAD[@]}" "${OPEN_MPI[@]}" -x LD_PRELOAD --mca btl_tcp_port_min_v4 20000 --mca btl_tcp_port_range_v4 100)
    RANKS=2 start_program "$BUILT/lookalikes.openmpi" held_up_message
    await ready
    # The guardians still reach each other.
    on h1 nft -f - <<<'table inet test { chain in { type filter hook input priority 0;
        tcp sport 20000-20100 drop; tcp dport 20000-20100 drop; }; }'
    touch go
    sleep 9
    [ ! -e arrived ]
    on h1 nft delete table inet test
    finish
    same "$STATUS $(report .outcome)" "0 completed"
}

@test "a large message on a slow link is none" {
    on h1 tc qdisc add dev eth0 root tbf rate 8mbit burst 32kb latency 100ms
    LAUNCHER=("${HEAD[@]}" "${OPEN_MPI[@]}" -x LD_PRELOAD)
    program "$BUILT/lookalikes.openmpi" large_message
    same "$STATUS $(report .outcome)" "0 completed"
    silent
}

@test "the restart point is of one step on all hosts" {
    for place in "$FAST" "$WORK"; do
        for interface in posix hdf5; do
            find "$WORK" -mindepth 1 -delete
            for host in h1 h2 h3 h4; do on $host find "$FAST" -mindepth 1 -delete; done
            FTSHIM_WORK_DIR=$WORK program env -C "$place" "$BUILT/rewriter.mpich" per-rank $interface crash
            eventually run_is_over
            ftshim restore --for-restart --to "$WORK/point"
            same "$(for rank in 0 1 2 3; do values_in "point/state.$rank"; done | uniq -c | xargs)" "240000 3"
        done
    done
}

@test "the restart point of parallel files that all hosts overwrite is of one step" {
    for habit in overwrite-each open-each; do
        find "$WORK" -mindepth 1 -delete
        program "$BUILT/rewriter-parallel.mpich" $habit parallel-hdf5 crash
        eventually run_is_over
        ftshim restore --for-restart --to "$WORK/point"
        same "$(for field in 0 1 2; do values_in "point/state.$field"; done | uniq -c | xargs)" "60000 3"
    done
}

# The hosts may have mirrored once before the program wrote all of this, so each waits for the contents.
has_mirrors() { [ "$(find "$(folder)/mirror" -name '*.data' -exec "$BUILT/inspect" {} \; | grep -cx 3)" = 4 ]; }

has_whole_copy() {
    local copy
    for copy in "$(folder)"/points/*; do
        [ "$(find "$copy" -name log | wc -l) $(grep -rlx second "$copy" | wc -l)" != "4 4" ] || return 0
    done
    return 1
}

@test "with no setting, a lost host leaves a restart point of one step, and its open file" {
    script=(all: with salt create "$FAST/rank%d.h5" steps 3 flush)
    for word in first second; do
        for rank in 0 1 2 3; do script+=("$rank:" put "$FAST/state.$rank" "$word"); done
        script+=(all: barrier sleep 0.3)
    done
    LIMIT=$((140 * ${SLOWNESS:-1})) start "${script[@]}" barrier idle
    PATIENCE=100 eventually has_whole_copy
    eventually has_mirrors
    sleep $((2 * ${SLOWNESS:-1}))
    remove_host h3
    finish
    PATIENCE=60 eventually sh -c 'ftshim recover; test -e rank2.h5'
    holds rank2.h5 3
    ftshim restore --for-restart --to "$WORK/point"
    same "$(cat point/state.{0,1,2,3} | xargs)" "second second second second"
}

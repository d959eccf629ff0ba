#!/usr/bin/env bats
# Failures, recovery and mirrors on four hosts, with the work directory on a real shared file system.

source "$BATS_TEST_DIRNAME/../helpers.bash"
source "$BATS_TEST_DIRNAME/../cluster/hosts.bash"
source "$BATS_TEST_DIRNAME/moosefs.bash"

setup() {
    common_setup
    [ -c /dev/fuse ] || skip "it needs FUSE"
    make_cluster
    start_moosefs
    LAUNCHER=("${HEAD[@]}" env -C "$WORK" "${HYDRA[@]}" -hosts "h1,h2,h3,h4")
    everyone=(all: with salt create "$FAST/rank%d.h5" steps 3 flush steps 2 barrier)
}


all_hold() { for rank in 0 1 2 3; do eventually holds "rank$rank.h5" "$1"; done; }
afresh() { rm -rf ./* .ftshim; sleep 1.1; } # for the other clients' caches
all_listed() { [ "$(grep -l '"source"' "$(folder)"/hosts/*.json | wc -l)" = 4 ]; }
mirrors() { [ "$(grep -c 'mirrored commit' "$OUT")" -ge 4 ]; }

@test "a healthy job leaves only its report" {
    job "${everyone[@]}" take-leave
    same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
    eventually run_is_over
}

@test "an abort, a crash and a SIGKILL save every host's files" {
    for how in "abort:abort 42" signal:segv "killed:raise 9"; do
        afresh
        # shellcheck disable=SC2086  # several words
        FTSHIM_COMMITS=program job "${everyone[@]}" 2: ${how#*:} all: recv 2
        all_hold 3
        eventually run_is_over
        cause_is "${how%%:*}" 2
        within h2 ftshim check rank{0..3}.h5
    done
}

@test "files that want one name each get their own, and displace nothing silently" {
    echo earlier >case.h5
    job all: with salt create "$CASE" steps 4 barrier 3: abort 42 all: recv 3
    eventually run_is_over
    same "$(report '[.files[].destination] | unique | length') $(cat case.h5.~1~)" "4 earlier"
    for file in $(report '.files[].destination'); do holds "$file" 4; done
}

# Not a parallel one: without ftshim too, ROMIO's writes from several hosts stall on MooseFS.
@test "files in place are rolled back" {
    FTSHIM_COMMITS=program job all: with salt create "rank%d.h5" steps 3 flush steps 2 barrier 1: raise 9 all: idle
    eventually run_is_over
    same "$(report .cause.kind)" killed
    all_hold 3
}

@test "after a kill of the whole job, all hosts recover at once" {
    start "${everyone[@]}" 0: mark ready all: idle
    await ready
    eventually all_listed
    kill_everything
    for host in h1 h2 h3 h4; do
        on $host ftshim recover --local 3>&- &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
    all_hold 3
    eventually state_is "rolled-back rolled-back rolled-back rolled-back"
}

@test "a snapshot and a report from another host, and the mirrors once the hosts are lost" {
    FTSHIM_LOG=debug FTSHIM_SYNC_INTERVAL=0.2 FTSHIM_FLUSH_INTERVAL=0 start "${everyone[@]}" 0: mark ready all: idle
    await ready
    eventually all_listed
    eventually mirrors
    mirrored() { within head ftshim snapshot --output "$HERE/snapshot" || return; for rank in 0 1 2 3; do holds "$HERE/snapshot/rank$rank.h5" 3 || return; done; }
    eventually mirrored
    within head ftshim report | grep "ranks 0-3 outside MPI"
    mapfile -t pids < <(job_pids)
    kill -STOP "${pids[@]}"
    for host in h1 h2 h3 h4; do remove_host $host; done
    recovered() { ! within head ftshim recover | grep "still alive"; }
    PATIENCE=40 eventually recovered
    all_hold 3
}

#!/usr/bin/env bats
# Jobs on four hosts.

source "$BATS_TEST_DIRNAME/../helpers.bash"
source "$BATS_TEST_DIRNAME/hosts.bash"

setup() {
    common_setup
    make_cluster
    everyone=(all: with salt create "$FAST/rank%d.h5" steps 3 flush steps 2 barrier)
}


all_hold() {
    for rank in 0 1 2 3; do holds "rank$rank.h5" "$1"; done
}

all_hosts_list_a_file() { [ "$(grep -l '"source"' "$(folder)"/hosts/*.json | wc -l)" = 4 ]; }

all_flushed_or_committed() {
    for rank in 0 1 2 3; do "$BUILT/inspect" "rank$rank.h5" | grep -xE '3|5'; done
}

block_guardians() {
    # MPI and Hydra are kept to these ports, so the rest are the guardians'.
    export MPIR_CVAR_CH3_PORT_RANGE=20000:20100 UCX_TCP_PORT_RANGE=20200-20400
    on h1 nft -f - <<<'table inet test { chain in { type filter hook input priority 0;
        iifname eth0 tcp flags syn / syn,ack tcp dport > 20400 drop; }; }'
}

@test "a healthy job on four hosts leaves only its report" {
    job "${everyone[@]}" take-leave
    same "$STATUS $(report .outcome) $(ls -A "$(folder)") $(cat "$OUT")" "0 completed report.json "
    for host in h1 h2 h3 h4; do
        same "$(processes_on $host | wc -l) $(on $host find "$FAST" -name '.ftshim*')" "1 "
    done
}

@test "a failure on a remote host saves every host's files" {
    for how in "abort:abort 42" signal:segv; do
        rm -rf ./* .ftshim
        # shellcheck disable=SC2086  # several words
        job "${everyone[@]}" 2: ${how#*:} all: recv 2
        all_hold 5
        cause_is "${how%%:*}" 2
        same "$(report .cause.host)" h3
    done
}

@test "connections grow with hosts, not ranks" {
    LAUNCHER=("${HEAD[@]}" "${HYDRA[@]}" -hosts "h1:1,h2:3")
    start all: barrier 0: mark ready all: await go 3: abort 42 all: idle
    await ready
    links() { [ "$(on h1 ss -Htnp state established | grep -c ftshim-guardian)" = 1 ]; }
    eventually links
    touch go
    finish
    cause_is abort 3
}

@test "start-up does not connect every rank to rank 0 under Open MPI" {
    command_job "${HEAD[@]}" ftshim run -- "${OPEN_MPI[@]}" -n 4 "$BUILT/actor.openmpi" \
        0: shell "ss -Htnp state established >links" mark counted all: await counted
    same "$STATUS" 0
    peers=$(awk '/actor/ && $4 ~ /^192\.0\.2\.[234]:/ { sub(/:.*/, "", $4); print $4 }' links | sort -u | wc -l)
    same "$peers" 2
}

@test "all ranks abort at once" {
    job "${everyone[@]}" abort 42
    same "$STATUS $(grep -c 'called MPI_Abort with' "$OUT")" "42 1"
    all_hold 5
}

@test "a SIGKILL on one host is rescued on the others" {
    job "${everyone[@]}" 1: raise 9 all: idle
    cause_is killed 1
    holds rank1.h5 3
    for rank in 0 2 3; do holds "rank$rank.h5" 5; done
}

@test "a rank that exits alone on its host ends the job" {
    LIMIT=15 job "${everyone[@]}" 3: exit 0 all: idle
    [ "$STATUS" != 0 ]
    cause_is exit 3
    all_hold 5
}

@test "a deadlock across hosts" {
    LIMIT=20 job "${everyone[@]}" 0: recv -1
    same "$(report .cause.kind)" deadlock
    all_hold 5
}

@test "a host that is cut off leads to a save and a warning" {
    FTSHIM_LOG=debug FTSHIM_TIMEOUT=3 start "${everyone[@]}" 0: mark ready all: recv 3
    await ready
    eventually lists_file
    eventually said "host h4 has joined"
    on head ip link set to-h4 down
    eventually said "warning: host h4 has stopped answering; saving the files"
    eventually reports '.files | length' 4
    all_hold 5
    same "$(report .outcome)" running
}

@test "with TCP to rank 0's guardian dropped, the mailbox and the guardians still deliver" {
    block_guardians
    FTSHIM_LOG=debug FTSHIM_TIMEOUT=4 LIMIT=20 job "${everyone[@]}" 2: abort 42 0: lone-collectives all: idle
    said "rank 0 found rank 2's failure in the mailbox"
    eventually run_is_over
    cause_is abort 2
    holds rank0.h5 5
    holds rank2.h5 5
    all_flushed_or_committed
}

@test "with TCP dropped and rank 0 busy, the job ends in bounded time with the last commits" {
    block_guardians
    FTSHIM_TIMEOUT=2 LIMIT=15 job "${everyone[@]}" 2: abort 42 all: idle
    eventually run_is_over
    cause_is abort 2
    all_flushed_or_committed
}

@test "with TCP dropped, an exception is still the cause" {
    block_guardians
    FTSHIM_TIMEOUT=2 program /usr/bin/python3 "$ROOT/test/victims/faults.py" handled libmpich.so.12
    same "$(report '.cause | "\(.kind) \(.exception.message)"')" "abort density below zero"
}

@test "with TCP dropped, a healthy job is not held up" {
    block_guardians
    LIMIT=10 job "${everyone[@]}" take-leave
    same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
}

@test "ftshim run gets the preload to remote ranks under Hydra and Open MPI" {
    command_job "${HEAD[@]}" ftshim run --commits program -- "${HYDRA[@]}" -hosts h1,h2,h3,h4 -n 4 \
        "$BUILT/actor.mpich" "${everyone[@]}" 2: abort 42 all: idle
    all_hold 3
    rm ./*
    command_job "${HEAD[@]}" ftshim run --commits program -- "${OPEN_MPI[@]}" \
        -n 1 "$BUILT/actor.openmpi" "${everyone[@]}" idle : -n 3 "$BUILT/actor.openmpi" "${everyone[@]}" 2: abort 42 all: idle
    all_hold 3
}

@test "also behind env and time" {
    rm -rf ./* .ftshim
    command_job "${HEAD[@]}" ftshim run -- /usr/bin/time env FTSHIM_COMMITS=program "${OPEN_MPI[@]}" -n 4 "$BUILT/actor.openmpi" \
        "${everyone[@]}" 2: abort 42 all: recv 2
    all_hold 3
}

@test "FTSHIM_PORTS gets through a firewall" {
    block_guardians
    FTSHIM_PORTS="19000 - 19001" job "${everyone[@]}" 2: segv all: idle
    all_hold 5
    cause_is signal 2
}

beats_for() { [ "$(jq -r .voucher "$(folder)/hosts/$1.json")" = h1 ]; }

@test "rank 0's host beats for the others, until it stops hearing them" {
    start "${everyone[@]}" 0: mark ready all: idle
    await ready
    eventually beats_for h4
    touch -d -1hour "$(folder)/hosts/h4.json"
    run -0 on head ftshim report
    printed "ranks 0-3 outside MPI"
    on h4 kill -KILL "$(jq '.processes[0].pid' "$(folder)/hosts/h4.json")"
    eventually grep -q '"unheard"' "$(folder)/hosts/h1.json"
    same "$(find "$(folder)/hosts" -mmin +30 -name '*.json' -printf %f)" h4.json
    run -0 on head ftshim recover
    printed "still alive"
}

@test "and when the launcher is told to pass on little or nothing" {
    for options in "${HYDRA[*]} -hosts h1,h2,h3,h4 -genvlist UCX_TLS,UCX_NET_DEVICES:mpich" \
        "${HYDRA[*]} -hosts h1,h2,h3,h4 -genvnone -genv UCX_TLS tcp,self -genv UCX_NET_DEVICES eth0:mpich" \
        "${OPEN_MPI[*]} --mca mca_base_env_list HOME:openmpi"; do
        rm -f ./*
        # shellcheck disable=SC2086  # several words
        command_job "${HEAD[@]}" ftshim run --commits program -- ${options%:*} -n 4 "$BUILT/actor.${options##*:}" \
            "${everyone[@]}" 2: abort 42 all: idle
        all_hold 3
    done
}

@test "start-up does not bring MPICH's hang in MPI_Finalize on a job that sends nothing" {
    for layout in 3/h1,h2,h3 3/h1,h2:2 4/h1,h2,h3,h4 4/h1:2,h2,h3; do
        RANKS=${layout%/*} LAUNCHER=("${HEAD[@]}" "${HYDRA[@]}" -hosts "${layout#*/}")
        for ((late = 0; late < RANKS; late++)); do
            LIMIT=10 job all: sleep 0.3 "$late:" sleep 0.1
            same "$layout $late $STATUS" "$layout $late 0"
        done
    done
}

@test "MPICH's own hang in MPI_Finalize over TCP ends at the timeout" {
    LAUNCHER=("${HEAD[@]}" "${HYDRA[@]}" -hosts "h1,h2,h3")
    for _ in $(seq 30); do
        RANKS=3 FTSHIM_FINALIZE_TIMEOUT=1 job 0: create "$CASE" steps 5 all: allreduce 1: send 2 2: recv 1 send 0 0: recv 2
        [ "$STATUS" = 0 ] || break
    done
    [ "$STATUS" != 0 ] || skip "MPICH did not hang in 30 runs"
    same "$(report .cause.kind)" finalize-hang
    holds case.h5 5
    run -1 ftshim report
    printed "in MPI_Finalize from actor.c"
}

@test "rank 0's host is removed, and the job restarts on the others from its mirror" {
    printf 'h%d\n' 1 2 3 4 >hosts
    LIMIT=$((90 * ${SLOWNESS:-1})) start_command "${HEAD[@]}" ftshim run --restarts 2 --hostfile hosts --sync-interval 0.1 --commits program \
        --policy stage-out --timeout $((5 * ${SLOWNESS:-1})) -- "${HYDRA[@]}" -f '{hostfile}' -n 3 "$BUILT/actor.mpich" \
        0: resume case.h5 "$CASE" all: solve 200 10000 step await go 0: close all: barrier take-leave
    eventually at_least 80 step
    remove_host h1
    touch go
    finish
    same "$STATUS $(report '"\(.outcome) \(.attempt) \(.host)"')" "0 completed 2 h2"
    said "leaving out host h1"
    holds case.h5 200
    [ "$("$BUILT/inspect" case.h5.~1~)" -gt 40 ]
}

@test "a large job's hosts post their news, and every value is saved" {
    copy_build
    cp "$BUILT/guardian-of-many" "$HERE/tree/libexec/ftshim/ftshim-guardian"
    job "${everyone[@]}" 2: abort 42 all: recv 2
    eventually run_is_over
    cause_is abort 2
    state_is "flushed flushed flushed flushed"
    all_hold 5
    rm -r ./* .ftshim
    start "${everyone[@]}" 0: mark ready all: idle
    await ready
    eventually all_hosts_list_a_file
    kill_everything
    for host in h2 h3 h4; do on $host ftshim recover --local; done
    same "$(find "$(folder)/news" -name '*.json' | wc -l)" 3
    on h1 ftshim recover --local
    state_is "rolled-back rolled-back rolled-back rolled-back"
    all_hold 3
    [ ! -e "$(folder)/news" ]
}

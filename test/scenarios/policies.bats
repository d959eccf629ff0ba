#!/usr/bin/env bats
# Recovery policies, and restarts.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "abort: ftshim stands aside" {
    FTSHIM_POLICY=abort job 0: create "$CASE" steps 5 abort 42
    same "$STATUS $(ls -A)" "42 "
    silent
}

@test "stage-out publishes after success, before the launcher returns" {
    for MPI in mpich openmpi; do
        rm -rf ./*
        HURRY=1 FTSHIM_POLICY=stage-out job all: create "$FAST/rank%d.h5" steps 5 0: close 1: steps 1
        same "$STATUS $(report .outcome) $(cat "$OUT")" "0 completed "
        holds rank0.h5 5
        holds rank1.h5 6
        await_guardians
        same "$(ls -A "$(folder)")" report.json
    done
}

@test "exec runs once, after the files and the report, and names stay text" {
    # shellcheck disable=SC2016  # for the policy's shell
    HURRY=1 RANKS=3 FTSHIM_POLICY=rescue,exec FTSHIM_EXEC='sleep 0.2; jq -r ".files[0].destination" "$FTSHIM_REPORT" >>seen' \
        job 0: create "$FAST/\$(touch x);.h5" steps 5 all: barrier abort 42
    same "$(cat seen) $(report .exec.status)" "$WORK/\$(touch x);.h5 0"
    holds "$(cat seen)" 5
    [ ! -e x ]
}

@test "a command that fails or hangs is reported, and costs no data" {
    for case in "exit 3:exited with status 3" "sleep 99:did not end within FTSHIM_TIMEOUT"; do
        rm -rf ./*
        FTSHIM_TIMEOUT=1 FTSHIM_POLICY=exec FTSHIM_EXEC=${case%%:*} LIMIT=6 job 0: create "$CASE" steps 5 abort 42
        said "FTSHIM_EXEC: the command ${case#*:}"
        same "$STATUS" 42
        holds case.h5 5
    done
}

@test "a solver that is killed five times ends with the right values" {
    # Each attempt goes 50 steps further, and then waits to be killed.
    touch go6
    # shellcheck disable=SC2016  # for the inner shell
    start_command ftshim run --restarts 10 --commits program --policy stage-out -- sh -c 'exec mpiexec.mpich -n 2 "$0" \
        0: resume case.h5 "$1" all: solve $((FTSHIM_ATTEMPT * 50)) 2000 step await "go$FTSHIM_ATTEMPT" 0: close' \
        "$BUILT/actor.mpich" "$CASE"
    RANDOM=7
    for attempt in 1 2 3 4 5; do
        eventually reports .attempt "$attempt"
        eventually lists_file
        eventually at_least $((attempt * 50 - 45 + RANDOM % 30)) step
        kill -KILL "$(job_pids ".rank == $((RANDOM % 2))")"
    done
    finish
    same "$STATUS $(report '"\(.outcome) \(.attempt)"')" "0 completed 6"
    holds case.h5 300
    same "$(jq -r '"\(.outcome) \(.attempt)"' "$(report .previous_report)")" "failed 5"
}

@test "the worked example resumes from its rescued file" {
    command_job ftshim run --restarts 3 --commits program --policy stage-out -- mpiexec.mpich -n 2 "$BUILT/solver" "$FAST"
    same "$STATUS $(grep -v ftshim: "$OUT" | grep -E '^(starting|the sum)' | xargs)" \
        "0 starting after step 0 starting after step 40 starting after step 80 the sum is 10100"
    h5dump -d state sum.h5 | grep "100, 10100"
}

@test "later attempts get the restart command and the earlier report" {
    # shellcheck disable=SC2016  # for the inner shell
    command_job ftshim run --restarts 1 --restart-command 'echo "$FTSHIM_ATTEMPT $(jq .cause.code "$FTSHIM_PREVIOUS_REPORT")" >seen' \
        -- mpiexec.mpich -n 2 "$BUILT/actor.mpich" 1: abort 42 all: barrier
    same "$STATUS $(cat seen)" "0 2 42"
}

runs_made() { find .ftshim -name report.json | wc -l; }

# Under Open MPI, because Hydra now and then exits 1 for the abort of a lone rank.
@test "no restart once they are used up" {
    command_job ftshim run --restarts 2 -- mpiexec.openmpi -n 1 "$BUILT/actor.openmpi" 0: resume case.h5 "$CASE" steps 1 abort 42
    same "$STATUS $(runs_made)" "42 3"
    said "not restarting: all 2 restarts are used up"
    holds case.h5 3
}

@test "no restart of a job that completed, whatever becomes of the command" {
    command_job ftshim run --restarts 2 -- sh -c "mpiexec.mpich -n 2 '$BUILT/actor.mpich'; exit 3"
    same "$STATUS $(runs_made) $(report .outcome)" "3 1 completed"
    said "not restarting: .* after the job had completed"
}

@test "no restart after two like failures with nothing new" {
    job 0: create case.h5 steps 1 close
    command_job ftshim run --restarts 9 -- mpiexec.openmpi -n 1 "$BUILT/actor.openmpi" 0: resume case.h5 "$CASE" abort 42
    same "$STATUS $(runs_made)" "42 3"
    said "not restarting: two attempts in a row failed the same way and committed nothing new"
}

@test "no restart after a request to stop, to ftshim or to a rank" {
    for whom in ftshim rank; do
        rm -rf ./* .ftshim
        start_command ftshim run --restarts 9 -- mpiexec.mpich -n 2 "$BUILT/actor.mpich" 0: mark ready all: idle
        await ready
        [ "$whom" = rank ] || tr -d ' ' <"/proc/$JOB/task/$JOB/children" >ready
        kill -TERM "$(cat ready)"
        finish
        same "$(runs_made)" 1
        said "not restarting: the job was asked to stop"
    done
}

# The job runs here whatever the host file says, and only notes what it was given.
with_hosts() {
    # shellcheck disable=SC2016  # for the inner shell
    command_job ftshim run --restarts 3 --hostfile hosts "$@" -- sh -c 'paste -sd, "$0" >>given; exec "$@"' '{hostfile}' \
        mpiexec.mpich -n 2 "$BUILT/actor.mpich" 0: resume case.h5 "$CASE" steps 1 abort 42
}

@test "a host that was the cause twice, or fails its probe, gives way to a spare" {
    printf '# all\r\n%s:2\r\n\r\ndead slots=2\r\nspare:2 # idle\r\n' "$(uname -n)" >hosts
    # shellcheck disable=SC2016  # for the probe's shell
    with_hosts --probe 'test "$1" != dead'
    same "$(xargs <given)" "$(uname -n):2,dead slots=2,spare:2 $(uname -n):2,spare:2 spare:2 spare:2"
    said "leaving out host dead: it is unreachable"
    said "leaving out host .*: it has been the cause twice"
}

@test "no restart with too few hosts" {
    printf '%s\nother\n' "$(uname -n)" >hosts
    with_hosts
    same "$(runs_made)" 2
    said "not restarting: too few hosts are left"
}

@test "a host file must be there, and be used" {
    run -2 ftshim run --hostfile hosts -- echo '{hostfile}'
    printed "cannot read hosts"
    run -2 ftshim run -- echo '{hostfile}'
}

#!/usr/bin/env bats
# What is told of a deadlock, and jobs that only look like one.

source "$BATS_TEST_DIRNAME/../causes/helpers.bash"

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader

line() { echo "$1:$(grep -nE "(/\*|#|!) $2( \*/)?$" "$BATS_TEST_DIRNAME/$1" | cut -d: -f1)"; }
looks() { program "$BUILT/lookalikes.$MPI" "$1"; }
starts_to_look() { start_program "$BUILT/lookalikes.$MPI" "$1"; }
finishes_unwarned() {
    same "$STATUS $(report .outcome)" "0 completed"
    silent
}

@test "the report has each wait, and a graph that Graphviz reads" {
    RANKS=4 program "$BUILT/mistakes.mpich" skipped_collective
    explain
    same "$(report '.cause.waits[1] | del(.rest) | tojson')" \
        '{"ranks":[1],"call":"MPI_Recv","waits_for":[0],"tag":9,"communicator":"MPI_COMM_WORLD","line":"'"$(line mistakes.c receive)"'"}'
    same "$(report '.cause.waits[0] | "\(.ranks) \(.waits_for) \(.tag)"')" "[0,2,3] [1] null"
    ftshim report --dot | dot -Tplain >plain
    same "$(grep -c ^node plain) $(grep -c ^edge plain)" "2 2"
    grep 'ranks 0,2-3.*MPI_Allreduce from mistakes.c' plain
    job 0: abort 42 1: idle
    run -1 ftshim report --dot
    printed "has no graph"
}

@test "Fortran's is told with its line" {
    program "$BUILT/tags"
    tells "rank 1 waits for tag 2 from rank 0, which has sent tag 1" "rank 0 waits in MPI_Recv for rank 1, .* at $(line tags.F90 receive)"
}

@test "a Python exception on the way is the cause" {
    MPI=openmpi program /usr/bin/python3 "$BATS_TEST_DIRNAME/blocks.py" barrier
    same "$(report .cause.kind)" deadlock
    tells "rank 1 on .* raised ValueError: density below zero" "$(line blocks.py raise)" "rank 0 waits in .* at $(line blocks.py reduce)"
    same "$(grep -c 'was in a deadlock' "$OUT")" 1
}

@test "so is a C++ one whose destructor closes a parallel file" {
    program "$BUILT/unwinding"
    same "$(report .cause.kind)" deadlock
    tells "rank 1 on .* raised diverged: density below zero"
}

@test "while another rank works, the files are saved and the job goes on" {
    RANKS=3 looks others_work
    same "$(grep -c 'warning: ranks 0-1 can never go on' "$OUT") $(grep -c 'the work is done' "$OUT")" "1 1"
    same "$(report .cause.kind)" deadlock
}

@test "another thread may send" {
    looks other_thread_sends
    finishes_unwarned
}

@test "a collective may be slow" {
    looks slow_collective
    finishes_unwarned
}

@test "sends that are to be buffered may wait for a stopped rank" {
    MPI=openmpi starts_to_look buffered_sends
    eventually said '^[0-9]+$'
    sleep 7
    kill -CONT "$(head -1 "$OUT")"
    finish
    finishes_unwarned
}

@test "a deadlock is left to a debugger until that lets go" {
    start_program "$BUILT/mistakes.mpich" both_send
    eventually lists_file
    timeout 30 strace -o /dev/null -e trace=none -p "$(job_pids '.rank == 1')" 3>&- &
    debugger=$!
    eventually said "will be ended once the debugger has let go"
    sleep 3
    reports .outcome running
    kill "$debugger"
    finish
    same "$(report .cause.kind)" deadlock
}

@test "a poll for ranks that have left is told of at once, and left alone" {
    starts_to_look polls_for_leaver
    PATIENCE=6 eventually said "warning: every rank that rank 0 polls for has left"
    eventually said "rank 0 waits in MPI_Iprobe for any rank"
    reports .outcome running
}

@test "a poll that finds nothing is no progress" {
    FTSHIM_HANG_TIMEOUT=0.5 LIMIT=10 looks polls_for_ever
    cause_is hang null
}

@test "a stall is told of once, and the job goes on" {
    FTSHIM_STALL_WARNING=1 start 0: create "$CASE" steps 3 recv 1 1: await go send 0
    eventually said "the waiting ends at rank 1, which is outside MPI"
    eventually holds case.h5 3
    [ "$(report .stalled_since)" != null ]
    sleep 1.5
    touch go
    finish
    same "$STATUS $(grep -c 'no rank has made progress' "$OUT") $(report .stalled_since)" "0 1 null"
    said "rank 0 in MPI_Recv"
}

@test "not if it has paused for a tenth as long before" {
    FTSHIM_STALL_WARNING=1.5 job all: sleep 1 barrier sleep 3 barrier
    finishes_unwarned
}

@test "a job that is ended in a stall says since when, and who waited where" {
    began=$(date +%s)
    starts_to_look stuck_outside
    sleep 12
    mapfile -t pids < <(job_pids '.rank != null')
    kill -TERM "${pids[@]}"
    finish
    tells "o rank had made progress since" "rank 0 waits in MPI_Recv for rank 1, .* at $(line lookalikes.c receive)"
    [ "$(report '.stalled_since | fromdate')" -le $((began + 4)) ]
    ftshim report | grep '^No rank had made progress since'
}

@test "a job whose launcher would wait for ever after a death is ended" {
    MPI=openmpi OMPI_MCA_orte_enable_recovery=1 LIMIT=15 looks dies
    cause_is killed 1
    said "the ranks that are left wait for one that has failed"
}

@test "not if it has asked for errors to be returned" {
    MPI=openmpi OMPI_MCA_orte_enable_recovery=1 starts_to_look handles_errors
    eventually said "report: "
    sleep 6
    run ! is_dead "$(job_pids '.rank == 0')"
}

@test "run ends a launcher that outlives its ranks, but not one whose rank's script goes on" {
    mkdir "$HERE/bin"
    printf '#!/bin/sh\nmpiexec.mpich "$@"\nexec sleep 100\n' >"$HERE/bin/mpiexec"
    chmod +x "$HERE/bin/mpiexec"
    LIMIT=15 command_job ftshim run -- "$HERE/bin/mpiexec" -n 2 "$BUILT/actor.mpich" 0: abort 42 1: idle
    said "the launcher has outlived all its ranks"
    # shellcheck disable=SC2016  # for the inner shell
    command_job ftshim run -- mpiexec.mpich -n 1 sh -c '"$0" all: barrier; sleep 8; echo copied' "$BUILT/actor.mpich"
    same "$STATUS $(cat "$OUT")" "0 copied"
}

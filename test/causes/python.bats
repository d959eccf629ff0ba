#!/usr/bin/env bats
# Python's exceptions and frames.

source "$BATS_TEST_DIRNAME/helpers.bash"

SCRIPT=$ROOT/test/victims/faults.py

python() { MPI=openmpi program /usr/bin/python3 "$@"; }

raised() {
    headline_is "rank 1 on .* raised ValueError: density below zero$"
    tells "update_density at .*/$(at faults.py "the raise")$" "fail at .*/$(at faults.py "the call")$"
    printed "^Run .* failed: rank 1 on .* raised ValueError: density below zero\.$"
    same "$(report '.cause.exception | [.type, .message, .frames[0].function, .frames[-1].function] | join(",")')" \
        "ValueError,density below zero,update_density,<module>"
}

@test "an uncaught exception is the headline, and the other ranks have their Python frames" {
    RANKS=3 python "$SCRIPT" raise
    raised
    cause_is deadlock 1
    printed "ranks 0,2 in MPI_Barrier from $(at faults.py "the wait") \(größe\)"
    printed "gather_norm at .*/$(at faults.py "the caller")$"
    printed "^Then rank 1 .* went to MPI_Finalize"
}

@test "under -m mpi4py, in a handler that aborts, and in an excepthook that does" {
    python -m mpi4py "$SCRIPT" raise
    headline_is "rank 1 on .* raised ValueError: density below zero$"
    cause_is abort 1
    for how in handled hook; do
        python "$SCRIPT" $how
        raised
        same "$STATUS $(report .cause.kind)" "3 abort"
    done
}

@test "one that comes at once is told, though ftshim's own thread is slow to start" {
    program strace -f -o /dev/null -e inject=gettid:delay_enter=300ms:when=1 /usr/bin/python3 "$SCRIPT" handled libmpich.so.12
    headline_is "rank 1 on .* raised ValueError: density below zero$"
}

@test "a handler that breaks does not hide it, but one may replace it" {
    python "$SCRIPT" broken-handler
    headline_is "rank 1 on .* raised ValueError: density below zero \(its handler then raised TypeError at $(at faults.py "the slip"): .*colour"
    tells "update_density at .*/$(at faults.py "the raise")$"
    python "$SCRIPT" replaced
    headline_is "rank 1 on .* raised OSError: no solution$"
    python "$SCRIPT" after-lookup
    headline_is "rank 1 on .* raised ValueError: density below zero$"
}

@test "one that has been dealt with is no cause" {
    python "$SCRIPT" recovered
    tells "called MPI_Abort with code 4" "fail at .*/$(at faults.py "the abort")$"
    same "$(report .cause.exception)" null
}

@test "a rank that raised and cannot end is the cause of the hang" {
    FTSHIM_HANG_TIMEOUT=0.5 python "$SCRIPT" thread
    raised
    same "$(report .cause.kind)" hang
}

@test "a crash in an extension has both kinds of frame, also through faulthandler" {
    for option in -B -Xfaulthandler; do
        python $option "$SCRIPT" crash
        tells "rank 1 on .* died of SIGSEGV" "update_density at .*/$(at faults.py "the crash")$"
        printed "#0 .*libc.so|#0 +__strlen"
        printed "ffi_call"
    done
}

@test "a message stays text, and has a limit" {
    python -m mpi4py "$SCRIPT" hostile
    tells 'raised ValueError: \\x1b\[2J\\udcff\\x00éé.*é \.\.\.'
    [[ $output != *$'\033'* ]]
    same "$(report '.cause.exception.message | length < 2020')" true
}

@test "an exception that cannot be put into words does not hold up the abort" {
    LIMIT=10 python "$SCRIPT" stuck
    same "$STATUS" 3
    cause_is abort 1
}

@test "a checkpoint that an exception has closed half written keeps the one before" {
    python -m mpi4py "$SCRIPT" checkpoint
    tells "restart from $WORK/state.h5.previous"
    h5dump -d second state.h5.previous | grep '(0): 1'
}

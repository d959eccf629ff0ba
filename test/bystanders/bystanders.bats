#!/usr/bin/env bats
# Healthy programs with unusual habits see what they see without ftshim.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# as_without HABIT...: it ends well and soon, and prints the same.
as_without() {
    local bare
    LIMIT=20 PRELOAD=${BESIDE:-} program "$BUILT/bystander.mpich" "$@"
    same "$STATUS" 0
    bare=$(sort "$OUT")
    eval "${BETWEEN:-}"
    LIMIT=20 PRELOAD="$SHIM ${BESIDE:-}" program "$BUILT/bystander.mpich" "$@"
    same "$STATUS $(sort "$OUT")" "0 $bare"
    eventually reports .outcome completed
}

@test "main ends with pthread_exit, before the last thread or after it" {
    as_without main-thread-leaves
    as_without main-thread-leaves early
    said "the exit handler ran"
}

@test "a program that needs nearly all of its descriptors has them" {
    ulimit -n 1024
    RANKS=1 as_without many-descriptors
    said "^640 sockets"
}

@test "a file that is written anew keeps its inode and its watchers, and refuses no reader" {
    RANKS=1 as_without watches
    said "^10 versions, one inode"
    as_without polls
}

@test "a signal handler may open and write files while the program allocates" { RANKS=1 as_without writes-in-handler; }

@test "a program keeps its record locks while it overwrites a file" {
    RANKS=1 as_without overwrites-under-lock
    same "$(grep -c 'the lock is held' "$OUT")" 2
}

@test "and while it deletes or replaces one that it has locked for reading" {
    RANKS=1 as_without replaces-under-lock
    same "$(grep -c 'the lock is held' "$OUT")" 3
}

@test "a lock file that is deleted has no link left" { RANKS=1 as_without sees-lock-file-go; }

make_large() { (ulimit -S -f unlimited; "$BUILT/checkpointer" create large.h5 close; truncate -s 24M large.h5); }

@test "a parallel file that is larger than ulimit -f can be replaced" {
    make_large
    ulimit -S -f 16000
    BETWEEN=make_large as_without replaces-large
}

@test "any thread may make a collective call while a parallel file is open" {
    for level in serialized multiple; do as_without any-thread-reduces $level; done
}

@test "ranks may take turns at any kind of edit" {
    export FTSHIM_FLUSH_INTERVAL=0.005
    for kind in link attribute type; do as_without edits-in-turn $kind; done
}

@test "every call of HDF5's that changes metadata is counted" {
    # shellcheck disable=SC2046  # several words
    "$ROOT/test/edits.py" mpicc.mpich $(pkg-config --cflags hdf5-mpich)
}

@test "a periodic flush needs no lock that the program does not" {
    echo "romio_cb_write enable" >hints
    export ROMIO_HINTS=$WORK/hints FTSHIM_FLUSH_INTERVAL=0.02
    BESIDE=$BUILT/lockless.so as_without writes-metadata-together
}

@test "a process with pinned memory is not copied at MPI_Finalize" {
    for memory in pinned held-back; do as_without leaves-file-open $memory; done
}

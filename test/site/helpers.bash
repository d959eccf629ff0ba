# What the scenarios of a site share. Their users must be able to reach a copy of the build.
# shellcheck disable=SC2034  # the variables are for the scenarios

source "$BATS_TEST_DIRNAME/../helpers.bash"

ALICE=60001 BOB=60002 TEAM=60000
FAILS=(0: create '%CASE%' steps 3 all: barrier 1: abort 42 all: barrier)

setup() {
    BATS_TEST_TMPDIR=$(mktemp -d /tmp/ftshim-site-XXXXXX)
    common_setup
    TREE=$HERE/tree
    mkdir -p "$TREE/etc"
    cp -r "$ROOT"/build/{bin,lib,libexec} "$BUILT/actor.mpich" "$TREE"
    chmod -R a+rX "$HERE"
    chmod 1777 "$FAST"
    PRELOAD=$TREE/lib/libftshim.so PATH=$TREE/bin:$PATH ACTOR=$TREE/actor.mpich
    FAILS=("${FAILS[@]/\%CASE\%/$CASE}")
}

teardown() {
    common_teardown
    rm -rf "$HERE"
}

needs_users() { [ "$(id -u)" = 0 ] || skip "it needs root, to be several users"; }
as() { setpriv --reuid="$1" --regid="$1" --groups=$TEAM "${@:2}"; }
launch_as() { LAUNCHER=(setpriv --reuid="$1" --regid="$1" --groups="$TEAM" mpiexec.mpich); }

# A run that was killed whole, with FILE (default $CASE) open. It has the newest folder in $WORK.
dead_run() {
    start 0: create "${1:-$CASE}" steps 3 flush steps 2 mark "$FAST/ready" all: idle
    await "$FAST/ready"
    kill_everything
    rm "$FAST/ready"
}

folder() { find "$WORK"/.ftshim* -mindepth 1 -maxdepth 1 -type d -printf '%f %p\n' | sort | tail -1 | cut -d' ' -f2-; }

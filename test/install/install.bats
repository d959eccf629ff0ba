#!/usr/bin/env bats
# Building, installing and using ftshim as a user who has no checkout and is not root.

source "$BATS_TEST_DIRNAME/../helpers.bash"

setup() {
    # The user must be able to reach it, and bats keeps its own folders private.
    BATS_TEST_TMPDIR=$(mktemp -d /tmp/ftshim-install-XXXXXX)
    common_setup
    USER=()
    [ "$(id -u)" != 0 ] || USER=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    USER+=(env -u MAKEFLAGS -u MAKELEVEL HOME="$HERE" PATH=/usr/bin:/bin)
    cp "$BUILT/actor.mpich" "$HERE/solver"
}

teardown() {
    common_teardown
    rm -rf "$HERE"
}

hand_over() { [ "$(id -u)" != 0 ] || chown -R nobody "$HERE"; }

# rescues SHELL-WORDS: they start a failing job, with the moved tree as $0.
rescues() {
    rm -rf case.h5 .ftshim
    command_job "${USER[@]}" bash -c "$1"' mpiexec.mpich -n 2 "$@"' "$HERE/moved tree" "$HERE/solver" \
        0: create "$CASE" steps 5 all: barrier 1: abort 42 all: barrier
    same "$STATUS" 42
    holds case.h5 5
    same "$(report '.files[0].notes')" null
}

# shellcheck disable=SC2016  # for the user's shell
works_when_moved() {
    rm -rf "$HERE/source"
    mv "$HERE/prefix" "$HERE/moved tree"
    rescues '"$0/bin/ftshim" run --'
    rescues 'LD_LIBRARY_PATH="$0/lib" LD_PRELOAD=libftshim.so'
    rescues 'source /usr/share/modules/init/bash; module use "$0/share/modulefiles"; module load ftshim; ftshim run --'
    for page in ftshim libftshim ftshim-store; do
        man -M "$HERE/moved tree/share/man" "$page" | grep -c NAME
    done
}

@test "from the tarball, with configure" {
    make -s -C "$ROOT" dist
    mkdir "$HERE/source"
    tar -xzf "$ROOT/ftshim-$(cat "$ROOT/VERSION").tar.gz" -C "$HERE/source" --strip-components=1
    rm "$ROOT"/ftshim-*.tar.gz
    hand_over
    "${USER[@]}" sh -c "cd '$HERE/source' && ./configure --prefix='$HERE/prefix' && make -sj2 && make -s install"
    works_when_moved
}

@test "from a git URL, with DESTDIR and uninstall" {
    git -c safe.directory='*' clone -q --bare "file://$ROOT" "$HERE/ftshim.git"
    hand_over
    "${USER[@]}" git clone -q "file://$HERE/ftshim.git" "$HERE/source"
    "${USER[@]}" make -sj2 -C "$HERE/source" install prefix="$HERE/prefix"
    "${USER[@]}" make -s -C "$HERE/source" install DESTDIR="$HERE/stage" prefix=/usr
    diff -r "$HERE/prefix" "$HERE/stage/usr"
    "${USER[@]}" make -s -C "$HERE/source" uninstall DESTDIR="$HERE/stage" prefix=/usr
    same "$(find "$HERE/stage" -type f)" ""
    works_when_moved
}

@test "the guide's commands lead from a checkout to a finished job" {
    git -c safe.directory='*' clone -q "file://$ROOT" "$HERE/source"
    # shellcheck disable=SC2016  # the fences of Markdown
    sed -n '/^```sh$/,/^```$/{/^```/!p}' "$ROOT/docs/guide.md" >"$HERE/guide"
    hand_over
    cd "$HERE/source"
    LIMIT=240 command_job "${USER[@]}" MAKEFLAGS=-sj2 bash -e "$HERE/guide"
    same "$STATUS $(grep -oP '^starting after step \K\d+' "$OUT" | xargs)" "0 0 40 80"
    said "^the job failed"
    said "was killed"
    said "sum.h5.*rolled-back"
    said "^the sum is 10100"
    h5dump "$HERE/first-run/sum.h5" | grep "100, 10100"
    h5dump "$HERE/first-run/sum.h5.~1~" | grep "40, 1640"
}

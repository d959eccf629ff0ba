#!/usr/bin/env bats
# An RPM with other folders than the default ones, its module under Lmod, and Apptainer.

source "$BATS_TEST_DIRNAME/../helpers.bash"

SITE=$ROOT/build/site

@test "the RPM's tree works where it is unpacked, also through Lmod" {
    make -s -C "$ROOT" dist
    mv "$ROOT"/ftshim-*.tar.gz "$HERE"
    # Debian's packages are unknown to rpm, and have other names.
    env -u MAKEFLAGS -u MAKELEVEL rpmbuild --quiet -tb --nodeps --with slurm --define "_topdir $HERE/rpm" --define "_libdir /usr/lib64/deep" \
        --define "_libexecdir /usr/helpers" --define "_sysconfdir /usr/settings" --define "optflags -O0" "$HERE"/ftshim-*.tar.gz >"$OUT" 2>&1
    mkdir "$HERE/root"
    rpm2archive <"$(echo "$HERE"/rpm/RPMS/*/ftshim-"$(cat "$ROOT/VERSION")"-*.rpm)" - | tar -xzC "$HERE/root"
    tree=$HERE/root/usr
    ls "$tree/helpers/ftshim/spank.so" "$tree/lib64/deep/libftshim.so"
    mkdir "$tree/settings"
    echo FTSHIM_COMMITS=program >"$tree/settings/ftshim.conf"
    for start in 'ftshim run --' LD_PRELOAD=libftshim.so; do
        rm -rf case.h5 .ftshim
        # shellcheck disable=SC2016  # for the inner shell
        command_job env PATH=/usr/bin:/bin bash -c 'source "$0"; module use "$1"; module load ftshim; '"$start"' mpiexec.mpich -n 2 "${@:2}"' \
            "$SITE/lmod/lmod/init/bash" "$tree/share/modulefiles" "$BUILT/actor.mpich" 0: create "$CASE" steps 3 flush steps 2 segv
        holds case.h5 3
        same "$(report '.files[0].verified')" true
        said "#0 +segv at process.c"
    done
}

# An image with the program and its libraries, and none of those that only ftshim needs.
make_image() {
    [ "$(id -u)" = 0 ] || skip "it needs root, for Apptainer without its set-user-ID helper"
    IMAGE=$HERE/image
    mkdir -p "$IMAGE"/{etc,proc,sys,dev,tmp,var/tmp,opt/ftshim,"$HERE"}
    touch "$IMAGE"/etc/{passwd,group,hosts,resolv.conf}
    ldd "$BUILT/actor.mpich" /bin/sh "$ROOT/build/portable/lib/libftshim.so" | grep -oP '/\S+(?= \(0x)' | sort -u | xargs cp --parents -L -t "$IMAGE" /bin/sh
    cp "$BUILT/actor.mpich" "$IMAGE/solver"
    CONTAINER=(env "PATH=$SITE/bin:$PATH" UCX_POSIX_USE_PROC_LINK=n apptainer --silent exec --no-privs --no-home --bind "$HERE")
}

@test "under Apptainer, a job is rescued by the bundle" {
    make_image
    PRELOAD='' program "${CONTAINER[@]}" --bind "$ROOT/build/bundle:/opt/ftshim" --env LD_PRELOAD=/opt/ftshim/lib/libftshim.so "$IMAGE" \
        /solver 0: create "$CASE" steps 3 all: barrier 1: segv all: barrier
    eventually run_is_over
    holds case.h5 3
    cause_is signal 1
    same "$(report '.files[0] | "\(.state) \(.verified)"')" "flushed true"
    said "#0 +segv at process.c"
}

@test "and is unharmed where only the variable, or only the library, gets in" {
    make_image
    program "${CONTAINER[@]}" "$IMAGE" /solver 0: create "$CASE" steps 3 all: allreduce
    same "$STATUS $(ls -A)" "0 "
    holds "$CASE" 3
    PRELOAD=$ROOT/build/portable/lib/libftshim.so
    mkdir -p "$IMAGE/${PRELOAD%/*}"
    program "${CONTAINER[@]}" --bind "${PRELOAD%/*}" "$IMAGE" /solver 0: create "$CASE" steps 4 all: allreduce
    same "$STATUS $(grep -c ftshim: "$OUT")" "0 1"
    said "warning: this job is not protected"
    holds "$CASE" 4
}

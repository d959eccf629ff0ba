#!/usr/bin/env bats
# The conda recipe, built from the tarball and installed.

source "$BATS_TEST_DIRNAME/../helpers.bash"

@test "the conda package rescues a job" {
    tool=$ROOT/build/rattler
    [ -x "$tool/bin/rattler-build" ] || micromamba create --quiet --yes --prefix "$tool" --channel conda-forge rattler-build patchelf
    make -s -C "$ROOT" dist
    mkdir "$HERE/source"
    tar -xzf "$ROOT/ftshim-$(cat "$ROOT/VERSION").tar.gz" -C "$HERE/source" --strip-components=1
    rm "$ROOT"/ftshim-*.tar.gz
    env -u MAKEFLAGS -u MAKELEVEL PATH="$tool/bin:$PATH" rattler-build build --recipe "$HERE/source/share/conda/recipe.yaml" \
        --channel conda-forge --output-dir "$HERE/channel" >"$OUT" 2>&1
    micromamba create --quiet --yes --prefix "$HERE/installed" --channel "file://$HERE/channel" --channel conda-forge ftshim
    command_job "$HERE/installed/bin/ftshim" run -- mpiexec.mpich -n 2 "$BUILT/actor.mpich" \
        0: create "$CASE" steps 5 all: barrier 1: abort 42 all: barrier
    holds case.h5 5
    same "$STATUS $(report '.files[0] | "\(.state) \(.verified)"')" "42 flushed true"
    same "$("$HERE/installed/bin/ftshim" --version)" "ftshim $(sed -n 's/^  version: //p' "$ROOT/share/conda/recipe.yaml")"
}

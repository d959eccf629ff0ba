#!/usr/bin/env bats
# ftshim run, beside what the command itself says of the ranks' environment.

source "$BATS_TEST_DIRNAME/../helpers.bash"

OTHER=$BUILT/saboteur.so
export SABOTAGE=none

# protected MPI OPTION...: the job is rescued by ftshim's settings, and ranks have what OPTION gives.
protected() {
    local mpi=$1
    shift
    echo "$*"
    rm -rf ./* .ftshim
    command_job ftshim run --commits program -- "mpiexec.$mpi" "$@" "$BUILT/actor.$mpi" \
        0: shell '/usr/bin/env >environment' create "$CASE" steps 3 flush steps 2 abort 42
    holds case.h5 3
}

@test "Open MPI's list of variables, from an option or a file" {
    protected openmpi --mca mca_base_env_list 'HOME;MINE=1' -n 2
    grep -x MINE=1 environment
    protected openmpi --mca mca_base_env_list "LD_PRELOAD=$OTHER;MINE=1" -n 2
    grep -x "LD_PRELOAD=$SHIM:$OTHER" environment
    mkdir "$HERE/.openmpi"
    printf '# mine\r\nmca_base_env_list = MINE=2\r\n' >"$HERE/.openmpi/mca-params.conf"
    HOME=$HERE protected openmpi -n 2
    grep -x MINE=2 environment
}

@test "the command's own LD_PRELOAD comes after ftshim" {
    for options in "openmpi -x LD_PRELOAD=$OTHER -n 2" "mpich -genv LD_PRELOAD $OTHER -n 2" \
        "mpich -env LD_PRELOAD=$OTHER -n 2" "mpich -n 2 env LD_PRELOAD=$OTHER"; do
        # shellcheck disable=SC2086  # several words
        protected $options
        grep -x "LD_PRELOAD=$SHIM:$OTHER" environment
    done
}

@test "a command that loses the preload gets a warning" {
    command_job ftshim run -- env -u LD_PRELOAD mpiexec.mpich -n 2 "$BUILT/actor.mpich"
    same "$STATUS" 0
    said "warning: no protected run was found"
}

@test "make deps asks for nothing that conflicts with LLVM's C++ library, and may remove nothing" {
    command -v apt-get >/dev/null || skip "it needs Debian"
    mkdir bin
    printf '#!/bin/sh\nexit 1\n' >bin/dpkg-query
    printf '#!/bin/sh\necho "$*" >asked\n' >bin/apt-get
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    chmod +x bin/*
    PATH=$PWD/bin:$PATH "$ROOT/scripts/install-deps" all
    grep -- --no-remove asked
    run -1 grep -w libunwind-dev asked
}

@test "run repeats what the guardian said after Open MPI had stopped listening" {
    replace_verifier "sleep 0.5; exec '$ROOT/build/libexec/ftshim/ftshim-verifier'"
    command_job ftshim run -- mpiexec.openmpi -n 1 "$BUILT/actor.openmpi" 0: create "$CASE" steps 3 flush raise 9
    said "^ftshim: rank 0 .* was killed"
    same "$(grep -c '^ftshim: saved .*case.h5' "$OUT") $(grep -c '^ftshim: report: ' "$OUT")" "1 1"
}

#!/usr/bin/env bats
# The site's configuration file, and programs that it leaves alone.

source "$BATS_TEST_DIRNAME/helpers.bash"

@test "the installed file holds, the environment wins, and doctor says which" {
    mkdir "$HERE/results"
    # shellcheck disable=SC2016  # for ftshim
    printf '\xef\xbb\xbf# site\r\nexport FTSHIM_WORK_DIR="${RESULTS}/"\r\n ftshim_commits = program # ours\r\n' >"$TREE/etc/ftshim.conf"
    export RESULTS=$HERE/results
    job 0: create "$CASE" steps 3 flush steps 2 abort 42
    holds "$RESULTS/case.h5" 3
    run -1 grep warning "$OUT"
    FTSHIM_COMMITS=all job 0: create "$CASE" steps 3 flush steps 2 abort 42
    holds "$RESULTS/case.h5" 5
    FTSHIM_COMMITS=all run -0 ftshim doctor
    printed "FTSHIM_WORK_DIR=.*, from $TREE/etc/ftshim.conf, line 2$"
    printed "FTSHIM_COMMITS=all, from the environment$"
    FTSHIM_CONFIG=$ROOT/share/examples/ftshim.conf run -0 ftshim doctor
    printed "FTSHIM_PORTS=50000-50099, from $ROOT/share/examples/ftshim.conf"
}

@test "a no-break space, as pasted from a web page, is a space" {
    printf '\xc2\xa0FTSHIM_COMMITS\xc2\xa0=\xe2\x80\xafprogram\xc2\xa0\n' >"$TREE/etc/ftshim.conf"
    job 0: create "$CASE" steps 3 flush steps 2 abort 42
    holds case.h5 3
}

@test "a fault in it gets one warning with its line, and stops no job" {
    printf '%s\n' 'FTSHIM_TIMEOUT = soon' 'FTSHIM_COMITS = all' 'nonsense' 'FTSHIM_POLICY = exec' 'FTSHIM_COMMITS = program' >"$TREE/etc/ftshim.conf"
    command_job ftshim run -- mpiexec.mpich -n 2 "$ACTOR" 0: create "$CASE" steps 3 flush steps 2 abort 42
    holds case.h5 3
    same "$(grep -oP 'warning: .*ftshim.conf, line \K\d' "$OUT" | sort | xargs)" "1 2 3 4"
    said "line 2 is ignored: .*did you mean FTSHIM_COMMITS"
    run -1 ftshim doctor
    printed "^4 problems"
    echo "FTSHIM_WORK_DIR = /proc/nowhere" >"$TREE/etc/ftshim.conf"
    job
    same "$STATUS" 0
    said "warning: this job is not protected"
    FTSHIM_CONFIG=$HERE/missing job
    same "$STATUS $(report .outcome)" "0 completed"
    said "missing is ignored: cannot read it"
}

@test "a skipped program runs as without ftshim, whatever the other settings" {
    for globs in "other, actor.*" "$TREE/" "*/tree/act*"; do
        # shellcheck disable=SC2016  # for the actor's shell
        FTSHIM_SKIP=$globs FTSHIM_TIMEOUT=soon job 0: create "$CASE" shell 'cat /proc/$PPID/task/*/comm >threads' abort 42
        same "$STATUS $(ls -A) $(grep -cx ftshim threads)" "42 threads 0"
        silent
    done
    FTSHIM_SKIP='actor.*' run -1 ftshim doctor "$ACTOR"
    printed "FTSHIM_SKIP names"
    FTSHIM_SKIP=actor job "${FAILS[@]}"
    holds case.h5 3
}

@test "a job of which one program is skipped runs, unprotected" {
    cp "$ACTOR" "$HERE/server"
    FTSHIM_SKIP=server RANKS=1 program "$ACTOR" all: allreduce : -n 1 "$HERE/server" all: allreduce
    same "$STATUS $(ls -A)" "0 "
    said "warning: this job is not protected: FTSHIM_SKIP names one of its programs"
}

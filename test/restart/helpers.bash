# What these scenarios share. Each judges the work directory once the fast path is gone.

source "${BASH_SOURCE[0]%/*}/../helpers.bash"

# shellcheck disable=SC2034  # for the scenarios
WAYS=(abort kill recover)

wipe() { find "$FAST" -mindepth 1 -delete; }

# fails WAY VERB...: a job on an empty fast path does that, and then fails that way.
fails() {
    local way=$1
    shift
    echo "$way"
    wipe
    find "$WORK" -mindepth 1 -delete
    fails_again "$way" "$@"
}

fails_again() {
    local way=$1
    shift
    case $way in
    abort) job "$@" all: barrier 1: abort 42 0: barrier ;;
    kill) job "$@" all: barrier 0: raise 9 1: idle ;;
    recover)
        rm -f "$HERE/ready"
        start "$@" all: barrier 0: mark "$HERE/ready" all: idle
        await "$HERE/ready"
        kill_everything
        ftshim recover >>"$OUT" 2>&1 || echo "recover exited with $?" >>"$OUT"
        ;;
    esac
    eventually run_is_over
}

# The values of the dataset x.
reads() { same "$(h5dump -d /x -y -w 0 "$1" | sed -n '/DATA {/{n;s/[ ,]//gp}')" "$2"; }

files_are() { same "$(find . -name .ftshim -prune -o ! -type d -printf '%P\n' | LC_ALL=C sort | xargs)" "$1"; }

# shellcheck disable=SC2034  # for the scenarios
HABITS=(truncate overwrite stay-open delete aside child empty-folder numbered alternating temporary per-rank per-field folders)

# runs_in PLACE PROGRAM...: it runs in PLACE/run. If it says that it is idle, it is killed together with its guardian.
runs_in() {
    echo "$MPI $*"
    wipe
    find "$WORK" -mindepth 1 -delete
    mkdir "$1/run"
    FTSHIM_WORK_DIR=$WORK start_program env -C "$1/run" "${@:2}"
    if [ "${*: -1}" = idle ]; then
        eventually said '^idle'
        kill_processes
        ftshim recover >>"$OUT" 2>&1
    else
        finish
    fi
    [ -z "$PRELOAD" ] || eventually run_is_over
}

# rewrites PLACE HABIT INTERFACE ENDING
rewrites() { runs_in "$1" "$(rewriter_for "$3")" "${@:2}"; }
rewriter_for() { if [ "$1" = parallel-hdf5 ]; then echo "$BUILT/rewriter-parallel.$MPI"; else echo "$BUILT/rewriter.$MPI"; fi; }

# rewrites_traced PLACE HABIT INTERFACE RANK OPTION...: one of the two ranks runs under strace. The job ends as $ENDING says.
rewrites_traced() {
    local plain=("$(rewriter_for "$3")" "$2" "$3" "${ENDING:-none}") traced next=(: -n 1 env -C "$1/run")
    traced=(strace -o "$HERE/trace" "${@:5}" "${plain[@]}")
    if [ "$4" = 0 ]; then set -- "$1" "${traced[@]}" "${next[@]}" "${plain[@]}"; else set -- "$1" "${plain[@]}" "${next[@]}" "${traced[@]}"; fi
    RANKS=1 runs_in "$@"
}

restore_after_wipe() {
    wipe
    ftshim restore --for-restart
}

values_in() {
    if head -c 4 "$1" | grep -qa HDF; then
        h5dump -b LE -o "$HERE/values" "$1" >/dev/null
        set -- "$HERE/values"
    fi
    od -An -v -td8 -w8 "$1"
}

# restores_step PLACE PATTERN: the newest values there are a whole checkpoint, of a step that matches.
restores_step() {
    local file found whole=60000
    restore_after_wipe || return
    [ ! -e "$1/run/state.1" ] || ! grep -qa per-rank "$(folder)/report.json" || whole=120000
    found=$(find "$1/run" -type f ! -name '*.~*~' ! -name '*.previous' | while read -r file; do values_in "$file"; done |
        awk '$1 >= 3 { count[$1]++ } END { for (step in count) print step, count[step] }' | sort | xargs)
    [[ $found =~ ^($2)\ $whole$ ]] || fail "the steps and their counts of values are '$found'"
}

restores_step_3() { restores_step "$1" 3; }

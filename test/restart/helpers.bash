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

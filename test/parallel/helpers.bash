# What the scenarios of parallel files share. Each is run on every stack of $STACKS.
# shellcheck disable=SC2034  # the variables are for the scenarios

source "${BASH_SOURCE[0]%/*}/../helpers.bash"

INSPECT=$BUILT/inspect-grid
STACKS=(mpich ompio romio)

# use STACK: MPICH with its ROMIO, or Open MPI with OMPIO or ROMIO. It also empties the folders.
use() {
    echo "on $*"
    MPI=openmpi
    [ "$1" != mpich ] || MPI=mpich
    ACTOR=$BUILT/grid.$MPI
    export OMPI_MCA_io=${1/romio/romio321}
    rm -rf "${WORK:?}"/* "$WORK/.ftshim" "${FAST:?}"/*
}

# Open MPI does not wait for the guardian.
ends() { finish; eventually run_is_over; }
fails() { start "$@"; ends; }

# saved STATE STEP [FILE]: the run has that one file.
saved() {
    same "$(report '.files[] | "\(.state) \(.verified)"')" "$1 true"
    holds "${3:-case.h5}" "$2"
}

unverified() {
    state_is unverified
    report '.files[0].reason' | grep -E "$1"
}

noted() { report '.files[0].notes[]' | grep -E "$1"; }

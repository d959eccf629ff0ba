# What the scenarios of causes share.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# Sets $output to the report.
explain() {
    eventually run_is_over
    run -1 ftshim report
}

# tells PATTERN...: each is on a line of ftshim's on standard error, and in the report.
tells() {
    explain
    for pattern in "$@"; do
        said "^ftshim: .*$pattern"
        printed "$pattern"
    done
}

headline_is() { grep -m1 '^ftshim:' "$OUT" | grep -E "^ftshim: $1" || fail "the headline is not: $1"; }

# at FILE MARK: "FILE:LINE" for the line of that victim which ends in the comment MARK.
at() { echo "$1:$(grep -nE "(/\*|#|!) $2( \*/)?$" "$ROOT/test/victims/$1" | cut -d: -f1)"; }

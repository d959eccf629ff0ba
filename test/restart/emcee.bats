#!/usr/bin/env bats
# A real program with a checkpoint.

source "$BATS_TEST_DIRNAME/helpers.bash"

@test "emcee, killed three times with its fast path wiped, ends with the chain of an undisturbed run" {
    /usr/bin/python3 -c 'import emcee' || skip "it needs python3-emcee, from make deps-all"
    sampler=(mpiexec.openmpi -n 1 /usr/bin/python3 "$ROOT/test/victims/sampler.py" "$CASE" 400)
    read -r chain _ < <(timeout 60 "${sampler[@]}" </dev/null | tail -1)
    # shellcheck disable=SC2016  # for the inner shell
    attempt='find "$0" -mindepth 1 -delete; if [ "$FTSHIM_ATTEMPT" -le 3 ]; then exec "$@" "0.0$FTSHIM_ATTEMPT"; else exec "$@"; fi'
    timeout 100 ftshim run --restarts 3 --restore -- sh -c "$attempt" "$FAST" "${sampler[@]}" </dev/null >"$OUT" 2>&1
    said "^$chain "
    same "$(ftshim status --json | jq -r 'map(.cause.kind // .outcome) | sort | join(" ")')" "completed killed killed killed"
    # Each attempt went on from the one before, and so did none of the work twice.
    same "$(grep -oP '^starting after step \K\d+' "$OUT" | awk '$1 >= 60 * (NR - 1)' | wc -l)" 4
    run ! grep warning: "$OUT"
}

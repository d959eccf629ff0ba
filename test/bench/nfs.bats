#!/usr/bin/env bats
# The write benchmarks in a work directory on NFS. `make bench` runs this in the guest of `make check-nfs`.

source "$BATS_TEST_DIRNAME/../helpers.bash"
source "$BATS_TEST_DIRNAME/../cluster/hosts.bash"



@test "what writing costs on NFS" {
    local before after figures
    LIMIT=600
    for work in nothing:1:1 nothing:1:2 overwrite:8:1 append:16:1 recreate:8:2 sparse:4096:2 prefilled:16:2 datasets:2000:1 reopen:50:1 files:50:1 \
        renames:50:1 raw-deleted:8:1 raw-aside:8:1 raw-numbered:8:1; do
        IFS=: read -r name size RANKS <<<"$work"
        figures=()
        for PRELOAD in '' "$SHIM"; do
            on h1 find "$WORK" -mindepth 1 -delete
            read -ra before < <(traffic)
            LAUNCHER=("${HEAD[@]}" "${OPEN_MPI[@]}" -x LD_PRELOAD --wdir "$WORK")
            program "$BUILT/bench-costs.$([ "$RANKS" = 1 ] && echo serial || echo parallel)-openmpi" "$name" "$size"
            same "$STATUS" 0
            read -ra after < <(traffic)
            figures+=("$(grep -oE '^[0-9]+\.[0-9]+' "$OUT")" $((after[0] - before[0])) $((after[1] - before[1])))
        done
        echo "# cost $name $size $RANKS ${figures[*]}" >&3
    done
}

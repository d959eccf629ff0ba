#!/usr/bin/env bats
# What a healthy job asks of an NFS server. It runs in the guest of `make check-nfs`.

source "$BATS_TEST_DIRNAME/../helpers.bash"
source "$BATS_TEST_DIRNAME/../cluster/hosts.bash"

@test "flushes leave the bytes in the client's cache, as they do without ftshim" {
    local script=(create case.h5) file_bytes=320000 before after
    for value in {1..20}; do script+=(u "$value" v "$value" flush); done
    read -r before _ < <(traffic)
    checkpoints "${script[@]}" close
    read -r after _ < <(traffic)
    checkpoint_is case.h5 20 20
    same "$(((after - before) / file_bytes))" 1
}

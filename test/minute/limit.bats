#!/usr/bin/env bats
# A time limit, with a work directory that is too slow for a whole copy in the grace period.

source "$BATS_TEST_DIRNAME/../helpers.bash"

# Writes to it go through a loop device whose speed a control group limits.
slow_work_directory() {
    local groups=/sys/fs/cgroup/blkio limit=blkio.throttle.write_bps_device rate=$1 device
    [ -d $groups ] || groups=/sys/fs/cgroup limit=io.max rate=wbps=$1
    truncate -s 20G "$HERE/disk"
    PATH=$PATH:/sbin mkfs.ext4 -qF -E lazy_itable_init=1,lazy_journal_init=1 "$HERE/disk"
    mount -o loop,sync "$HERE/disk" "$WORK" 2>/dev/null || skip "it needs a loop device"
    MOUNTS+=("$WORK")
    cd "$WORK" || return
    device=$(mountpoint -d "$WORK")
    GROUP=$groups/ftshim-test-$$
    if ! mkdir "$GROUP" || ! echo "$device $rate" >"$GROUP/$limit"; then skip "it needs a control group that limits a disk"; fi 2>/dev/null
    # shellcheck disable=SC2016  # for the inner shell
    LAUNCHER=(sh -c 'echo $$ >"$0/cgroup.procs" && exec mpiexec.mpich "$@"' "$GROUP")
}

@test "4 GB are saved within a grace period of 30 s, over a link that needs 120 s" {
    slow_work_directory $((4096 * 1024 * 1024 / 120))
    began=$SECONDS
    SLURM_JOB_END_TIME=$(($(date +%s) + 170)) LIMIT=220 FTSHIM_LOG=debug \
        start 1: with salt width $((4096 * 1024 * 1024 / 8)) create "$CASE" flush all: idle
    sleep 170
    ended=$SECONDS
    kill -TERM "$(job_pids '.rank == 1')"
    finish
    echo "# $(stat -c %s case.h5) bytes, $((SECONDS - ended)) s after the signal, which came after $((ended - began)) s" >&3
    [ $((SECONDS - ended)) -lt 30 ]
    [ "$(stat -c %s case.h5)" -ge $((4096 * 1024 * 1024)) ]
    state_is flushed
}

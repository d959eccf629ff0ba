# A real Slurm with one node, on the loopback interface of a namespace of its own.

# start_slurm [LINE...]: with those lines in place of the epilog's.
start_slurm() {
    local state=$BATS_FILE_TMPDIR
    export SLURM_CONF=$state/slurm.conf
    sed "s|^PATH=|PATH=$ROOT/build/bin:|" "$ROOT/share/examples/epilog" >"$state/epilog"
    chmod +x "$state/epilog"
    head -c 128 /dev/urandom >"$state/key"
    chmod 600 "$state/key"
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
SelectType=select/cons_tres
KillWait=5
ReturnToService=2
MpiDefault=pmi2
$(printf '%s\n' "${@:-Epilog=$state/epilog}")
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
END
    # With a second address, the resolver counts IPv4 as configured.
    # shellcheck disable=SC2016  # for the inner shell
    unshare --net --uts --mount sh -c '
        hostname localhost; ip link set lo up; ip address add 192.0.2.1/32 dev lo
        munged --foreground --force --key-file="$1/key" --socket="$1/munge" --pid-file="$1/munged.pid" --seed-file="$1/seed" &
        until [ -S "$1/munge" ]; do sleep 0.05; done
        slurmctld -D & slurmd -D &
        echo $$ >"$1/namespace"
        wait' sh "$state" >"$state/log" 2>&1 3>&- &
    eventually node_is_idle
}

slurm() { nsenter --net --uts --target "$(cat "$BATS_FILE_TMPDIR/namespace")" "$@"; }
node_is_idle() { [ "$(slurm sinfo -h -o %T)" = idle ]; }
queue_is_empty() { [ -z "$(slurm squeue -h)" ]; }

stop_slurm() {
    local daemon pid
    for daemon in slurmd slurmctld munged; do
        if pid=$(cat "$BATS_FILE_TMPDIR/$daemon.pid") && kill "$pid"; then eventually is_dead "$pid" || true; fi
    done
}

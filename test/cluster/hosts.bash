# Four hosts, h1 to h4, and a head that holds their bridge. Each is a set of namespaces that one
# sleeping process keeps alive. A host has its own name, fast path and shared memory.
# shellcheck disable=SC2034  # the variables are for the scenarios

setup() {
    common_setup
    make_cluster
}

teardown() {
    common_teardown
    remove_cluster
}

# on HOST COMMAND...
on() {
    local host=$1
    shift
    nsenter --all --target "$(cat "$HERE/pids/$host")" env -C "$WORK" "$@"
}

add_host() {
    local host=$1
    # shellcheck disable=SC2016  # for the inner shell
    unshare --net --uts --ipc --mount sh -ec '
        hostname "$1"
        mount --bind "$2/names" /etc/hosts
        mount -t tmpfs tmpfs /dev/shm
        mount -t tmpfs tmpfs "$3"
        ip link set lo up
        echo $$ >"$2/pids/.$1" && mv "$2/pids/.$1" "$2/pids/$1"
        exec sleep 600' sh "$host" "$HERE" "$FAST" 3>&- &
    disown
    await "$HERE/pids/$host"
}

# add_node NUMBER: makes that host, or makes it anew, and puts it on the head's bridge.
add_node() {
    local i=$1
    rm -f "$HERE/pids/h$i"
    add_host "h$i"
    on head sh -ec "ip link delete to-h$i 2>/dev/null || true
                    ip link add to-h$i type veth peer name eth0 netns $(cat "$HERE/pids/h$i") address 02:00:00:00:00:0$i
                    ip link set to-h$i master eth0 up"
    # Each host also has an address that all share, and one that no other can reach.
    on "h$i" sh -ec "ip link add spare type bridge; ip link set spare up
                     ip address add 198.51.100.1/24 dev spare; ip address add 203.0.113.$i/32 dev spare
                     ip address add 192.0.2.$i/24 dev eth0; ip link set eth0 up"
    [ -z "${NFS_EXPORT:-}" ] || mount_work "h$i"
}

# Under `make check-nfs`, this machine serves the work directory, and each node is a client of its own.
serve_work() {
    ip link delete to-head 2>/dev/null || true
    ip link add to-head type veth peer name to-server netns "$(cat "$HERE/pids/head")"
    ip address add 192.0.2.200/24 dev to-head
    ip link set to-head up
    on head ip link set to-server master eth0 up
}

mount_work() {
    on "$1" busybox mount -t nfs4 -o "vers=4.2,addr=192.0.2.200,clientaddr=192.0.2.${1#h}" "192.0.2.200:${WORK#"$NFS_EXPORT"}" "$WORK"
}

# The bytes and the round trips of the first two clients so far.
traffic() {
    for host in h1 h2; do on $host cat /proc/self/mountstats; done |
        awk '$1 == "bytes:" { bytes += $6 + $7 } $1 == "xprt:" { trips += $8 } END { print bytes, trips }'
}

make_cluster() {
    unshare --net --mount true 2>/dev/null || skip "it needs root, for namespaces"
    mkdir "$HERE/pids"
    { echo 127.0.0.1 localhost; echo 192.0.2.100 head; printf '192.0.2.%d h%d\n' 1 1 2 2 3 3 4 4; } >"$HERE/names"
    add_host head
    on head sh -ec 'ip link add eth0 address 02:00:00:00:01:00 type bridge; ip address add 192.0.2.100/24 dev eth0; ip link set eth0 up'
    [ -z "${NFS_EXPORT:-}" ] || serve_work
    for i in 1 2 3 4; do add_node "$i"; done
    export CLUSTER=$HERE/pids UCX_TLS=tcp,self UCX_NET_DEVICES=eth0
    HEAD=(nsenter --all --wd="$WORK" --target "$(cat "$HERE/pids/head")")
    HYDRA=(mpiexec.mpich -launcher ssh -launcher-exec "$ROOT/test/cluster/remote-shell")
    OPEN_MPI=(mpiexec.openmpi --host "h1,h2,h3,h4" --mca plm_rsh_agent "$ROOT/test/cluster/remote-shell"
        --mca btl "tcp,self" --mca pml ob1 --mca btl_tcp_if_include eth0 --mca oob_tcp_if_include eth0)
    LAUNCHER=("${HEAD[@]}" "${HYDRA[@]}" -hosts "h1,h2,h3,h4")
    RANKS=4 LIMIT=$((60 * ${SLOWNESS:-1}))
}

# Everything in a host's network namespace was started by this test.
processes_on() {
    local own
    own=$(readlink "/proc/$(cat "$HERE/pids/$1")/ns/net") || return 0
    find /proc -mindepth 3 -maxdepth 3 -path '/proc/[0-9]*/ns/net' -lname "${own//[/\\[}" 2>/dev/null | cut -d/ -f3
}

remove_host() {
    local pids
    mapfile -t pids < <(processes_on "$1")
    kill -STOP "${pids[@]}" 2>/dev/null || true
    kill -KILL "${pids[@]}" 2>/dev/null || true
}

remove_cluster() {
    local host
    for host in "$HERE"/pids/*; do
        [ ! -e "$host" ] || remove_host "${host##*/}"
    done
}

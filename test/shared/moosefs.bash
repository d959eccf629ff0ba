# A MooseFS whose servers run on the cluster's head. Each host mounts it at $WORK with a client of its own.

start_moosefs() {
    local state=$HERE/moosefs host
    mkdir -p "$state"/{master,chunks,disk}
    printf 'MFSM NEW' >"$state/master/metadata.mfs"
    echo '* / rw,alldirs,admin,maproot=0:0' >"$state/exports"
    echo "$state/disk" >"$state/disks"
    printf '%s\n' WORKING_USER=root WORKING_GROUP=root "DATA_PATH=$state/master" "EXPORTS_FILENAME=$state/exports" >"$state/master.cfg"
    printf '%s\n' WORKING_USER=root WORKING_GROUP=root "DATA_PATH=$state/chunks" "HDD_CONF_FILENAME=$state/disks" MASTER_HOST=head >"$state/chunks.cfg"
    on head mfsmaster -c "$state/master.cfg" start >"$state/log" 2>&1 3>&-
    on head mfschunkserver -c "$state/chunks.cfg" start >>"$state/log" 2>&1 3>&-
    for host in head h1 h2 h3 h4; do on "$host" mfsmount -H head "$WORK" >>"$state/log" 2>&1 3>&-; done
    nsenter --net --target "$(cat "$HERE/pids/head")" mfsmount -H 192.0.2.100 "$WORK" >>"$state/log" 2>&1 3>&-
    MOUNTS+=("$WORK")
    cd "$WORK" || return
    eventually has_room
    same "$(for host in h1 h2 h3 h4; do on "$host" stat -c %d "$WORK"; done | sort -u | wc -l)" 4
}

has_room() { [ "$(stat -f -c %a "$WORK")" -gt 0 ]; }

# Runs a command in the host's own mount of it.
within() { on "$1" env -C "$WORK" "${@:2}"; }

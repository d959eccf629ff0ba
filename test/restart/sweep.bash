# Killing a rank at each system call that changes a file during a checkpoint, ftshim's own included.

source "${BASH_SOURCE[0]%/*}/helpers.bash"

CHANGES=openat,write,writev,pwrite64,pwritev,ftruncate,truncate,copy_file_range,unlink,unlinkat,rename,renameat,linkat,mkdir,rmdir

# The calls of the last step, each with its number among those of its name. The pauses part the steps.
calls_of_last_step() {
    awk -F '(' '
        /^clock_nanosleep.*tv_nsec=3000000}/ { pauses++ }
        /^clock_nanosleep/ || !/^[a-z0-9_]+\(/ { next }
        { count[$1]++ }
        pauses == 80 && ($1 != "openat" || /O_CREAT|O_TRUNC/) { print $1, count[$1] }' "$HERE/trace"
}

# Some habits leave step 3 beside step 4. Open MPI's probe for locks is not the job's, so it stays.
is_restored_whole() {
    local steps='3|4'
    [[ ! $2 =~ aside|numbered|folders|temporary ]] || steps+='|3 60000 4'
    restores_step "$1" "$steps" || return
    same "$(find "$1/run" -type f -empty ! -name '*.~*~' ! -name '*.locktest.*')" ""
}

# sweep PLACE HABIT INTERFACE RANK [CALLS]: with EVERY=N, it takes one call in N.
sweep() {
    local way=("${@:1:4}" -e "trace=${5:-$CHANGES},clock_nanosleep") calls call kills=0 wrong=0
    rewrites_traced "${way[@]}" >/dev/null || return
    mapfile -t calls < <(calls_of_last_step | awk "NR % ${EVERY:-1} == 0")
    for call in "${calls[@]}"; do
        rewrites_traced "${way[@]}" -e "inject=${call% *}:signal=KILL:when=${call#* }" >/dev/null || return
        # MPI's own calls vary from run to run, so the kill may have missed the step.
        if reports .outcome completed || [ -z "$(calls_of_last_step)" ]; then continue; fi
        kills=$((kills + 1))
        if is_restored_whole "$1" "$2" >"$HERE/restored" 2>&1; then continue; fi
        wrong=$((wrong + 1))
        echo "killed at $call: $(tail -2 "$HERE/trace" | head -1)"
        cat "$HERE/restored"
    done
    echo "$wrong of $kills kills went wrong"
    [ "$kills" -gt 0 ] || return
    [ "$wrong" = 0 ]
}

#!/usr/bin/env bats
# What a flush of HDF5's leaves out, and what it takes to make one.

source "$BATS_TEST_DIRNAME/helpers.bash"

BUFFERS=(/usr/bin/python3 "$ROOT/test/victims/buffers.py")

python_fails() {
    rm -rf ./* .ftshim
    MPI=openmpi program "${BUFFERS[@]}" "$@"
    eventually run_is_over
}

@test "PyTables hands over its rows when another rank fails, or when its own aborts" {
    for ending in worker abort; do
        python_fails rows "$CASE" $ending
        state_is flushed
        same "$("${BUFFERS[@]}" count case.h5) $(report '.files[0].may_lack')" "100 null"
    done
}

@test "where it cannot be asked, the file's line says what may be missing" {
    python_fails rows "$CASE" crash
    said "saved $CASE .*it may lack the last rows that were appended to a table"
}

@test "a rescued file with persistent free space can be appended to" {
    for way in "$CASE fsm latest abort" "$CASE page earliest kill" "case.h5 fsm earliest abort" "case.h5 page latest kill"; do
        # shellcheck disable=SC2086  # several words
        RANKS=1 python_fails reuse $way
        same "$(report '.files[0].verified')" true
        "${BUFFERS[@]}" append case.h5
        [ "${way%% *}" = case.h5 ] || "${BUFFERS[@]}" append "$CASE"
    done
}

@test "a static HDF5 of which the linker has left much out is flushed, as doctor says" {
    run -1 grep -w H5Iget_file_id <(nm "$BUILT/checkpointer-static")
    for last in u shut; do
        rm -rf ./* .ftshim
        script=(create "$CASE" u 1 v 2)
        [ $last = u ] || script+=(shut)
        program "$BUILT/checkpointer-static" "${script[@]}" worker-aborts
        state_is flushed
        checkpoint_is case.h5 1 2
    done
    ftshim doctor "$BUILT/checkpointer-static" | grep "serial files will be flushed"
}

@test "and doctor knows one that lacks a call which the flush does need" {
    objcopy --strip-symbol H5Fget_obj_count "$BUILT/checkpointer-static" "$HERE/lacking"
    run -1 ftshim doctor "$HERE/lacking"
    printed "lacks H5Fget_obj_count"
}

@test "check calls a file whose filter is missing unchecked" {
    "${BUFFERS[@]}" compress lzf.h5
    HDF5_PLUGIN_PATH=$HERE/none run -0 ftshim check --json lzf.h5
    same "$(jq -r '.[0].state' <<<"$output")" unchecked
    printed "needs filter 32000"
}

@test "gfortran's units are written out after internal writes, with no crash" {
    program "$BUILT/internal"
    same "$STATUS $(cat new0 new1 numbered0 numbered1 | xargs)" "42 first first second second"
    run -1 grep -i segmentation "$OUT"
}

#!/usr/bin/env bats
# netCDF files. Each is compared, through ncdump, with that of a healthy job without ftshim.

source "$BATS_TEST_DIRNAME/../helpers.bash"

netcdf() {
    rm -rf ./* .ftshim
    program "$BUILT/netcdf" "${3:-$FAST}/case.nc" "$1" "$2"
    [ -z "$PRELOAD" ] || eventually run_is_over
}

# expect FORMAT HOW
expect() {
    PRELOAD='' netcdf "$@"
    mv "$FAST/case.nc" "$HERE/case.nc"
    ncdump "$HERE/case.nc" >"$HERE/expected"
}

as_expected() { ncdump case.nc | cmp - "$HERE/expected"; }

@test "every format keeps all 20 records when a worker dies" {
    for format in 1:crash 2:abort 5:crash 4:abort; do
        expect "${format%:*}" well
        netcdf "${format%:*}" "never,${format#*:}"
        same "$(report '.files[] | "\(.state) \(.verified)"')" "flushed true"
        grep -q '20 currently' "$HERE/expected"
        as_expected
        ftshim check case.nc
    done
}

@test "SIGKILL, or define mode, takes a classic file back to its last nc_sync" {
    expect 1 twelve
    for how in "kill $FAST" "kill $WORK" "reader,kill $WORK" "redefine,abort $FAST"; do
        netcdf 1 "${how% *}" "${how#* }"
        state_is rolled-back
        as_expected
    done
}

@test "a classic file is flushed periodically, and a healthy job's is unchanged by it" {
    export FTSHIM_FLUSH_INTERVAL=0.005
    expect 2 well
    # The file is made just after the idle sentinel has gone to sleep for a second. Unless it wakes that, no flush comes in time.
    FIRST="'$ROOT/test/ticks' \$PPID 1" netcdf 2 never,slow,kill
    state_is rolled-back
    as_expected
    netcdf 2 never,slow,reader
    same "$STATUS $(report .outcome)" "0 completed"
    cmp "$FAST/case.nc" "$HERE/case.nc"
}

@test "with NC_SHARE, no rollback takes away records that netCDF has written" {
    expect 1 well
    netcdf 1 share,kill "$WORK"
    state_is unverified
    as_expected
    netcdf 1 share,crash
    state_is flushed
    as_expected
}

@test "check tells a classic file that is cut short or broken" {
    for format in 1 5; do
        expect $format well
        head -c -4 "$HERE/case.nc" >short.nc
        head -c 70 "$HERE/case.nc" >broken.nc
        run -1 ftshim check "$HERE/case.nc" short.nc broken.nc
        printed "case.nc: ok"
        printed "short.nc: unreadable: it is shorter"
        printed "broken.nc: corrupt"
    done
}

@test "a netCDF-4 file's line says that late definitions may be missing, and a classic one's does not" {
    netcdf 4 abort
    state_is flushed
    said "saved .*it may lack netCDF definitions"
    netcdf 2 abort
    same "$(report '.files[0] | "\(.state) \(.may_lack)"')" "flushed null"
}

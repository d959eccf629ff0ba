#!/usr/bin/env bats
# The project's own static checks can fail: each gets a small tree with one fault.

SCRIPTS=$BATS_TEST_DIRNAME/../../scripts

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir -p low shim objects/{low,shim}
    echo 'low shim' >layers
    echo 'int ft_low(void);' >low/base.h
    echo 'int ft_low(void) { return 1; }' >low/base.c
    printf '#include "low/base.h"\nint ft_top(void) { return ft_low(); }\n' >shim/top.c
    touch shim/top.h
}

check_layers() {
    for source in low/*.c shim/*.c; do cc -w -I. -c -o "objects/${source%.c}.o" "$source"; done
    run "$SCRIPTS/check-layers" layers objects low shim
}

refused_for() {
    check_layers
    [ "$status" = 1 ]
    for text; do [[ $output == *"$text"* ]]; done
}

@test "a tree that depends one way passes" {
    check_layers
    [ "$status $output" = "0 " ]
}

@test "a circle of modules by includes" {
    echo '#include "shim/top.h"' >shim/other.h
    echo '#include "shim/other.h"' >>shim/top.c
    refused_for "a circle of modules" shim/other
}

@test "a circle of modules by symbols alone" {
    echo 'int ft_other(void) { return ft_top(); }' >shim/other.c
    echo 'int ft_more(void) { return ft_other(); }' >>shim/top.c
    refused_for "a circle of modules" shim/other
}

@test "a circle of folders, though the layers allow it and no module is in one" {
    echo 'shim low' >>layers
    echo 'int ft_other(void) { return ft_top(); }' >low/other.c
    refused_for "a circle of folders"
    [[ $output != *modules* ]]
}

@test "a use of a higher layer, by an include or by a stand-in for libc" {
    echo '#include "shim/top.h"' >low/other.h
    echo 'int close(int fd) { return fd; }' >shim/close.c
    echo 'int ft_more(void) { return close(1); }' >>low/base.c
    refused_for "low/other includes shim/top.h" "low/base uses close"
}

@test "a folder that has no layer" {
    echo low >layers
    refused_for "does not put low below shim"
}

@test "an eleventh shared variable in the shim" {
    printf 'int ft_shared%d;\n' {1..10} >shim/state.c
    check_layers
    [ "$status" = 0 ]
    echo 'int ft_another = 1;' >>shim/state.c
    refused_for "shares 11 variables"
}

@test "malloc in a signal handler" {
    echo 'void *malloc(unsigned long); void *handler(void) { return malloc(1); }' | cc -x c -c -o unsafe.o -
    run "$SCRIPTS/check-signal-safety" unsafe.o
    [ "$status $output" = "1 not safe in a signal handler: malloc" ]
}

@test "an assertion on the left of a double ampersand" {
    printf '%s\n' "if a && b; then c 'd && e'; fi" '[[ a && b ]] # c && d' >fine.bats
    "$SCRIPTS/check-assertions" fine.bats
    printf '%s\n' 'a' 'same "it'"'"'s" b && c' >faulty.bats
    run "$SCRIPTS/check-assertions" fine.bats faulty.bats
    [ "$status $output" = "1 faulty.bats:2: a failure on the left of && would be ignored" ]
}

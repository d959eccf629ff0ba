#!/usr/bin/env bats
# Files that refer to files, under a default fast path, which keeps only base names.

source "$BATS_TEST_DIRNAME/helpers.bash"

IN_FAST=(all: chdir FAST 0: shell "mkdir -p parts a b" all: barrier)

refers() { fails "$1" "${IN_FAST[@]/FAST/$FAST}" "${@:2}"; wipe; }

@test "virtual datasets, external links and external storage read as they did" {
    for way in "${WAYS[@]}"; do
        refers "$way" 1: part parts/p.h5 1 part parts/n0.h5 2 part parts/n1.h5 3 all: barrier 0: refer v.h5 virtual parts/p.h5 \
            refer a/m.h5 link "$FAST/parts/p.h5" refer s.h5 storage parts/raw.bin \
            refer n.h5 virtual 'parts/n%b.h5' refer k.h5 link parts/p.h5
        reads v.h5 1111
        reads k.h5 1111
        reads m.h5 1111
        reads s.h5 7777
        reads n.h5 22223333
        [ p.h5 -ef parts/p.h5 ]
        cmp raw.bin parts/raw.bin
        ftshim check v.h5 k.h5 m.h5 s.h5 n.h5
        ftshim recover
        report '.files[].notes[]?' | grep "it refers to $FAST/parts/p.h5 by its absolute path"
    done
}

@test "where base names collide or a name leads upwards, the report says which copy to read" {
    refers abort 0: part a/data.h5 1 part b/data.h5 2 refer b/main.h5 virtual data.h5 refer parts/up.h5 link ../a/data.h5
    reads b/main.h5 2222
    reads parts/up.h5 1111
    files_are "a/data.h5 b/data.h5 b/main.h5 data.h5 data.rank0.h5 main.h5 parts/up.h5 up.h5"
    report '.files[].notes[]?' | grep "read it as $WORK/b/main.h5"
    run -1 ftshim check up.h5
    printed "dangling: it refers to ../a/data.h5, which is not there"
}

@test "an input that is referred to comes along, and an earlier run's part gives way" {
    refers abort 0: part parts/p.h5 1 refer v.h5 virtual parts/p.h5
    mkdir "$FAST/parts"
    PRELOAD='' job 0: part "$FAST/parts/mesh.h5" 5
    touch -d yesterday "$FAST/parts/mesh.h5"
    FTSHIM_COMPANION_LIMIT=0 fails_again abort all: chdir "$FAST" 0: part parts/p.h5 2 refer v.h5 virtual parts/p.h5 \
        refer m.h5 link parts/mesh.h5 refer gone.h5 virtual absent.h5
    wipe
    reads v.h5 2222
    reads parts/p.h5.~1~ 1111
    reads m.h5 5555
    report '.files[].notes[]?' | grep "it refers to absent.h5, which was not saved"
    run -1 ftshim check gone.h5
}

@test "a symbolic link serves where there are no hard ones" {
    start all: chdir "$FAST" 0: shell "mkdir parts" part parts/p.h5 1 refer v.h5 virtual parts/p.h5 mark "$HERE/ready" all: idle
    await "$HERE/ready"
    kill_everything
    strace -f -o /dev/null -e inject=link,linkat:error=EPERM ftshim recover
    wipe
    same "$(readlink parts/p.h5)" ../p.h5
    reads v.h5 1111
}

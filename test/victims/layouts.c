/* layouts FILE: writes through views of random datatypes, and checks that the shim's idea of where
 * each write goes is where this MPI has put it. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/mpi/abi.h"
#include "shim/mpi/layout.h"

enum { ROOM = 1 << 20, ROUNDS = 400 };

static unsigned seed = 1;
static char ones[ROOM], written[ROOM], expected[ROOM];

static int upto(int most)
{
    return rand_r(&seed) % (most + 1);
}

/* Its parts are in order and do not overlap, as those of a view must be. */
static MPI_Datatype random_type(int depth, bool may_resize)
{
    int kind = upto(may_resize ? 9 : 8);
    /* ROMIO itself misplaces a resized type within an indexed one. */
    MPI_Datatype parts[3] = {depth ? random_type(depth - 1, may_resize && (kind < 4 || kind > 7))
                             : upto(1) ? MPI_SHORT
                                       : MPI_BYTE};
    int lengths[3] = {1 + upto(2), 1 + upto(2), 1 + upto(2)};
    int places[3] = {upto(2), 5 + upto(2), 10 + upto(2)};
    MPI_Aint addresses[3], lowest, extent;
    MPI_Datatype type;

    MPI_Type_get_extent(parts[0], &lowest, &extent);
    for (int i = 0; i < 3; i++)
        addresses[i] = places[i] * extent + 2 * i;
    parts[1] = parts[2] = parts[0];
    switch (kind) {
    case 0:
        MPI_Type_dup(parts[0], &type);
        break;
    case 1:
        MPI_Type_contiguous(lengths[0], parts[0], &type);
        break;
    case 2:
        MPI_Type_vector(lengths[0], lengths[1], lengths[1] + upto(2), parts[0], &type);
        break;
    case 3:
        MPI_Type_create_hvector(lengths[0], lengths[1], addresses[1], parts[0], &type);
        break;
    case 4:
        MPI_Type_indexed(3, lengths, places, parts[0], &type);
        break;
    case 5:
        MPI_Type_create_hindexed(3, lengths, addresses, parts[0], &type);
        break;
    case 6:
        MPI_Type_create_indexed_block(3, lengths[0], places, parts[0], &type);
        break;
    case 7:
        MPI_Type_create_hindexed_block(3, lengths[0], addresses, parts[0], &type);
        break;
    case 8:
        MPI_Type_create_struct(3, lengths, addresses, parts, &type);
        break;
    default:
        MPI_Type_create_resized(parts[0], 0, lowest + extent + 2 * upto(3), &type);
    }
    return type;
}

static void expect(struct ft_cells cells, void *unused)
{
    (void)unused;
    for (uint64_t i = 0; i < cells.count; i++)
        memset(expected + cells.offset + i * cells.stride, 1, cells.length);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (!ft_abi_detect())
        return 2;
    memset(ones, 1, sizeof ones);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Datatype type = random_type(upto(2), true);
        int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
        struct ft_layout_walk walk = {.limit = round % 2 ? ROOM : upto(3000), .visit = expect};
        int start = upto(100);
        MPI_File file;
        int size;

        MPI_Type_commit(&type);
        MPI_Type_size(type, &size);
        walk.offset = upto(2 * size);
        walk.bytes = 1 + upto(3 * size);
        memset(written, 0, sizeof written);
        memset(expected, 0, sizeof expected);
        if (ftruncate(fd, ROOM) < 0 ||
            MPI_File_open(MPI_COMM_SELF, argv[1], MPI_MODE_RDWR, MPI_INFO_NULL, &file) ||
            MPI_File_set_view(file, start, MPI_BYTE, type, "native", MPI_INFO_NULL) ||
            !ft_layout_walk((ft_word)file, &walk) ||
            MPI_File_write_at(file, walk.offset, ones, (int)walk.bytes, MPI_BYTE,
                              MPI_STATUS_IGNORE) ||
            MPI_File_close(&file) || pread(fd, written, ROOM, 0) != ROOM ||
            memcmp(written, expected, walk.limit) != 0 ||
            memchr(written, 1, ft_layout_lowest(start, (ft_word)type))) {
            printf("round %d differs\n", round);
            return 1;
        }
        close(fd);
    }
    return MPI_Finalize();
}

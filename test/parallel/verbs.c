/* The actor's verbs for parallel files. `grid N` chooses which of several the others act on. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "test/actor/actor.h"
#include "test/parallel/grid.h"

static struct grid grids[4];
static struct grid *grid = grids;

static void prepare(void)
{
    grid->comm = grid->comm ? grid->comm : MPI_COMM_WORLD;
    grid->width = grid->width ? grid->width : 4800;
}

VERB(choose)
{
    grid = &grids[number(arguments[0])];
}

VERB(with)
{
    grid->options = arguments[0];
}

VERB(width)
{
    grid->width = number(arguments[0]);
}

/* among RANKS: the grid is for those ranks, given as digits in the order that they are to have. */
VERB(among)
{
    const char *place = strchr(arguments[0], '0' + actor_rank);

    MPI_Comm_split(MPI_COMM_WORLD, place != NULL, place ? (int)(place - arguments[0]) : 0,
                   &grid->comm);
}

VERB(create)
{
    prepare();
    grid_create(grid, arguments[0]);
}

VERB(open_file)
{
    prepare();
    grid_open(grid, arguments[0]);
}

VERB(steps)
{
    for (long i = number(arguments[0]); i > 0; i--)
        grid_step(grid);
}

VERB(add_frame)
{
    grid_add_frame(grid);
}

VERB(write_state)
{
    grid_write_state(grid);
}

/* Writes the same state for ever, with no call between but HDF5's own. */
VERB(churn)
{
    for (;;)
        grid_write_state(grid);
}

VERB(flush)
{
    must(H5Fflush(grid->file, H5F_SCOPE_LOCAL));
}

VERB(close_file)
{
    grid_close(grid);
}

/* solve LAST FLUSHES MARKER: steps, with a flush after each if FLUSHES. Rank 0 then marks it. */
VERB(solve)
{
    while (grid->step < number(arguments[0])) {
        grid_step(grid);
        if (number(arguments[1]))
            flush(NULL);
        if (actor_rank == 0)
            write_marker(arguments[2], grid->step);
    }
}

/* wander STEPS SEED: steps in every open grid. The ranks are late by turns, and each barrier has a
 * nonblocking collective pending across it. */
VERB(wander)
{
    unsigned seed = number(arguments[1]) * 16 + actor_rank;

    for (long step = 1; step <= number(arguments[0]); step++) {
        MPI_Request pending;
        long total = 0;
        int ranks;

        MPI_Iallreduce(&step, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD, &pending);
        for (struct grid *each = grids; each < grids + sizeof grids / sizeof *grids; each++)
            if (each->file) {
                usleep(rand_r(&seed) % 3 ? 0 : rand_r(&seed) % 8000);
                grid_step(each);
            }
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&pending, MPI_STATUS_IGNORE);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        if (total != step * ranks)
            exit(94);
    }
}

/* linger SECONDS: the ranks go on meeting for that long. */
VERB(linger)
{
    double end = MPI_Wtime() + strtod(arguments[0], NULL);

    for (int over = 0; !over; usleep(1000)) {
        over = MPI_Wtime() > end;
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, grid->comm);
    }
}

/* Prints the kilobytes that are allocated. What is resident would show how they happen to lie. */
VERB(heap)
{
    struct mallinfo2 heap = mallinfo2();

    printf("%zu\n", (heap.uordblks + heap.hblkhd) / 1024);
}

/* behind-hdf5 WAY: puts the state's first bytes back as they are, through MPI-IO itself. */
VERB(behind_hdf5)
{
    MPI_Offset start = (MPI_Offset)H5Dget_offset(grid->state);
    char bytes[32];
    MPI_Datatype view;
    MPI_File *file;

    must(H5Fget_vfd_handle(grid->file, H5P_DEFAULT, (void **)&file));
    if (strcmp(arguments[0], "subarray") == 0)
        MPI_Type_create_subarray(2, (int[]){4, 16}, (int[]){4, 8}, (int[]){0, 0}, MPI_ORDER_C,
                                 MPI_BYTE, &view);
    else
        MPI_Type_vector(4, 8, 16, MPI_BYTE, &view);
    MPI_Type_commit(&view);
    MPI_File_set_view(*file, start, MPI_BYTE, view, "native", MPI_INFO_NULL);
    MPI_Type_free(&view);
    MPI_File_read_at(*file, 0, bytes, sizeof bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (strcmp(arguments[0], "write-all") == 0)
        MPI_File_write_all(*file, bytes, sizeof bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    else
        MPI_File_write_at(*file, 0, bytes, sizeof bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_set_view(*file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
}

/* stuck-write MARKER: the others enter a collective write, to which rank 0 never comes. */
VERB(stuck_write)
{
    MPI_File *file;

    must(H5Fget_vfd_handle(grid->file, H5P_DEFAULT, (void **)&file));
    if (actor_rank == 0) {
        usleep(300000); /* nothing shows that they have */
        write_marker(arguments[0], getpid());
        pause();
    }
    MPI_File_write_at_all(*file, 0, "", 0, MPI_BYTE, MPI_STATUS_IGNORE);
}

const struct verb grid_verbs[] = {
    {"stuck-write", 1, stuck_write},
    {"grid", 1, choose},
    {"grid-with", 1, with},
    {"grid-width", 1, width},
    {"grid-among", 1, among},
    {"grid-create", 1, create},
    {"grid-open", 1, open_file},
    {"grid-steps", 1, steps},
    {"grid-frame", 0, add_frame},
    {"grid-state", 0, write_state},
    {"grid-churn", 0, churn},
    {"grid-flush", 0, flush},
    {"grid-close", 0, close_file},
    {"grid-solve", 3, solve},
    {"grid-wander", 2, wander},
    {"grid-linger", 1, linger},
    {"heap", 0, heap},
    {"behind-hdf5", 1, behind_hdf5},
    {0},
};

/* Disks that are full for a while, or that the program needs nearly all of. */
#include <fcntl.h>
#include <string.h>

#include "test/healthy/healthy.h"

enum { MEGABYTE = 1 << 20, LISTS = 10, LENGTH = 4096 };

static char megabyte[MEGABYTE];

static void fill_disk(void)
{
    int fd = open("filler", O_WRONLY | O_CREAT, 0644);

    while (write(fd, megabyte, sizeof megabyte) > 0)
        continue;
    close(fd);
}

/* The lists are all in HDF5's caches when the disk fills. With REREAD, the program reads them back
 * and changes them before there is room again. */
static void outlast_full_disk(bool reread)
{
    hid_t file = rank == 0 ? create_file("lists.h5", H5P_DEFAULT) : 0;
    char names[LISTS][8];
    hid_t lists[LISTS];

    for (int i = 0; rank == 0 && i < LISTS; i++) {
        snprintf(names[i], sizeof names[i], "list%d", i);
        append(lists[i] = create_list(file, names[i], 1024, false), LENGTH - 1);
    }
    if (rank == 0)
        fill_disk();
    keep_meeting(0.5);
    if (rank == 0 && reread)
        CHECK(unlink("filler") == 0);
    for (int i = 0; rank == 0 && reread && i < LISTS; i++) {
        CHECK(H5Dclose(lists[i]) >= 0);
        check_list(lists[i] = H5Dopen2(file, names[i], H5P_DEFAULT), LENGTH - 1);
        append(lists[i], 1);
    }
    if (rank == 1)
        return;
    unlink("filler");
    for (int i = 0; i < LISTS; i++)
        CHECK(H5Dclose(lists[i]) >= 0);
    CHECK(H5Fclose(file) >= 0);
    for (int i = 0; i < LISTS; i++)
        check_stored("lists.h5", names[i], LENGTH - !reread);
}

static void briefly_full(void)
{
    outlast_full_disk(false);
}

static void full_then_reread(void)
{
    outlast_full_disk(true);
}

/* Leaves COUNT files of 2 MB open, each rewritten since its flush. */
static void rewrite_files(int count)
{
    static char values[2 * MEGABYTE];
    hid_t space = H5Screate_simple(1, &(hsize_t){sizeof values}, NULL);
    hid_t datasets[64];
    char name[32];

    memset(values, 2, sizeof values); /* zeros would take no room in a journal */
    for (int i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%d-%d.h5", rank, i);
        datasets[i] = H5Dcreate2(create_file(name, H5P_DEFAULT), "x", H5T_NATIVE_CHAR, space,
                                 H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        CHECK(H5Dwrite(datasets[i], H5T_NATIVE_CHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0 &&
              H5Fflush(datasets[i], H5F_SCOPE_LOCAL) >= 0);
    }
    memset(values, 1, sizeof values);
    for (int i = 0; i < count; i++)
        CHECK(H5Dwrite(datasets[i], H5T_NATIVE_CHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
}

/* The ranks share one budget. stdio writes from inside libc, so nothing can make room for it. */
static void crowded(void)
{
    FILE *stream;

    rewrite_files(15);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        CHECK((stream = fopen("plain.bin", "w")) != NULL);
        for (int i = 0; i < 45; i++)
            CHECK(fwrite(megabyte, sizeof megabyte, 1, stream) == 1);
        CHECK(fclose(stream) == 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* One rank needs all but a megabyte, in one call, while the journals are the other's. */
static void last_megabyte(void)
{
    static char all_left[55 * MEGABYTE];

    if (rank == 0)
        rewrite_files(4);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        CHECK(write(open("plain.bin", O_WRONLY | O_CREAT, 0644), all_left, sizeof all_left) ==
              sizeof all_left);
    MPI_Barrier(MPI_COMM_WORLD);
}

const struct program disk_programs[] = {
    {"briefly-full", briefly_full, "8m"},
    {"full-then-reread", full_then_reread, "8m"},
    {"crowded", crowded, "128m"},
    {"last-megabyte", last_megabyte, "64m"},
    {0},
};

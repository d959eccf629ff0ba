#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "test/healthy/healthy.h"

int rank;

void check(bool truth, const char *text, const char *file, int line)
{
    if (truth)
        return;
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, text);
    _exit(90);
}

double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void doze(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        usleep(1000);
}

void keep_meeting(double seconds)
{
    double end = now() + seconds;

    for (int over = false; !over; usleep(1000)) {
        over = rank == 0 && now() > end;
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
}

void keep_writing(double seconds)
{
    static char block[65536];
    int fd = open("plain.bin", O_WRONLY | O_CREAT, 0644);

    for (double end = now() + seconds; now() < end; usleep(10000))
        CHECK(pwrite(fd, block, sizeof block, 0) == sizeof block);
    close(fd);
}

hid_t create_file(const char *name, hid_t access)
{
    hid_t file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);

    CHECK(file >= 0);
    return file;
}

hid_t create_list(hid_t file, const char *name, hsize_t chunk, bool compressed)
{
    hid_t space = H5Screate_simple(1, &(hsize_t){0}, &(hsize_t){H5S_UNLIMITED});
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    hid_t list;

    H5Pset_chunk(layout, 1, &chunk);
    if (compressed)
        H5Pset_deflate(layout, 1);
    list = H5Dcreate2(file, name, H5T_NATIVE_LONG, space, H5P_DEFAULT, layout, H5P_DEFAULT);
    CHECK(list >= 0);
    H5Pclose(layout);
    H5Sclose(space);
    return list;
}

hsize_t list_length(hid_t list)
{
    hid_t space = H5Dget_space(list);
    hssize_t length = H5Sget_simple_extent_npoints(space);

    H5Sclose(space);
    return length;
}

void append(hid_t list, hsize_t count)
{
    hsize_t start = list_length(list);
    hid_t memory = H5Screate_simple(1, &count, NULL);
    long *values = calloc(count, sizeof *values);
    hid_t space;

    for (hsize_t i = 0; i < count; i++)
        values[i] = (long)(start + i + 1);
    CHECK(H5Dset_extent(list, &(hsize_t){start + count}) >= 0);
    space = H5Dget_space(list);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &count, NULL);
    CHECK(H5Dwrite(list, H5T_NATIVE_LONG, memory, space, H5P_DEFAULT, values) >= 0);
    H5Sclose(space);
    H5Sclose(memory);
    free(values);
}

void check_list(hid_t list, hsize_t length)
{
    long *values = calloc(length, sizeof *values);

    CHECK(list_length(list) == length);
    CHECK(H5Dread(list, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    for (hsize_t i = 0; i < length; i++)
        CHECK(values[i] == (long)i + 1);
    free(values);
}

void close_both(hid_t list, hid_t file)
{
    CHECK(H5Dclose(list) >= 0 && H5Fclose(file) >= 0);
}

void check_stored(const char *file, const char *name, hsize_t length)
{
    hid_t opened = H5Fopen(file, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t list = H5Dopen2(opened, name, H5P_DEFAULT);

    check_list(list, length);
    close_both(list, opened);
}

static int perform(const struct program *program, const char *folder)
{
    int level;

    MPI_Init_thread(NULL, NULL,
                    strstr(program->name, "multiple") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                    &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(chdir(folder) == 0);
    program->run();
    if (rank == 0)
        printf("%s has finished\n", program->name);
    fflush(stdout);
    MPI_Finalized(&level);
    if (!level)
        MPI_Finalize();
    return 0;
}

int main(int argc, char **argv)
{
    const struct program *tables[] = {thread_programs, process_programs, message_programs,
                                      storage_programs, disk_programs};

    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const struct program *program = tables[i]; program->name; program++)
            if (argc != 3)
                printf("%s %s\n", program->name, program->disk ? program->disk : "");
            else if (strcmp(argv[1], program->name) == 0)
                return perform(program, argv[2]);
    return argc == 3;
}

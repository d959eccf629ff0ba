#include "test/actor/database.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROW = 300, KEPT = 3 };

#if H5_VERSION_GE(1, 10, 0)
#define SUPERBLOCK_2 H5F_LIBVER_V18
#else
#define SUPERBLOCK_2 H5F_LIBVER_LATEST
#endif

static hid_t must(hid_t result)
{
    if (result < 0) {
        fprintf(stderr, "an HDF5 call failed\n");
        exit(90);
    }
    return result;
}

/* Uneven enough that a compressed chunk changes its size from step to step. */
static long value(const struct database *database, long step, long index)
{
    return database->options.salt + step * 1000003 + index * index * (step % 7) % 9973;
}

static long *values_of(const struct database *database, long step, long count)
{
    long *values = calloc(count, sizeof *values);

    for (long i = 0; i < count; i++)
        values[i] = value(database, step, i);
    return values;
}

static hid_t access_list(const struct database_options *options)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5F_libver_t oldest[] = {H5F_LIBVER_EARLIEST, H5F_LIBVER_EARLIEST, SUPERBLOCK_2,
                             H5F_LIBVER_LATEST};

    H5Pset_libver_bounds(access, oldest[options->superblock], H5F_LIBVER_LATEST);
#if H5_VERSION_GE(1, 10, 0)
    if (options->page_buffer)
        H5Pset_page_buffer_size(access, 1 << 16, 0, 0);
#endif
    if (options->stdio)
        H5Pset_fapl_stdio(access);
    if (options->core)
        H5Pset_fapl_core(access, 1 << 16, true);
    if (options->family)
        H5Pset_fapl_family(access, 1 << 15, H5P_DEFAULT);
#ifdef H5_HAVE_PARALLEL
    if (options->mpio)
        H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
#endif
    return access;
}

static hid_t create_dataset(const struct database *database, const char *name, hsize_t count,
                            hsize_t chunk)
{
    hsize_t unlimited = H5S_UNLIMITED;
    hid_t space = H5Screate_simple(1, &count, chunk ? &unlimited : NULL);
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    hid_t dataset;

    if (chunk)
        H5Pset_chunk(layout, 1, &chunk);
    if (chunk && database->options.gzip)
        H5Pset_deflate(layout, 1);
    H5Pset_obj_track_times(layout, false);
    dataset = must(
        H5Dcreate2(database->file, name, H5T_NATIVE_LONG, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    H5Pclose(layout);
    H5Sclose(space);
    return dataset;
}

static void write_whole(hid_t dataset, long *values)
{
    must(H5Dwrite(dataset, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    free(values);
}

static void write_state(const struct database *database)
{
    long header[] = {database->step, database->options.width, database->options.salt,
                     database->options.swmr};

    write_whole(database->state, values_of(database, database->step, database->options.width));
    must(H5Dwrite(database->counter, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, header));
}

void database_create(struct database *database, const char *path)
{
    const struct database_options *options = &database->options;
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    hid_t access = access_list(options);

    if (options->user_block)
        H5Pset_userblock(creation, 1024);
#if H5_VERSION_GE(1, 10, 0)
    if (options->page_buffer || options->persistent)
        H5Pset_file_space_strategy(creation,
                                   options->page_buffer ? H5F_FSPACE_STRATEGY_PAGE
                                                        : H5F_FSPACE_STRATEGY_FSM_AGGR,
                                   options->persistent, 1);
#endif
    database->file = must(H5Fcreate(path, H5F_ACC_TRUNC, creation, access));
    database->step = 0;
    database->series = create_dataset(database, "series", 0, 4L * ROW);
    database->state = create_dataset(database, "state", options->width, options->gzip ? 2000 : 0);
    database->counter = create_dataset(database, "counter", 4, 0);
    write_state(database);
#if H5_VERSION_GE(1, 10, 0)
    if (options->swmr)
        must(H5Fstart_swmr_write(database->file));
#endif
    H5Pclose(access);
    H5Pclose(creation);
}

void database_open(struct database *database, const char *path, bool writable)
{
    hid_t access = access_list(&database->options);
    long header[4];

    database->file = must(H5Fopen(path, writable ? H5F_ACC_RDWR : H5F_ACC_RDONLY, access));
    database->series = must(H5Dopen2(database->file, "series", H5P_DEFAULT));
    database->state = must(H5Dopen2(database->file, "state", H5P_DEFAULT));
    database->counter = must(H5Dopen2(database->file, "counter", H5P_DEFAULT));
    must(H5Dread(database->counter, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, header));
    database->step = header[0];
    database->options.width = header[1];
    database->options.salt = header[2];
    database->options.swmr = header[3];
    H5Pclose(access);
}

static void append_row(const struct database *database)
{
    hsize_t count = ROW;
    hsize_t length = database->step * ROW;
    hsize_t start = length - ROW;
    hid_t memory = H5Screate_simple(1, &count, NULL);
    long *values = values_of(database, database->step, ROW);
    hid_t space;

    must(H5Dset_extent(database->series, &length));
    space = H5Dget_space(database->series);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &count, NULL);
    must(H5Dwrite(database->series, H5T_NATIVE_LONG, memory, space, H5P_DEFAULT, values));
    H5Sclose(space);
    H5Sclose(memory);
    free(values);
}

static const char *frame_name(char name[32], long step)
{
    snprintf(name, 32, "frame%ld", step);
    return name;
}

void database_step(struct database *database)
{
    long step = ++database->step;
    char name[32];

    append_row(database);
    if (!database->options.swmr) { /* which allows no new objects */
        hid_t frame = create_dataset(database, frame_name(name, step), ROW + step % 5 * 500, 0);

        write_whole(frame, values_of(database, step, ROW + step % 5 * 500));
        H5Dclose(frame);
        if (step > KEPT)
            must(H5Ldelete(database->file, frame_name(name, step - KEPT), H5P_DEFAULT));
    }
    write_state(database);
}

void database_close(struct database *database)
{
    must(H5Dclose(database->series));
    must(H5Dclose(database->state));
    must(H5Dclose(database->counter));
    must(H5Fclose(database->file));
}

static void expect(bool truth, const char *what, long step)
{
    if (!truth) {
        fprintf(stderr, "%s is not that of step %ld\n", what, step);
        exit(91);
    }
}

/* The dataset holds ROWS rows of COUNT values, the last of them for STEP. */
static void verify_rows(const struct database *database, const char *name, long step, long rows,
                        long count)
{
    hid_t dataset = must(H5Dopen2(database->file, name, H5P_DEFAULT));
    hid_t space = H5Dget_space(dataset);
    long *values = calloc(rows * count + 1, sizeof *values);

    expect(H5Sget_simple_extent_npoints(space) == rows * count, name, step);
    must(H5Dread(dataset, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    for (long i = 0; i < rows * count; i++)
        expect(values[i] == value(database, step - rows + 1 + i / count, i % count), name, step);
    free(values);
    H5Sclose(space);
    H5Dclose(dataset);
}

void database_verify(const struct database *database)
{
    long step = database->step;
    long frames = database->options.swmr ? 0 : step < KEPT ? step : KEPT;
    H5G_info_t root;
    char name[32];

    verify_rows(database, "series", step, step, ROW);
    verify_rows(database, "state", step, 1, database->options.width);
    for (long frame = step - frames + 1; frame <= step; frame++)
        verify_rows(database, frame_name(name, frame), frame, 1, ROW + frame % 5 * 500);
    must(H5Gget_info(database->file, &root));
    expect(root.nlinks == (hsize_t)frames + 3, "the number of datasets", step);
}

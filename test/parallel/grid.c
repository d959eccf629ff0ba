#include "test/parallel/grid.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROW = 240, KEPT = 3, CELL = 2, RANKS_MULTIPLE = 12 };

hid_t must(hid_t result)
{
    if (result < 0) {
        fprintf(stderr, "an HDF5 call failed\n");
        exit(90);
    }
    return result;
}

static bool has(const struct grid *grid, const char *option)
{
    return grid->options && strstr(grid->options, option);
}

static long value(long step, long index)
{
    return step * 1000003 + index * index * (step % 7) % 9973;
}

static long frame_width(long step)
{
    return ROW + step % 5 * 2 * ROW;
}

static const char *frame_name(char name[32], long step)
{
    snprintf(name, 32, "frame%ld", step);
    return name;
}

static hid_t access_list(const struct grid *grid)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

    if (has(grid, "latest"))
        H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    if (grid->comm != MPI_COMM_NULL)
        H5Pset_fapl_mpio(access, grid->comm, MPI_INFO_NULL);
    if (has(grid, "metadata")) {
        H5Pset_coll_metadata_write(access, true);
        H5Pset_all_coll_metadata_ops(access, true);
    }
    return access;
}

static hid_t create_dataset(const struct grid *grid, const char *name, hsize_t count, hsize_t chunk)
{
    hsize_t unlimited = H5S_UNLIMITED;
    hid_t space = H5Screate_simple(1, &count, chunk ? &unlimited : NULL);
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    hid_t dataset;

    if (chunk)
        H5Pset_chunk(layout, 1, &chunk);
    if (chunk && has(grid, "gzip"))
        H5Pset_deflate(layout, 1);
    H5Pset_obj_track_times(layout, false);
    dataset = must(
        H5Dcreate2(grid->file, name, H5T_NATIVE_LONG, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    H5Pclose(layout);
    H5Sclose(space);
    return dataset;
}

/* This rank's cells of WIDTH values from FIRST on. Independent ones are longer: each is a call.
 */
static void write_cells(const struct grid *grid, hid_t dataset, hsize_t first, hsize_t width)
{
    hsize_t cell = has(grid, "independent") ? ROW / RANKS_MULTIPLE : CELL;
    hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    hid_t space = H5Dget_space(dataset);
    hsize_t start, stride, count, mine;
    hsize_t *places = calloc(width, sizeof *places);
    long *values = calloc(width, sizeof *values);
    int rank, ranks;
    hid_t memory;

    MPI_Comm_rank(grid->comm, &rank);
    MPI_Comm_size(grid->comm, &ranks);
    start = first + rank * cell;
    stride = ranks * cell;
    count = width / stride;
    mine = count * cell;
    for (hsize_t i = 0; i < mine; i++) {
        places[i] = start + i / cell * stride + i % cell;
        values[i] = value(grid->step, (long)(places[i] - first));
    }
    if (has(grid, "points"))
        H5Sselect_elements(space, H5S_SELECT_SET, mine, places);
    else
        H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, &stride, &count, &cell);
    if (!has(grid, "independent"))
        H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    memory = H5Screate_simple(1, &mine, NULL);
    must(H5Dwrite(dataset, H5T_NATIVE_LONG, memory, space, transfer, values));
    H5Sclose(memory);
    H5Sclose(space);
    H5Pclose(transfer);
    free(values);
    free(places);
}

/* Every rank writes the counter, as programs often do. */
void grid_write_state(struct grid *grid)
{
    write_cells(grid, grid->state, 0, grid->width);
    must(H5Dwrite(grid->counter, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                  (long[]){grid->step, grid->width}));
}

void grid_create(struct grid *grid, const char *path)
{
    hid_t access = access_list(grid);

    grid->file = must(H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    grid->step = 0;
    grid->series = create_dataset(grid, "series", 0, 4L * ROW);
    grid->state = create_dataset(grid, "state", grid->width,
                                 has(grid, "gzip") || has(grid, "chunked") ? 2000 : 0);
    grid->counter = create_dataset(grid, "counter", 2, 0);
    grid_write_state(grid);
    MPI_Barrier(grid->comm);
    H5Pclose(access);
}

void grid_open(struct grid *grid, const char *path)
{
    hid_t access = access_list(grid);
    long header[2];

    grid->file =
        must(H5Fopen(path, grid->comm == MPI_COMM_NULL ? H5F_ACC_RDONLY : H5F_ACC_RDWR, access));
    grid->series = must(H5Dopen2(grid->file, "series", H5P_DEFAULT));
    grid->state = must(H5Dopen2(grid->file, "state", H5P_DEFAULT));
    grid->counter = must(H5Dopen2(grid->file, "counter", H5P_DEFAULT));
    must(H5Dread(grid->counter, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, header));
    grid->step = header[0];
    grid->width = header[1];
    if (grid->comm != MPI_COMM_NULL)
        MPI_Barrier(grid->comm);
    H5Pclose(access);
}

void grid_add_frame(struct grid *grid)
{
    long step = ++grid->step;
    hsize_t length = step * ROW;
    char name[32];
    hid_t frame;

    if (step > KEPT)
        must(H5Ldelete(grid->file, frame_name(name, step - KEPT), H5P_DEFAULT));
    frame = create_dataset(grid, frame_name(name, step), frame_width(step), 0);
    write_cells(grid, frame, 0, frame_width(step));
    H5Dclose(frame);
    must(H5Dset_extent(grid->series, &length));
    write_cells(grid, grid->series, length - ROW, ROW);
}

/* The ranks meet at its end, or a slow one could write the counter after the next step has. */
void grid_step(struct grid *grid)
{
    grid_add_frame(grid);
    grid_write_state(grid);
    MPI_Barrier(grid->comm);
}

void grid_close(struct grid *grid)
{
    must(H5Dclose(grid->series));
    must(H5Dclose(grid->state));
    must(H5Dclose(grid->counter));
    must(H5Fclose(grid->file));
}

static void expect(bool truth, const char *what, long step)
{
    if (!truth) {
        fprintf(stderr, "%s is not that of step %ld\n", what, step);
        exit(91);
    }
}

/* The dataset holds ROWS rows of WIDTH values, the last of them for STEP. */
static void verify_rows(const struct grid *grid, const char *name, long step, long rows, long width)
{
    hid_t dataset = must(H5Dopen2(grid->file, name, H5P_DEFAULT));
    hid_t space = H5Dget_space(dataset);
    long *values = calloc(rows * width + 1, sizeof *values);

    expect(H5Sget_simple_extent_npoints(space) == rows * width, name, step);
    must(H5Dread(dataset, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    for (long i = 0; i < rows * width; i++)
        expect(values[i] == value(step - rows + 1 + i / width, i % width), name, step);
    free(values);
    H5Sclose(space);
    H5Dclose(dataset);
}

void grid_verify(const struct grid *grid)
{
    long frames = grid->step < KEPT ? grid->step : KEPT;
    H5G_info_t root;
    char name[32];

    verify_rows(grid, "series", grid->step, grid->step, ROW);
    verify_rows(grid, "state", grid->step, 1, grid->width);
    for (long frame = grid->step - frames + 1; frame <= grid->step; frame++)
        verify_rows(grid, frame_name(name, frame), frame, 1, frame_width(frame));
    must(H5Gget_info(grid->file, &root));
    expect(root.nlinks == (hsize_t)frames + 3, "the number of datasets", grid->step);
}

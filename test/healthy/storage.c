/* Kinds of file, and of flush, that one of ftshim's flushes could upset. */
#include "test/healthy/healthy.h"

enum { STEPS = 60, ROW = 37 };

static hid_t file, list;

/* Rank 0 appends to a list in a new file, and calls EACH_STEP if there is one. */
static void grow(const char *name, hid_t creation, hid_t access, void (*each_step)(int))
{
    if (rank == 0) {
        CHECK((file = H5Fcreate(name, H5F_ACC_TRUNC, creation, access)) >= 0);
        list = create_list(file, "list", 500, true);
    }
    for (int step = 0; step < STEPS; step++) {
        if (rank == 0)
            append(list, ROW);
        if (rank == 0 && each_step)
            each_step(step);
        keep_meeting(0.002);
    }
    if (rank == 0) {
        check_list(list, STEPS * ROW);
        close_both(list, file);
    }
}

static hid_t newest_format(void)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

    H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    return access;
}

static void flush_for_readers(int step)
{
    CHECK((step ? H5Dflush(list) : H5Fstart_swmr_write(file)) >= 0);
}

static void swmr(void)
{
    grow("list.h5", H5P_DEFAULT, newest_format(), flush_for_readers);
}

#ifndef H5_HAVE_PARALLEL
static herr_t flush_visited(hid_t group, const char *name, const H5L_info_t *info, void *unused)
{
    (void)group, (void)name, (void)info, (void)unused;
    return H5Dflush(list) < 0;
}

static void flush_objects(int step)
{
    hid_t root = H5Gopen2(file, "/", H5P_DEFAULT);

    CHECK((step % 3 == 0 ? H5Oflush(list)
           : step % 3 == 1
               ? H5Gflush(root)
               : H5Literate(root, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, flush_visited, NULL)) == 0);
    H5Gclose(root);
}

static void object_flushes(void)
{
    grow("list.h5", H5P_DEFAULT, H5P_DEFAULT, flush_objects);
}

static void page_buffer(void)
{
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    hid_t access = newest_format();

    H5Pset_file_space_strategy(creation, H5F_FSPACE_STRATEGY_PAGE, false, 1);
    H5Pset_page_buffer_size(access, 1 << 16, 0, 0);
    grow("list.h5", creation, access, NULL);
}
#endif

static void open_again(int step)
{
    hid_t again = H5Fopen("list.h5", H5F_ACC_RDWR, H5P_DEFAULT);

    CHECK(again >= 0 && H5Fget_obj_count(file, H5F_OBJ_ALL) == 3 && H5Fclose(again) >= 0);
    (void)step;
}

static void opened_twice(void)
{
    grow("list.h5", H5P_DEFAULT, H5P_DEFAULT, open_again);
}

static void use_mounted(int step)
{
    static hid_t other, inner;

    if (step == 0) {
        other = create_file("mounted.h5", H5P_DEFAULT);
        H5Gclose(H5Gcreate2(file, "mount", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        CHECK(H5Fmount(file, "mount", other, H5P_DEFAULT) >= 0);
        inner = create_list(file, "mount/list", 100, false);
    }
    append(inner, ROW);
    CHECK(H5Fflush(file, H5F_SCOPE_GLOBAL) >= 0);
    if (step == STEPS - 1) {
        CHECK(H5Funmount(file, "mount") >= 0);
        close_both(inner, other);
    }
}

static void mounted(void)
{
    grow("list.h5", H5P_DEFAULT, H5P_DEFAULT, use_mounted);
}

static void use_link(int step)
{
    hid_t linked;

    if (step == 0) {
        hid_t other = create_file("linked.h5", H5P_DEFAULT);

        close_both(create_list(other, "list", 100, false), other);
        H5Lcreate_external("linked.h5", "list", file, "link", H5P_DEFAULT, H5P_DEFAULT);
    }
    linked = H5Dopen2(file, "link", H5P_DEFAULT);
    append(linked, ROW);
    H5Dclose(linked);
}

static void external_link(void)
{
    grow("list.h5", H5P_DEFAULT, H5P_DEFAULT, use_link);
}

static void replace_checkpoint(int step)
{
    hid_t other = create_file("checkpoint.new", H5P_DEFAULT);
    hid_t values = create_list(other, "list", 100, false);

    append(values, step + 1);
    close_both(values, other);
    CHECK(rename("checkpoint.new", "checkpoint.h5") == 0);
}

static void replaced_checkpoint(void)
{
    grow("list.h5", H5P_DEFAULT, newest_format(), replace_checkpoint);
}

static void core_driver(void)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

    H5Pset_fapl_core(access, 1 << 12, true);
    grow("list.h5", H5P_DEFAULT, access, NULL);
}

static void stdio_driver(void)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

    H5Pset_fapl_stdio(access);
    grow("list.h5", H5P_DEFAULT, access, NULL);
}

#ifdef H5_HAVE_PARALLEL
static void parallel_file(void)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    file = create_file("list.h5", access);
    list = create_list(file, "list", 500, false);
    for (int step = 0; step < STEPS; step++, keep_meeting(0.002))
        append(list, ROW);
    close_both(list, file);
}
#endif

const struct program storage_programs[] = {
    {"swmr", swmr, NULL},
#ifdef H5_HAVE_PARALLEL
    {"parallel-file", parallel_file, NULL},
#else
    {"object-flushes", object_flushes, NULL},
    {"page-buffer", page_buffer, NULL},
#endif
    {"opened-twice", opened_twice, NULL},
    {"mounted", mounted, NULL},
    {"external-link", external_link, NULL},
    {"replaced-checkpoint", replaced_checkpoint, NULL},
    {"core-driver", core_driver, NULL},
    {"stdio-driver", stdio_driver, NULL},
    {0},
};

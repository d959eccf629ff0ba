/* Verbs for the files beside a database: text, and small HDF5 files that refer to each other. */
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test/actor/actor.h"

/* log PATH TEXT: leaves the line in the stream's buffer. */
static FILE *last_stream;

VERB(log_line)
{
    last_stream = strcmp(arguments[0], "-") == 0 ? stdout : fopen(arguments[0], "w");
    setvbuf(last_stream, malloc(BUFSIZ), _IOFBF, BUFSIZ);
    fprintf(last_stream, "%s\n", arguments[1]);
}

VERB(put)
{
    log_line(arguments);
    fclose(last_stream);
}

VERB(say)
{
    fprintf(stderr, "%s\n", arguments[0]);
}

/* As a thread has that crashes in the middle of fprintf. */
VERB(lock_log)
{
    flockfile(last_stream);
}

static void write_values(const char *path, hid_t layout, int value)
{
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hid_t space = H5Screate_simple(1, &(hsize_t){4}, NULL);
    hid_t values = H5Dcreate2(file, "x", H5T_NATIVE_INT, space, H5P_DEFAULT, layout, H5P_DEFAULT);

    if (value)
        H5Dwrite(values, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                 (int[]){value, value, value, value});
    if (H5Dclose(values) < 0 || H5Fclose(file) < 0)
        exit(90);
}

/* part PATH VALUE: a closed file whose dataset x has that value four times. */
VERB(part)
{
    write_values(arguments[0], H5P_DEFAULT, (int)number(arguments[1]));
}

/* refer PATH HOW NAME: one whose x is NAME's, or for storage lies in NAME and is 7. */
VERB(refer)
{
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    const char *name = arguments[2];

    if (strcmp(arguments[1], "storage") == 0) {
        H5Pset_external(layout, name, 0, 4 * sizeof(int));
        write_values(arguments[0], layout, 7);
    } else if (strcmp(arguments[1], "link") == 0) {
        hid_t file = H5Fcreate(arguments[0], H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);

        H5Lcreate_external(name, "x", file, "x", H5P_DEFAULT, H5P_DEFAULT);
        H5Fclose(file);
#if H5_VERSION_GE(1, 10, 0)
    } else {
        hsize_t four = 4;
        hid_t file = H5Fcreate(arguments[0], H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
        hid_t source = H5Screate_simple(1, &four, NULL);
        hid_t space = H5Screate_simple(1, &four, &(hsize_t){H5S_UNLIMITED});

        H5Sselect_hyperslab(space, H5S_SELECT_SET, &(hsize_t){0}, &four,
                            &(hsize_t){strstr(name, "%b") ? H5S_UNLIMITED : 1}, &four);
        H5Pset_virtual(layout, space, name, "x", source);
        H5Dclose(H5Dcreate2(file, "x", H5T_NATIVE_INT, space, H5P_DEFAULT, layout, H5P_DEFAULT));
        H5Fclose(file);
#endif
    }
}

const struct verb other_verbs[] = {
    {"log", 2, log_line},
    {"put", 2, put},
    {"lock-log", 0, lock_log},
    {"part", 2, part},
    {"refer", 3, refer},
    {"say", 1, say},
    {0},
};

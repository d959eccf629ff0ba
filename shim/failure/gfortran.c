#include "shim/failure/gfortran.h"

#include <fcntl.h>
#include <string.h>

#include "common/base.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/lookup/objects.h"

/* The runtime's own flush of all units leaves out those of NEWUNIT. Their numbers cannot be tried
 * one by one: a finished internal write leaves a unit among them that has no stream, and flushing
 * that crashes. So the runtime is asked which unit a file has, as INQUIRE(FILE=, NUMBER=) asks. */
#define FLUSH "_gfortran_flush_i4"
#define INQUIRE "_gfortran_st_inquire"
#define INQUIRY_VERSION "GFORTRAN_8" /* the struct below is that of GCC 8 and later */

enum { WANTS_IOSTAT = 1 << 5, WANTS_NUMBER = 1 << 9, GIVES_FILE = 1 << 14, NO_UNIT = -1 };

struct inquiry {
    int32_t flags, unit;
    const char *source_file;
    int32_t source_line;
    size_t message_length;
    char *message;
    int32_t *iostat, *exists, *opened, *number;
    void *unasked[4];
    const char *file;
    size_t file_length;
    char also_unasked[512];
};

static struct ft_object runtimes[4];
static int runtime_count;

void ft_gfortran_find(void)
{
    runtime_count = ft_objects_defining(FLUSH, runtimes, FT_COUNT(runtimes));
}

/* UNIT is NULL for all. */
static void flush(const struct ft_object *runtime, const int32_t *unit)
{
    ((void (*)(const int32_t *))ft_object_symbol(runtime, FLUSH))(unit);
}

static int32_t unit_of(const struct ft_object *runtime, const char *path)
{
    const char *version = ft_object_version(runtime, INQUIRE);
    int32_t unit = NO_UNIT;
    int32_t failure = 0;
    struct inquiry inquiry = {.flags = WANTS_IOSTAT | WANTS_NUMBER | GIVES_FILE,
                              .source_file = "ftshim",
                              .iostat = &failure,
                              .number = &unit,
                              .file = path,
                              .file_length = strlen(path)};

    if (!version || strcmp(version, INQUIRY_VERSION) != 0)
        return NO_UNIT;
    ((void (*)(struct inquiry *))ft_object_symbol(runtime, INQUIRE))(&inquiry);
    return failure ? NO_UNIT : unit;
}

void ft_gfortran_flush_descriptor(int fd)
{
    char path[FT_DESCRIPTOR_PATH];
    struct stat status;

    if (!runtime_count || ft_sys_fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return;
    for (int i = 0; i < runtime_count; i++) {
        int32_t unit = unit_of(&runtimes[i], ft_path_of_descriptor(path, fd));

        if (unit != NO_UNIT)
            flush(&runtimes[i], &unit);
    }
}

void ft_gfortran_flush_numbered(void)
{
    for (int i = 0; i < runtime_count; i++)
        flush(&runtimes[i], NULL);
}

#include "shim/files/written.h"

#include <errno.h>
#include <string.h>

#include "common/hash.h"
#include "shim/core/rank.h"
#include "shim/core/threads.h"

#define PLACES 8 /* that one path can have in the table */

static struct ft_written early;
static uint16_t by_descriptor[4096]; /* its place, plus one */

static struct ft_written *table(void)
{
    return ft_rank.active ? &ft_rank.slot->written : &early;
}

void ft_written_start(void)
{
    for (size_t i = 0; early.changes && i < FT_COUNT(early.all); i++)
        if (early.all[i].path[0])
            ft_rank.slot->written.all[i] = early.all[i];
    ft_rank.slot->written.changes = early.changes;
}

/* Its own place, or else a free one, or else that of a closed file. */
static struct ft_written_file *place_for(struct ft_written *written, const char *path,
                                         size_t length)
{
    uint64_t hash = XXH3_64bits(path, length);
    struct ft_written_file *spare = NULL;

    for (size_t step = 0; step < PLACES; step++) {
        struct ft_written_file *file = &written->all[(hash + step) % FT_COUNT(written->all)];

        if (!file->path[0] || memcmp(file->path, path, length + 1) == 0)
            return file;
        spare = spare || file->openings ? spare : file;
    }
    return spare;
}

void ft_written_note_open(int fd, const char *path)
{
    struct ft_written *written = table();
    struct ft_written_file *file;
    char whole[sizeof file->path];
    int saved = errno;
    long start = 0;
    size_t length;

    if ((unsigned)fd >= FT_COUNT(by_descriptor) || ft_rank.initializing ||
        ft_thread_current->is_helper ||
        (ft_thread_current->position != FT_OUTSIDE && !ft_thread_duty.in_mpi_io))
        return;
    ft_written_note_close(fd);
    if (path[0] != '/' && (start = syscall(SYS_getcwd, whole, sizeof whole)) > 0)
        whole[start - 1] = '/';
    errno = saved;
    length = strlen(path);
    if (start < 0 || start + length >= sizeof whole)
        return;
    memcpy(whole + start, path, length + 1);
    file = place_for(written, whole, start + length);
    if (!file)
        return;
    memcpy(file->path, whole, start + length + 1);
    file->openings++;
    by_descriptor[fd] = file - written->all + 1;
    written->changes++;
}

void ft_written_note_close(int fd)
{
    struct ft_written *written = table();
    int place = (unsigned)fd < FT_COUNT(by_descriptor) ? by_descriptor[fd] : 0;

    if (!place)
        return;
    by_descriptor[fd] = 0;
    if (written->all[place - 1].openings)
        written->all[place - 1].openings--;
    written->changes++;
}

#include "shim/files/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "common/sys.h"
#include "shim/files/change.h"
#include "shim/files/names.h"
#include "shim/lookup/libc.h"

static struct ft_file **files; /* by descriptor */
static unsigned file_count;    /* 0 in a process that is not a protected rank */

void ft_descriptors_start(void)
{
    files = mmap(NULL, FT_MOST_DESCRIPTORS * sizeof(void *), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (files == MAP_FAILED)
        files = NULL;
}

struct ft_file *ft_descriptors_file(int fd)
{
    return (unsigned)fd < file_count ? files[fd] : NULL;
}

static struct ft_file *detach(int fd)
{
    struct ft_file *file = files[fd];

    files[fd] = NULL;
    for (unsigned other = 0; file->openings > 1 && file->fd == fd && other < file_count; other++)
        if (files[other] == file)
            file->fd = file->journal.data_fd = (int)other;
    return file;
}

struct ft_file *ft_descriptors_attach(int fd, struct ft_opener opener, const char *name)
{
    struct ft_file *file;

    if (!files || fd >= FT_MOST_DESCRIPTORS)
        return NULL;
    if (files[fd]) /* it was closed in some way that the shim does not see */
        ft_track_closed(detach(fd), false);
    ft_names_catch_up(); /* the file may have the inode of one that was deleted */
    file = ft_track_open(fd, opener);
    if (!file)
        return NULL;
    files[fd] = file;
    file_count = ft_max(file_count, fd + 1);
    if (name && !file->opened_as)
        file->opened_as = strdup(name);
    return file;
}

void ft_descriptors_note_child_write(int fd)
{
    const struct ft_file *file = files[fd];
    struct stat status;
    int saved = errno;

    /* Each time, since the parent's commit may take the mark away. */
    if (file->stem && ft_sys_fstat(fd, &status) == 0 && status.st_ino == file->record.inode &&
        status.st_dev == file->device && !ft_record_marked(file->stem))
        ft_record_mark(file->stem, FT_FAULT_FOREIGN);
    errno = saved;
}

/* A network file system may report a failed write only now. */
int ft_descriptors_close(int fd, FILE *stream)
{
    struct ft_file *file;
    int saved = errno;
    int failure = 0;
    int cancellation;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    ft_files_lock();
    file = ft_descriptors_file(fd);
    if ((stream && fflush(stream) != 0) ||
        (file && file->openings == 1 && ft_change_catch_up(file) < 0))
        failure = errno;
    else if (file)
        ft_track_closing(file);
    if (file)
        detach(fd);
    if ((stream ? FT_LIBC(fclose)(stream) : FT_LIBC(close)(fd)) != 0 && !failure)
        failure = errno;
    if (file)
        ft_track_closed(file, failure && failure != EINTR && !file->backlog.first);
    ft_files_unlock();
    pthread_setcancelstate(cancellation, NULL);
    errno = failure ? failure : saved;
    return failure ? -1 : 0;
}

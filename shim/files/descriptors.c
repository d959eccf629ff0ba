#include "shim/files/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "shim/files/names.h"
#include "store/sys.h"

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

struct ft_file *ft_descriptors_detach(int fd)
{
    struct ft_file *file = files[fd];

    files[fd] = NULL;
    for (unsigned other = 0; file->openings > 1 && file->fd == fd && other < file_count; other++)
        if (files[other] == file)
            file->fd = file->journal.data_fd = (int)other;
    return file;
}

struct ft_file *ft_descriptors_attach(int fd, struct ft_hdf5 *library, enum ft_fault fault,
                                      const char *name)
{
    struct ft_file *file;

    if (!files || fd >= FT_MOST_DESCRIPTORS)
        return NULL;
    if (files[fd]) /* it was closed in some way that the shim does not see */
        ft_track_closed(ft_descriptors_detach(fd), false);
    ft_names_catch_up(); /* the file may have the inode of one that was deleted */
    file = ft_track_open(fd, library, fault, 0);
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

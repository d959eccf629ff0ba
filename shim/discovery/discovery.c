#include "shim/discovery/discovery.h"

#include <errno.h>
#include <string.h>

#include "common/sys.h"
#include "shim/failure/exit.h"
#include "shim/files/acts.h"
#include "shim/files/commit.h"
#include "shim/files/descriptors.h"
#include "shim/files/names.h"
#include "shim/files/previous.h"
#include "shim/files/rescued.h"
#include "shim/formats/recognise.h"
#include "shim/lookup/libc.h"
#include "shim/signal/dispositions.h"
#include "shim/versions/writes.h"
#include "store/formats/table.h"

static uintptr_t early_openers[4096]; /* by descriptor */

/* LIBRARY is NULL if it is not known. */
static struct ft_opener opener_of(enum ft_kind kind, struct ft_library *library,
                                  enum ft_fault fault, const char *name)
{
    struct ft_opener opener = {.kind = kind, .fault = fault};

    if (library && !library->usable) {
        opener.fault = FT_FAULT_UNSEEN_LIBRARY;
    } else if (library) {
        const struct ft_library_format *format = library->format;

        opener.library = library;
        opener.library_version = library->version;
        opener.library_keeps_failed_writes = format->keeps_failed_writes;
        if (library->linked.count)
            opener.flags |= FT_RECORD_UNSEEN_FLUSHES;
        if (name && format->syncs_itself && format->syncs_itself(library, name))
            opener.flags |= FT_RECORD_SELF_SYNCING;
    }
    FT_EACH_LIBRARY(any)
    if (any->spreads_files)
        opener.flags |= FT_RECORD_MAYBE_PART;
    return opener;
}

static void attach(int fd, enum ft_kind kind, struct ft_library *library, enum ft_fault fault,
                   const char *name)
{
    struct ft_opener opener = opener_of(kind, library, fault, name);
    struct ft_file *file;

    ft_files_lock_to_open();
    file = ft_descriptors_attach(fd, opener, name);
    if (file && (!ft_rank.job->settings.flush_interval || (opener.flags & FT_RECORD_SELF_SYNCING)))
        ft_commit_forgo(file);
    ft_files_unlock();
}

static void prepare(struct ft_library *library)
{
    if (ft_library_prepare(library))
        ft_exit_precede_hdf5();
}

static int truncate_protected(int fd)
{
    struct ft_change change = {.fd = fd};
    int result;

    ft_files_lock();
    if (ft_descriptors_file(fd))
        ft_previous_copy(ft_descriptors_file(fd));
    result = (int)(ft_descriptors_file(fd) ? ft_change_file(ft_descriptors_file(fd), &change)
                                           : ft_change_perform(&change));
    ft_files_unlock();
    return result;
}

void ft_discovery_adopt(void)
{
    for (int fd = 0; fd < (int)FT_COUNT(early_openers); fd++) {
        struct ft_library *library = early_openers[fd] ? ft_library_at(early_openers[fd]) : NULL;

        if (library) {
            prepare(library);
            attach(fd, library->format->kind, library, FT_FAULT_UNCOMMITTED, NULL);
        }
    }
}

bool ft_discovery_free_descriptors(void)
{
    int saved = errno;
    bool freed = false;

    if (saved == EMFILE && ft_rank_is_this_process() && !ft_dispositions_in_handler()) {
        ft_files_lock();
        freed = ft_files_spare_descriptors();
        ft_files_unlock();
    }
    errno = saved;
    return freed;
}

/* The truncation waits until the journal can hold what it would destroy. */
static int open_for_hdf5(struct ft_library *library, const char *path, int flags, mode_t mode)
{
    int saved = errno;
    struct stat status;
    int failure;
    int fd;

    if (flags & O_CREAT)
        ft_acts_before_opening(path);
    fd = ft_rescued_open(path, flags & ~O_TRUNC, mode);
    failure = fd < 0 ? errno : 0;

    ft_writes_after_open(&(struct ft_open_call){.flags = O_RDONLY}, fd);
    prepare(library);
    if (fd >= 0)
        attach(fd, library->format->kind, library, FT_FAULT_NONE, path);
    ft_acts_after_opening();
    if (fd >= 0 && (flags & O_TRUNC) && ft_sys_fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size > 0 && truncate_protected(fd) < 0) {
        failure = errno;
        ft_descriptors_close(fd, NULL);
    }
    errno = failure ? failure : saved;
    return failure ? -1 : fd;
}

int ft_discovery_open(uintptr_t caller, const char *path, int flags, mode_t mode)
{
    struct ft_open_call call = {.directory = AT_FDCWD, .name = path, .flags = flags};
    bool writes = (flags & O_ACCMODE) == O_RDWR;
    struct ft_library *library = NULL;
    int fd;

    /* Looking for a new library takes the loader's lock, which a signal handler must not. */
    if (writes && ft_rank_is_this_process())
        library =
            ft_dispositions_in_handler() ? ft_library_known_opener(caller) : ft_library_at(caller);
    if (library)
        return open_for_hdf5(library, path, flags, mode);
    ft_writes_before_open(&call);
    fd = !(flags & O_TRUNC) && ft_library_known_opener(caller) ? ft_rescued_open(path, flags, mode)
                                                               : FT_LIBC(open)(path, flags, mode);
    ft_writes_after_open(&call, fd);
    if (!ft_rank.pid && (unsigned)fd < FT_COUNT(early_openers))
        early_openers[fd] = writes ? caller : 0;
    return fd;
}

void ft_discovery_before_close(int fd)
{

    if (!ft_rank.pid && (unsigned)fd < FT_COUNT(early_openers))
        early_openers[fd] = 0;
}

/* HDF5's stdio driver writes from inside libc, where nothing can be seen. */
void ft_discovery_after_fopen(uintptr_t caller, FILE *stream, const char *mode)
{
    const struct ft_library *library = NULL;
    int saved = errno;

    if (stream && strchr(mode, '+') && ft_rank_is_this_process())
        library = ft_library_at(caller);
    if (library)
        attach(fileno(stream), library->format->kind, NULL, FT_FAULT_UNSEEN_DRIVER, NULL);
    errno = saved;
}

static bool is_in_programs_own_code(void)
{
    return ft_rank_is_this_process() && !ft_dispositions_in_handler() &&
           ft_thread_current->position == FT_OUTSIDE;
}

/* The library in a stripped program shows itself only by writing its format's signature. */
void ft_discovery_after_write(const struct ft_change *change)
{
    const struct ft_format *format = ft_format_with_signature(change->bytes, change->length);
    int saved = errno;

    if (format && is_in_programs_own_code() && (fcntl(change->fd, F_GETFL) & O_ACCMODE) == O_RDWR)
        attach(change->fd, format->kind, NULL, FT_FAULT_UNSEEN_LIBRARY, NULL);
    errno = saved;
}

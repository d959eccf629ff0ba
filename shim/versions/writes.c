#include "shim/versions/writes.h"

#include <sys/mman.h>

#include "common/kernel.h"
#include "common/sys.h"
#include "shim/core/threads.h"
#include "shim/versions/databases.h"
#include "shim/versions/keeping.h"
#include "shim/versions/passes.h"
#include "shim/versions/reading.h"

/* A file that is opened to be added to this many times in a row is a log, and needs no events. */
enum { MOST_APPENDS = 64 };

struct opening {
    _Atomic uintptr_t busy; /* the thread that is at work on it */
    pid_t pid;
    bool is_stream, has_sought, is_duplicated;
    bool is_examined, has_first_page; /* for being a database */
    struct ft_passes passes;
};

struct ft_writes ft_writes;

static struct opening *_Atomic openings;
static _Atomic int highest = -1;

static bool has_table(void)
{
    struct opening *none = NULL;
    struct opening *table =
        openings ? MAP_FAILED
                 : mmap(NULL, FT_MOST_FOLLOWED * sizeof *table, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (table != MAP_FAILED && !atomic_compare_exchange_strong(&openings, &none, table))
        munmap(table, FT_MOST_FOLLOWED * sizeof *table);
    return openings;
}

static void stop_following(int fd)
{
    if (ft_writes_follows(fd))
        ft_writes.followed[fd / 64] &= ~(UINT64_C(1) << fd % 64);
}

static bool has_been_appended_to_often(const struct stat *status, bool appends)
{
    static struct {
        uint64_t inode;
        unsigned count;
    } recent[251];
    size_t place = status->st_ino % FT_COUNT(recent);

    if (!appends || recent[place].inode != status->st_ino)
        recent[place].count = 0;
    recent[place].inode = status->st_ino;
    return ++recent[place].count > MOST_APPENDS;
}

/* The followed descriptor that this process has of the file, or -1. */
static int descriptor_of(const struct stat *status)
{
    for (int fd = 0; fd <= highest; fd++)
        if (ft_writes_follows(fd) && openings[fd].passes.inode == status->st_ino)
            return fd;
    return -1;
}

/* With MAY_SURVIVE, the old bytes are kept only in case the program overwrites them unseen. */
static void begin_over(struct ft_open_call *call, const struct stat *status, bool may_survive)
{
    int fd = ft_reading_open(call->directory, call->name, 0);
    bool appends = (call->flags & O_APPEND) && !(call->flags & O_TRUNC);
    FT_EVENT_PATH(path);

    call->is_followed = fd >= 0 ? ft_events_locate_open(path, fd)
                                : ft_events_locate(path, call->directory, call->name);
    if (call->is_followed)
        ft_stretch_begin(&call->act, path, status, call->flags & O_TRUNC ? FT_EVENT_FRESH : 0);
    if (call->is_followed && status->st_size && !appends) {
        if (fd >= 0 && ft_keeping_wants(path->text))
            (may_survive ? ft_keeping_copy_if_cheap : ft_keeping_copy)(call->act.id, fd, status);
        ft_stretch_overwrite(&call->act);
    }
    ft_reading_close(fd);
}

/* Many programs open their input for writing too, so an act waits for the first write if that will
 * be seen. */
static void prepare(struct ft_open_call *call)
{
    bool empties = call->flags & O_TRUNC;
    FT_EVENT_PATH(path);
    struct stat status;

    if (ft_kernel_stat(call->directory, call->name, &status, 0) < 0) {
        call->is_followed = errno == ENOENT && (call->flags & O_CREAT) &&
                            ft_events_locate(path, call->directory, call->name);
        if (call->is_followed)
            ft_stretch_begin(&call->act, path, NULL, 0);
    } else if (!S_ISREG(status.st_mode) || (call->flags & O_EXCL) ||
               has_been_appended_to_often(&status, (call->flags & O_APPEND) && !empties)) {
        call->is_followed = false;
    } else if (empties || call->is_stream) {
        begin_over(call, &status, !empties);
    } else {
        call->is_followed = true;
    }
}

void ft_writes_before_open(struct ft_open_call *call)
{
    int saved = errno;

    if ((call->flags & O_ACCMODE) != O_RDONLY && call->name && ft_events_are_wanted() &&
        has_table())
        prepare(call);
    errno = saved;
}

static bool may_be_database(const struct ft_open_call *call, const struct stat *status)
{
    return (call->flags & O_ACCMODE) == O_RDWR && !call->is_stream && status->st_size &&
           status->st_size % FT_SMALLEST_PAGE == 0;
}

void ft_writes_after_open(struct ft_open_call *call, int fd)
{
    struct stat status;
    int saved = errno;

    stop_following(fd);
    if (fd < 0)
        ft_stretch_cancel(&call->act);
    else if ((call->flags & O_ACCMODE) != O_RDONLY &&
             (!ft_rank.host_files || fd >= FT_MOST_FOLLOWED))
        ft_events_note_written(fd);
    if (call->is_followed && (unsigned)fd < FT_MOST_FOLLOWED && ft_sys_fstat(fd, &status) == 0) {
        openings[fd] = (struct opening){.pid = getpid(),
                                        .is_stream = call->is_stream,
                                        .passes = {.fd = fd,
                                                   .inode = status.st_ino,
                                                   .appends = call->flags & O_APPEND,
                                                   .act = call->act}};
        if (may_be_database(call, &status))
            ft_databases_examine(fd);
        ft_writes.followed[fd / 64] |= UINT64_C(1) << fd % 64;
        for (int seen = highest; seen < fd && !atomic_compare_exchange_strong(&highest, &seen, fd);)
            continue;
    }
    errno = saved;
}

void ft_writes_created(int fd)
{
    struct ft_open_call call = {.flags = O_RDWR};
    FT_EVENT_PATH(path);

    call.is_followed =
        fd >= 0 && ft_events_are_wanted() && has_table() && ft_events_locate_open(path, fd);
    if (call.is_followed)
        ft_stretch_begin(&call.act, path, NULL, 0);
    ft_writes_after_open(&call, fd);
}

/* Returns NULL in a handler that has interrupted this thread's own work on it. */
static struct opening *take(int fd)
{
    struct opening *opening = &openings[fd];
    uintptr_t self = (uintptr_t)&ft_thread_duty;

    for (uintptr_t holder = 0; !atomic_compare_exchange_strong(&opening->busy, &holder, self);
         holder = 0) {
        if (holder == self || opening->pid != getpid())
            return NULL;
        ft_sleep(FT_MILLISECOND / 20);
    }
    return opening;
}

static void give_back(struct opening *opening)
{
    if (opening->passes.is_gone)
        stop_following(opening->passes.fd);
    opening->busy = 0;
}

/* Where a write without an offset will go, or -1. Until it has sought, the writer of a new file can
 * only be adding to it, and then any offset past the first will do. */
static int64_t position_of(const struct opening *opening)
{
    const struct ft_passes *passes = &opening->passes;

    if (passes->appends || (passes->act.id && !passes->at_risk && !opening->has_sought))
        return passes->has_written ? INT64_MAX / 2 : 0;
    return ft_sys_lseek(passes->fd, 0, SEEK_CUR);
}

void ft_writes_before_write(int fd, int64_t offset, uint64_t length)
{
    struct opening *opening = take(fd);
    int saved = errno;

    if (!opening)
        return;
    if (offset < 0 || opening->passes.appends)
        offset = position_of(opening);
    if (offset >= 0)
        ft_passes_before_write(&opening->passes, (struct ft_range){offset, offset + length});
    opening->passes.bytes_seen += length;
    opening->has_first_page |= offset == 0 && length % FT_SMALLEST_PAGE == 0;
    give_back(opening);
    errno = saved;
}

void ft_writes_after_write(int fd, bool has_failed)
{
    struct opening *opening = &openings[fd];
    int saved = errno;

    opening->passes.has_failed |= has_failed;
    if (opening->has_first_page && !opening->is_examined) {
        opening->is_examined = true;
        ft_databases_examine(fd);
    }
    if (!opening->is_stream && ft_passes_is_complete(&opening->passes) && take(fd)) {
        if (ft_passes_is_complete(&opening->passes)) /* another thread may have ended it */
            ft_passes_end(&opening->passes);
        give_back(opening);
    }
    errno = saved;
}

void ft_writes_before_truncate(int fd, uint64_t length)
{
    struct opening *opening = take(fd);
    int saved = errno;

    if (!opening)
        return;
    ft_passes_before_truncate(&opening->passes, length);
    give_back(opening);
    errno = saved;
}

void ft_writes_before_cut(struct ft_open_call *call, uint64_t length)
{
    int saved = errno;
    struct stat status;

    if (ft_events_are_wanted() && ft_kernel_stat(AT_FDCWD, call->name, &status, 0) == 0 &&
        S_ISREG(status.st_mode) && (uint64_t)status.st_size > length) {
        int fd = descriptor_of(&status);

        if (fd >= 0)
            ft_writes_before_truncate(fd, length);
        else
            begin_over(call, &status, length > 0);
    }
    errno = saved;
}

void ft_writes_after_cut(struct ft_open_call *call, bool has_failed)
{
    int saved = errno;
    struct stat status;

    if (has_failed || !call->act.id || ft_kernel_stat(AT_FDCWD, call->name, &status, 0) < 0)
        ft_stretch_cancel(&call->act);
    else if (status.st_size)
        ft_stretch_end(&call->act, &status, 0, 0);
    else
        ft_stretch_leave_to_next(&call->act, &status);
    errno = saved;
}

static bool is_writing_anew(const struct opening *opening)
{
    return opening->passes.act.id && (opening->passes.act.flags & FT_EVENT_FRESH);
}

void ft_writes_note_seek(int fd)
{
    struct opening *opening = &openings[fd];

    opening->passes.has_written |=
        opening->is_stream && !opening->has_sought && is_writing_anew(opening);
    opening->has_sought = true;
    ft_writes.has_sought_streams |= opening->is_stream;
}

bool ft_writes_has_sought(int fd)
{
    return openings[fd].has_sought && !openings[fd].passes.appends;
}

void ft_writes_note_duplicate(int fd)
{
    struct opening *opening = take(fd);
    int saved = errno;

    if (!opening)
        return;
    if (!opening->passes.act.id)
        ft_events_note_written(fd);
    opening->is_duplicated = true;
    give_back(opening);
    errno = saved;
}

/* Its bytes may be yet to come, through a mapping or a duplicate. */
static bool is_hollow(const struct opening *opening, const struct stat *status)
{
    uint64_t half = status->st_size / 2;

    if (!is_writing_anew(opening) || opening->is_stream)
        return false;
    if (!status->st_size)
        return opening->is_duplicated || opening->passes.act.old_size;
    return opening->passes.bytes_seen < half && (uint64_t)status->st_blocks * 512 < half;
}

/* A forked child closes its copy of the descriptor, and a child of vfork shares this memory. */
void ft_writes_before_close(struct ft_close_call *call, int fd)
{
    struct opening *opening = &openings[fd];
    int saved = errno;

    call->act.id = 0;
    if (opening->pid != getpid())
        return;
    if (ft_sys_fstat(fd, &call->status) == 0 && call->status.st_ino == opening->passes.inode)
        call->act = opening->passes.act;
    call->flags = ft_passes_outcome(&opening->passes) |
                  (call->act.id && is_hollow(opening, &call->status) ? FT_EVENT_HOLLOW : 0);
    if (opening->is_duplicated) /* its size and time may yet change */
        call->status = (struct stat){0};
    stop_following(fd);
    errno = saved;
}

void ft_writes_after_close(struct ft_close_call *call, bool has_failed)
{
    if (call->act.id)
        ft_stretch_end(&call->act, &call->status,
                       call->flags | (has_failed ? FT_EVENT_CUT_SHORT : 0), 0);
}

bool ft_writes_has_open(const struct stat *status)
{
    int fd = descriptor_of(status);

    return fd >= 0 && is_writing_anew(&openings[fd]);
}

void ft_writes_end_all(void)
{
    for (int fd = 0; fd <= highest; fd++)
        if (ft_writes_follows(fd) && openings[fd].pid == getpid() && openings[fd].passes.act.id)
            ft_stretch_end(&openings[fd].passes.act, NULL, 0, 0);
}

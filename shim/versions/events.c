#include "shim/versions/events.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "common/kernel.h"
#include "common/sys.h"
#include "shim/signal/failure.h"
#include "shim/signal/naming.h"

static int child_of = -1; /* the rank that started this process */

/* Paths that were written before the log was known, each ending in a NUL. */
static char early[16384];
static _Atomic size_t early_length;

/* Other processes append too, so the log stays well short of where that would raise SIGXFSZ. */
static bool has_room(int log)
{
    struct rlimit size = {0};
    struct stat status;

    syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &size);
    return ft_sys_fstat(log, &status) == 0 && (uint64_t)status.st_size < FT_FILE_LOG_LIMIT &&
           (uint64_t)status.st_size + 2 * PATH_MAX < size.rlim_cur / 2;
}

/* If the guardian has changed the log meanwhile, it may have missed the event. One that is logged
 * twice counts once. */
static void append(struct ft_file_event event, const char *path, const char *from)
{
    struct iovec parts[] = {
        {&event, sizeof event}, {(char *)path, strlen(path) + 1}, {(char *)from, strlen(from) + 1}};
    struct ft_host_files *host = ft_rank.host_files;
    int saved = errno;
    uint32_t number;

    event.mark = FT_EVENT_MARK;
    event.size = (uint16_t)(sizeof event + parts[1].iov_len + parts[2].iov_len);
    event.time = event.time ? event.time : ft_events_now();
    event.rank = child_of < 0 ? ft_rank.number : child_of;
    event.flags |= ft_rank.active ? 0 : FT_EVENT_BY_CHILD;
    event.collectives = ft_rank.active ? ft_ledger_job_collectives(&ft_rank.slot->ledger) : 0;
    do {
        int log;

        number = host->log_number;
        log = ft_sys_open(host->log, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0);
        if (log < 0 || !has_room(log) ||
            syscall(SYS_writev, log, parts, FT_COUNT(parts)) != event.size)
            host->has_gap = true;
        if (log >= 0)
            ft_sys_close(log);
    } while (number != host->log_number);
    if (host->events++ == 0)
        ft_futex_ring(&host->bell);
    errno = saved;
}

void ft_events_add(struct ft_file_event event, const char *path)
{
    if (ft_rank.host_files)
        append(event, path, "");
}

/* Digits do not count, so that ranks which write alike number their acts alike. */
static uint32_t next_ordinal(enum ft_event_kind kind, const char *path)
{
    static _Atomic uint32_t counts[1021];
    uint32_t hash = kind;

    for (; *path; path++)
        if ((*path < '0' || *path > '9') && *path != '.')
            hash = hash * 31 + (unsigned char)*path;
    return ++counts[hash % FT_COUNT(counts)];
}

/* The failing rank's own exit must go on, and so must whatever a flush of ftshim's does. */
static void await_rescue(void)
{
    struct ft_slot *slot = ft_rank.slot;

    if (!ft_rank.active || ft_thread_current->in_store || ft_thread_current->libraries_used ||
        ft_thread_duty.is_sentinel || slot->stop == slot->resume)
        return;
    while (slot->stop != slot->resume && !slot->released && !ft_failure_guardian_is_gone())
        ft_futex_wait(&slot->bell, slot->bell, 20 * FT_MILLISECOND);
}

uint64_t ft_events_begin(struct ft_file_event event, const struct ft_event_path *path,
                         const char *from)
{
    int saved = errno;

    await_rescue();
    event.id = ++ft_rank.host_files->last_id;
    event.flags |= path->flags;
    event.tree_offset = path->tree_offset;
    event.ordinal = next_ordinal(event.kind, path->text);
    append(event, path->text, from ? from : "");
    errno = saved;
    return event.id;
}

/* What MPI does for itself is not the program's doing. Its calls on files are followed apart. */
static bool is_in_mpi(void)
{
    return ft_rank.initializing || ft_thread_current->is_helper ||
           ft_thread_current->position != FT_OUTSIDE ||
           (ft_rank.active && ft_rank.slot->phase == FT_PHASE_LEFT);
}

bool ft_events_are_wanted(void)
{
    return ft_rank.host_files && !is_in_mpi();
}

/* The length of DIRECTORY and a slash, if PATH begins with that; or 0. */
static size_t offset_below(const char *path, const char *directory)
{
    size_t length = directory[0] && directory[1] ? strlen(directory) : 0;
    bool is_below = strnlen(path, length + 1) > length && memcmp(path, directory, length) == 0 &&
                    path[length] == '/';

    return is_below ? length + 1 : 0;
}

static bool has_part(const char *path, const char *start)
{
    for (size_t length = strlen(start); *path; path++)
        if (strnlen(path, length) == length && memcmp(path, start, length) == 0)
            return true;
    return false;
}

/* Away from the job's own folders, hidden ones hold caches and settings. */
static bool place(struct ft_event_path *path)
{
    const struct ft_host_files *host = ft_rank.host_files;
    size_t work = offset_below(path->text, host->work_dir);
    size_t fast = 0;

    for (const char *root = host->fast_path; *root; root += strlen(root) + 1)
        fast = ft_max(fast, offset_below(path->text, root));
    path->flags = fast > work ? FT_EVENT_ON_FAST_PATH : 0;
    path->tree_offset =
        (uint16_t)ft_max(ft_max(fast, work), offset_below(path->text, path->current));
    if (has_part(path->text, "/.ftshim") || has_part(path->text, "/__pycache__") ||
        offset_below(path->text, "/proc") || offset_below(path->text, "/sys"))
        return false;
    return path->tree_offset > 1 || !has_part(path->text, "/.");
}

bool ft_events_locate(struct ft_event_path *path, int directory, const char *name)
{
    int saved = errno;
    bool is_found;

    if (!path)
        return false;
    ft_naming_current(path->current);
    is_found = ft_naming_resolve(path->text, directory, name, path->current) && place(path);
    errno = saved;
    return is_found;
}

bool ft_events_locate_open(struct ft_event_path *path, int fd)
{
    int saved = errno;
    bool is_found;

    if (!path)
        return false;
    ft_naming_current(path->current);
    is_found = ft_naming_of_descriptor(path->text, fd) && place(path);
    errno = saved;
    return is_found;
}

bool ft_events_locate_known(struct ft_event_path *path, const char *canonical)
{
    ft_naming_current(path->current);
    if (canonical != path->text)
        memcpy(path->text, canonical, strlen(canonical) + 1);
    return place(path);
}

static void log_written(struct ft_event_path *path, const char *canonical)
{
    if (ft_events_locate_known(path, canonical))
        append((struct ft_file_event){.kind = FT_LOGGED_WRITTEN,
                                      .flags = path->flags,
                                      .tree_offset = path->tree_offset},
               path->text, "");
}

void ft_events_note_written(int fd)
{
    FT_EVENT_PATH(path);
    int saved = errno;

    if (fd < 0 || !path || is_in_mpi() || early_length >= sizeof early)
        return;
    if (!ft_naming_of_descriptor(path->text, fd)) {
        errno = saved;
        return;
    }
    if (ft_rank.host_files) {
        log_written(path, path->text);
    } else {
        size_t size = strlen(path->text) + 1;
        size_t at = atomic_fetch_add(&early_length, size);

        if (at + size < sizeof early)
            memcpy(early + at, path->text, size);
    }
    errno = saved;
}

void ft_events_start(struct ft_host_files *host)
{
    FT_EVENT_PATH(path);
    int64_t unset = 0;

    if (!host->log[0])
        return;
    atomic_compare_exchange_strong(&host->origin, &unset, ft_now());
    ft_rank.host_files = host;
    child_of = -1;
    for (const char *text = early; path && *text; text += strlen(text) + 1)
        log_written(path, text);
    early_length = 0;
}

void ft_events_join(const char *setting)
{
    struct ft_disks *shared = MAP_FAILED;
    struct stat status;
    int saved = errno;
    int rank = 0;
    int fd;

    for (; *setting >= '0' && *setting <= '9' && rank < INT_MAX / 10 - 1; setting++)
        rank = 10 * rank + *setting - '0';
    /* The guardian may have gone, and another process have its number. */
    if (*setting++ == ':' && ft_kernel_stat(AT_FDCWD, setting, &status, 0) == 0 &&
        S_ISREG(status.st_mode) && !status.st_nlink && status.st_size == sizeof *shared &&
        (fd = ft_sys_open(setting, O_RDWR, 0)) >= 0) {
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        ft_sys_close(fd);
    }
    if (shared != MAP_FAILED && shared->files.origin) {
        ft_rank.host_files = &shared->files;
        child_of = rank;
    }
    errno = saved;
}

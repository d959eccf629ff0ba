#include "tools/rescue/holds.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "common/deadlines.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "store/rescue_lock.h"

#define PAUSE (10 * FT_MILLISECOND)
#define LOOKS_SHARE 10 /* looking in /proc takes at most one part in this many of the time */

static uint64_t key_of(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

static struct ft_hold *find(const struct ft_holds *holds, const char *path)
{
    return (struct ft_hold *)ft_map_get(&holds->by_path, key_of(path));
}

/* Fails with errno. The signal that tells of a waiting opener is one that is ignored. */
static bool secure(struct ft_hold *hold)
{
    hold->is_locked = hold->is_locked || ft_rescue_lock_take(hold->fd);
    hold->unbroken_at = ft_now();
    hold->is_leased =
        fcntl(hold->fd, F_SETSIG, SIGURG) == 0 && fcntl(hold->fd, F_SETLEASE, F_WRLCK) == 0;
    return hold->is_leased;
}

struct ft_hold *ft_holds_take(struct ft_holds *holds, const char *path)
{
    struct ft_hold *hold = find(holds, path);
    int fd;

    if (hold)
        return hold;
    fd = ft_sys_open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd < 0)
        fd = ft_sys_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd < 0)
        return NULL;
    hold = ft_list_grow(NULL, 0, sizeof *hold);
    *hold = (struct ft_hold){.path = ft_text(path), .fd = fd};
    ft_map_set(&holds->by_path, key_of(path), (uintptr_t)hold);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    FT_APPEND(holds->all, hold);
    secure(hold);
    return hold;
}

void ft_hold_admit_others(struct ft_hold *hold)
{
    if (hold->is_leased)
        fcntl(hold->fd, F_SETLEASE, F_UNLCK);
    hold->is_leased = false;
}

void ft_holds_release(struct ft_holds *holds, const char *path)
{
    struct ft_hold *hold = find(holds, path);

    if (!hold || hold->users)
        return;
    ft_hold_admit_others(hold);
    ft_io_close(&hold->fd);
    ft_map_set(&holds->by_path, key_of(path), 0);
}

void ft_holds_release_all(struct ft_holds *holds)
{
    FT_EACH (hold, holds->all) {
        ft_holds_release(holds, (*hold)->path);
        free(*hold);
    }
    FT_CLEAR(holds->all);
    ft_map_clear(&holds->by_path);
}

/* Another mount namespace may have another file at the same path. */
static bool is_same_file(int listing, const char *descriptor, int fd)
{
    struct stat theirs;
    struct stat ours;

    return fstatat(listing, descriptor, &theirs, 0) == 0 && fstat(fd, &ours) == 0 &&
           theirs.st_ino == ours.st_ino && theirs.st_dev == ours.st_dev;
}

/* The run's ranks, and the children that they fork, keep a folder open that has the run's name. */
static void look_at_process(struct ft_holds *holds, long pid, const char *run)
{
    FT_LIST(, struct ft_hold *) open_there = {0};
    bool is_of_job = pid == getpid();
    char path[PATH_MAX];
    DIR *listing;

    snprintf(path, sizeof path, "/proc/%ld/fd", pid);
    listing = opendir(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        ssize_t length = readlinkat(dirfd(listing), entry->d_name, path, sizeof path - 1);
        struct ft_hold *hold;

        path[length < 0 ? 0 : length] = '\0';
        hold = find(holds, path);
        is_of_job |= !hold && strstr(path, run) && !strstr(path, ".json");
        if (hold && !(pid == getpid() && strtol(entry->d_name, NULL, 10) == hold->fd) &&
            (is_of_job || is_same_file(dirfd(listing), entry->d_name, hold->fd)))
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
            FT_APPEND(open_there, hold);
    }
    if (listing)
        closedir(listing);
    FT_EACH (hold, open_there) {
        (*hold)->job_has_it |= is_of_job;
        (*hold)->stranger_has_it |= !is_of_job;
    }
    FT_CLEAR(open_there);
}

static void look_for_openers(struct ft_holds *holds, const char *run)
{
    DIR *processes = opendir("/proc");
    int64_t start = ft_now();

    FT_EACH (hold, holds->all) {
        (*hold)->was_looked_for = true;
        (*hold)->job_has_it = (*hold)->stranger_has_it = false;
    }
    for (const struct dirent *entry; processes && (entry = readdir(processes));)
        if (strtol(entry->d_name, NULL, 10) > 0)
            look_at_process(holds, strtol(entry->d_name, NULL, 10), run);
    if (processes)
        closedir(processes);
    holds->next_look = ft_now() + (int64_t)ft_max(PAUSE, LOOKS_SHARE * (ft_now() - start));
}

/* The kernel takes a lease away once an opener has waited for that long. */
static bool lease_lasts(struct ft_hold *hold)
{
    int64_t seconds;

    if (fcntl(hold->fd, F_GETLEASE) == F_WRLCK) {
        hold->unbroken_at = ft_now();
        return true;
    }
    seconds = ft_io_read_number("/proc/sys/fs/lease-break-time", "");
    return ft_now() - hold->unbroken_at < seconds * FT_SECOND / 3 * 2;
}

/* A job that waits for the lock opens the file for a moment each time that it looks. One that has
 * it open and cannot be seen is mostly a rank that is slow to die, or else another user's. */
bool ft_hold_is_sole(struct ft_holds *holds, struct ft_hold *hold, const char *name)
{
    if (hold->is_leased && lease_lasts(hold))
        return true;
    ft_hold_admit_others(hold);
    for (int64_t waited = 0; !secure(hold); waited += PAUSE) {
        bool is_open_elsewhere = errno == EAGAIN && ft_shared_disk_is_local(hold->fd);

        if (waited || !hold->was_looked_for || ft_now() > holds->next_look)
            look_for_openers(holds, name);
        if (!hold->stranger_has_it && (hold->job_has_it || !is_open_elsewhere))
            return true;
        if (waited >= (hold->stranger_has_it ? FT_WAIT_PASSER_BY : FT_WAIT_DEATH) ||
            holds->waited >= FT_WAIT_ALL_CLOSES)
            return false;
        ft_sleep(PAUSE);
        holds->waited += PAUSE;
        ft_progress++;
    }
    return true;
}

/* It is not kept, since a job that met it would fail where it can wait for the others. On NFS,
 * giving it up also gives up the hold's own. */
bool ft_hold_meets_lock(struct ft_hold *hold)
{
    if (ft_sys_flock(hold->fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    ft_sys_flock(hold->fd, LOCK_UN);
    hold->is_locked = ft_rescue_lock_take(hold->fd);
    return false;
}

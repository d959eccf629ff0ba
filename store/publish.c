#include "store/publish.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/deadlines.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"

enum { MOST_BACKUPS = 100000, MOST_ROUNDS = 1000 /* lost to other publishers */ };

uint64_t ft_publish_fingerprint_of(const struct stat *status)
{
    int64_t facts[] = {(int64_t)status->st_ino, status->st_size, ft_nanoseconds(status->st_mtim)};

    return XXH3_64bits(facts, sizeof facts) | 1;
}

uint64_t ft_publish_fingerprint(const char *path)
{
    struct stat status;

    return ft_sys_lstat(path, &status) < 0 ? 0 : ft_publish_fingerprint_of(&status);
}

bool ft_publish_same_content(int left, int right, uint64_t length)
{
    char *buffer = malloc(2 * FT_MEBIBYTE);
    bool same = buffer != NULL;

    for (uint64_t at = 0; same && at < length; at += FT_MEBIBYTE) {
        ssize_t count = (ssize_t)ft_min(FT_MEBIBYTE, length - at);

        same = ft_io_read(left, buffer, count, at) == count &&
               ft_io_read(right, buffer + FT_MEBIBYTE, count, at) == count &&
               memcmp(buffer, buffer + FT_MEBIBYTE, count) == 0;
        ft_progress += count;
    }
    free(buffer);
    return same;
}

/* Whether nothing would be lost with the file at PATH once TEMPORARY is published. */
static bool expendable(const char *path, const char *temporary, uint64_t supersedes)
{
    struct stat theirs;
    struct stat ours;
    int left;
    int right;
    bool same;

    if (ft_sys_lstat(path, &theirs) < 0 || !S_ISREG(theirs.st_mode))
        return false;
    if (theirs.st_size == 0 || (supersedes && ft_publish_fingerprint(path) == supersedes))
        return true;
    if (ft_sys_lstat(temporary, &ours) < 0 || ours.st_size != theirs.st_size)
        return false;
    left = ft_sys_open(path, O_RDONLY | O_NOFOLLOW, 0);
    right = ft_sys_open(temporary, O_RDONLY, 0);
    same = left >= 0 && right >= 0 && ft_publish_same_content(left, right, ours.st_size);
    ft_io_close(&left);
    ft_io_close(&right);
    return same;
}

/* An earlier attempt may have been cut off just after publishing. Moving its copy aside would leave
 * a stray backup if this one is cut off too. */
static bool is_published(const char *name, const char *temporary)
{
    struct stat status;
    bool synced;
    int fd;

    if (ft_sys_lstat(name, &status) < 0 || !status.st_size || status.st_uid != geteuid() ||
        status.st_nlink != 1 || !expendable(name, temporary, 0))
        return false;
    fd = ft_sys_open(name, O_RDONLY | O_NOFOLLOW, 0);
    synced = fd >= 0 && ft_sys_fsync(fd) == 0;
    ft_io_close(&fd);
    return synced;
}

/* Moves whatever is at NAME to a free NAME.~N~. Reserving that name first, and judging the file
 * only once it is there, is what keeps two publishers from destroying each other's copies. */
static int move_aside(const char *name, char *backup, struct ft_error *error)
{
    for (int number = 1; number <= MOST_BACKUPS; number++) {
        char suffix[16];
        int fd;

        snprintf(suffix, sizeof suffix, ".~%d~", number);
        if (ft_path_extend(backup, name, suffix, 0, error) < 0)
            return -1;
        fd = ft_sys_open(backup, O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (fd < 0 && errno == EEXIST)
            continue;
        if (fd < 0)
            return ft_error_set(error, errno, "cannot create %s", backup);
        ft_io_close(&fd);
        if (ft_sys_rename(name, backup) == 0)
            return 0;
        ft_error_set(error, errno, "cannot move %s aside", name);
        ft_sys_unlink(backup);
        return -1;
    }
    return ft_error_set(error, 0, "%s has %d backups already", name, MOST_BACKUPS);
}

static bool is_link_to(const char *name, const char *temporary)
{
    struct stat both[2];

    return ft_sys_lstat(name, &both[0]) == 0 && ft_sys_lstat(temporary, &both[1]) == 0 &&
           both[0].st_ino == both[1].st_ino;
}

/* Where owners are mapped, this user's files have that of TEMPORARY. */
static bool is_anothers(const struct stat *status, const char *temporary)
{
    struct stat ours;

    return status->st_uid != geteuid() && ft_sys_lstat(temporary, &ours) == 0 &&
           ours.st_uid != status->st_uid;
}

/* A job script's closing `cp` of the failed job's file is new, but no newer result. */
static bool is_newer_result(const char *name, const struct stat *theirs, const char *temporary,
                            const struct ft_publication *publication)
{
    int64_t written = ft_nanoseconds(theirs->st_mtim);
    struct stat ours;
    bool is_copy;
    int fd;

    if (ft_sys_lstat(temporary, &ours) < 0 || written <= ft_nanoseconds(ours.st_mtim) ||
        written > ft_wall_time() + FT_CLOCK_SKEW ||
        expendable(name, temporary, publication->supersedes))
        return false;
    fd = publication->source ? ft_sys_open(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0) : -1;
    is_copy = fd >= 0 && ft_publish_same_content(fd, *publication->source, theirs->st_size);
    ft_io_close(&fd);
    return !is_copy;
}

/* A lock that stays the same for long is that of a publisher who was killed. */
static int take_lock(const char *lock)
{
    struct ft_stopwatch held = {0};
    uint64_t holder = 0;
    int fd;

    while ((fd = ft_sys_open(lock, O_WRONLY | O_CREAT | O_EXCL, 0600)) < 0 && errno == EEXIST) {
        if (holder != ft_publish_fingerprint(lock))
            held = (struct ft_stopwatch){0};
        holder = ft_publish_fingerprint(lock);
        if (ft_stopwatch_read(&held) > FT_WAIT_NAME_LOCK && ft_sys_unlink(lock) < 0 &&
            errno != ENOENT)
            return -1;
        ft_sleep(FT_MILLISECOND + held.elapsed / 20);
        ft_progress++;
    }
    if (fd < 0)
        return -1;
    ft_io_close(&fd);
    return 0;
}

/* A rename replaces whatever has the name, so publishers take turns to look and to rename. */
static int take_name_without_link(const char *temporary, const char *name)
{
    const char *base = ft_path_base(name);
    struct ft_error ignored;
    char lock[PATH_MAX];
    struct stat status;
    int failure;

    errno = ENAMETOOLONG;
    if (ft_path_format(lock, &ignored, "%.*s.ftshim-%016lx.lock", (int)(base - name), name,
                       XXH3_64bits(base, strlen(base))) < 0 ||
        take_lock(lock) < 0)
        return -1;
    if (ft_sys_lstat(name, &status) == 0)
        failure = EEXIST;
    else
        failure = errno == ENOENT && ft_sys_rename(temporary, name) == 0 ? 0 : errno;
    ft_sys_unlink(lock);
    errno = failure;
    return failure ? -1 : 0;
}

/* BeeGFS may make a symbolic link instead, which only reserves the name. NFS may say that a link
 * exists when it has just made it. */
static int take_name(const char *temporary, const char *name)
{
    struct stat status;

    if (ft_sys_link(temporary, name) == 0)
        return ft_sys_lstat(name, &status) == 0 && !S_ISLNK(status.st_mode)
                   ? 0
                   : ft_sys_rename(temporary, name);
    if (errno == EEXIST)
        return is_link_to(name, temporary) ? 0 : (errno = EEXIST, -1);
    /* File systems without hard links refuse in many ways. */
    return take_name_without_link(temporary, name);
}

static int finish(const char *temporary, struct ft_publication *publication, const char *backup,
                  struct ft_error *error)
{
    if ((*backup || publication->supersedes || !publication->syncs_later) &&
        ft_io_sync_parent(publication->destination, error) < 0)
        return -1;
    if (*backup && expendable(backup, publication->destination, publication->supersedes))
        ft_sys_unlink(backup);
    else if (*backup)
        memcpy(publication->displaced, backup, PATH_MAX);
    ft_sys_unlink(temporary);
    publication->fingerprint = ft_publish_fingerprint(publication->destination);
    return 0;
}

/* Whether whatever is at NAME has to stay there. */
static bool keeps_its_name(const char *name, const char *temporary,
                           const struct ft_publication *publication)
{
    struct stat status;

    if (ft_sys_lstat(name, &status) < 0)
        return false;
    if (S_ISDIR(status.st_mode) || is_anothers(&status, temporary))
        return true;
    if (publication->displaces == FT_DISPLACES_NONE)
        return ft_publish_fingerprint_of(&status) != publication->supersedes;
    return publication->displaces == FT_DISPLACES_OLDER &&
           is_newer_result(name, &status, temporary, publication);
}

int ft_publish(const char *temporary, struct ft_publication *publication, struct ft_error *error)
{
    char *name = publication->destination;
    const char *suffix = publication->if_taken;
    char backup[PATH_MAX] = "";
    char spare[32];
    int spares = 0;

    publication->displaced[0] = '\0';
    if (ft_path_format(name, error, "%s", publication->name) < 0)
        return -1;
    for (int round = 0; round < MOST_ROUNDS + spares && spares < MOST_BACKUPS; round++) {
        bool stays;

        if (take_name(temporary, name) == 0)
            return finish(temporary, publication, backup, error);
        if (errno != EEXIST)
            return ft_error_set(error, errno, "cannot create %s", name);
        if (is_published(name, temporary))
            return finish(temporary, publication, backup, error);

        stays = keeps_its_name(name, temporary, publication);
        if (stays && publication->needs_its_name)
            return ft_error_set(error, EEXIST, "cannot create %s", name);
        if (stays && !suffix) {
            snprintf(spare, sizeof spare, spares ? ".rescued-%d" : ".rescued", spares + 1);
            spares++;
            suffix = spare;
        }
        if (suffix && (stays || !expendable(name, temporary, publication->supersedes))) {
            if (ft_path_extend(name, publication->name, suffix, 0, error) < 0)
                return -1;
            suffix = NULL;
        } else if (move_aside(name, backup, error) < 0) {
            if (error->code != ENOENT)
                return -1;
            backup[0] = '\0';
        }
    }
    return ft_error_set(error, 0, "cannot create %s: others keep taking the name", name);
}

#include "test/unit/disk.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/path.h"
#include "common/sys.h"

enum { MOST_NODES = 256, MOST_ENTRIES = 32, SECTOR = 512 };

/* What is on disk of one file or directory. Its descriptor keeps the inode's number from reuse. */
struct node {
    ino_t inode;
    int fd;
    bool is_directory;
    char *bytes;
    size_t length;
    int entry_count;
    struct {
        char name[128];
        struct node *node;
    } entries[MOST_ENTRIES];
    char rebuilt[PATH_MAX];
};

const char *disk_fast, *disk_work;
unsigned disk_quirks;

static char root[64];
static struct node *nodes[MOST_NODES];
static int node_count;
static enum mishap planned;
static long target, calls, fsyncs, omitted;
static uint64_t written;

const char *disk_path(const char *folder, const char *name)
{
    static char paths[16][PATH_MAX];
    static int next;
    char *path = paths[next++ % 16];

    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

static struct node *node_of(int fd)
{
    struct stat status;
    char name[32];

    fstat(fd, &status);
    for (int i = 0; i < node_count; i++)
        if (nodes[i]->inode == status.st_ino)
            return nodes[i];
    if (node_count == MOST_NODES)
        abort();
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    nodes[node_count] = calloc(1, sizeof(struct node));
    nodes[node_count]->inode = status.st_ino;
    nodes[node_count]->fd = open(name, O_RDONLY);
    nodes[node_count]->is_directory = S_ISDIR(status.st_mode);
    return nodes[node_count++];
}

static void store_names(struct node *node)
{
    DIR *listing = fdopendir(openat(node->fd, ".", O_RDONLY));

    node->entry_count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = openat(node->fd, entry->d_name, O_RDONLY | O_NOFOLLOW);

        if (fd >= 0 && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            snprintf(node->entries[node->entry_count].name, 128, "%.127s", entry->d_name);
            node->entries[node->entry_count++].node = node_of(fd);
        }
        close(fd);
    }
    closedir(listing);
}

/* With a SEED, only some sectors reach the disk, and perhaps not the new length. */
static void store_data(struct node *node, unsigned *seed)
{
    size_t length = lseek(node->fd, 0, SEEK_END);

    if (seed && rand_r(seed) % 2)
        length = node->length;
    node->bytes = realloc(node->bytes, length + 1);
    if (length > node->length)
        memset(node->bytes + node->length, 0, length - node->length);
    node->length = length;
    for (size_t at = 0, size = seed ? SECTOR : length; at < length; at += size)
        if (!seed || rand_r(seed) % 2)
            (void)!pread(node->fd, node->bytes + at, ft_min(size, length - at), (off_t)at);
}

static void store_tree(struct node *node, bool names, bool data, unsigned *seed)
{
    if (node->is_directory && names)
        store_names(node);
    if (!node->is_directory && data)
        store_data(node, seed);
    for (int i = 0; i < node->entry_count; i++)
        store_tree(node->entries[i].node, names, data, seed);
}

static struct node *work_node(void)
{
    int fd = open(disk_work, O_RDONLY);
    struct node *node = node_of(fd);

    close(fd);
    return node;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void forget_nodes(void)
{
    while (node_count) {
        struct node *node = nodes[--node_count];

        close(node->fd);
        free(node->bytes);
        free(node);
    }
}

static void rebuild(struct node *node, const char *path)
{
    char child[PATH_MAX];
    struct stat status;
    int fd;

    if (node->rebuilt[0]) {
        (void)!link(node->rebuilt, path);
    } else if (node->is_directory) {
        mkdir(path, 0700);
    } else if ((fd = open(path, O_WRONLY | O_CREAT, 0600)) >= 0) {
        if (node->length)
            (void)!write(fd, node->bytes, node->length);
        if (fstat(node->fd, &status) == 0)
            futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
        close(fd);
    }
    snprintf(node->rebuilt, sizeof node->rebuilt, "%s", path);
    for (int i = 0; i < node->entry_count; i++)
        if (snprintf(child, sizeof child, "%s/%s", path, node->entries[i].name) < PATH_MAX)
            rebuild(node->entries[i].node, child);
}

void disk_settle(void)
{
    store_tree(work_node(), true, true, NULL);
}

void disk_cut_power(int kept, unsigned seed)
{
    struct node *work = work_node();

    store_tree(work, kept & KEEP_NAMES, kept & KEEP_SOME_DATA, &seed);
    nftw(disk_work, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    rebuild(work, disk_work);
    forget_nodes();
    disk_settle();
}

void disk_remove(void)
{
    forget_nodes();
    if (root[0])
        nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    root[0] = '\0';
}

void disk_reset(void)
{
    static char fast[80], work[80];

    disk_quirks = 0;
    disk_remove();
    strcpy(root, "/dev/shm/ftshim-unit-XXXXXX");
    if (!mkdtemp(root))
        abort();
    snprintf(fast, sizeof fast, "%s/fast", root);
    snprintf(work, sizeof work, "%s/work", root);
    mkdir(disk_fast = fast, 0700);
    mkdir(disk_work = work, 0700);
    disk_plan(MISHAP_NONE, 0);
}

void disk_plan(enum mishap mishap, long call)
{
    planned = mishap;
    target = call;
    calls = fsyncs = 0;
    written = 0;
}

bool disk_recover(void)
{
    bool reached = planned && calls >= target;

    planned = MISHAP_NONE;
    return reached;
}

void disk_omit_fsync(long call)
{
    omitted = call;
}

long disk_fsyncs(void)
{
    return fsyncs;
}

long disk_calls(void)
{
    return calls;
}

uint64_t disk_bytes_written(void)
{
    return written;
}

static bool goes_wrong(void)
{
    calls++;
    if (!(planned == MISHAP_ERROR && calls == target) &&
        !(planned == MISHAP_CRASH && calls >= target))
        return false;
    errno = calls % 2 ? EIO : ENOSPC;
    return true;
}

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

static int quirky_link(const char *from, const char *to)
{
    if (disk_quirks & LINK_REFUSED)
        return refuse(EPERM);
    if (disk_quirks & LINK_MADE_SYMBOLIC)
        return symlink(from, to);
    return link(from, to) < 0 ? -1 : disk_quirks & LINK_ANSWERED_TWICE ? refuse(EEXIST) : 0;
}

static int quirky_rename(const char *from, const char *to)
{
    if (disk_quirks & SLOW_RENAMES)
        usleep(200);
    return rename(from, to);
}

static int quirky_flock(int fd, int operation)
{
    int forbidden = operation & LOCK_EX ? O_RDONLY : operation & LOCK_SH ? O_WRONLY : -1;

    if ((disk_quirks & LOCKS_NEED_ACCESS) && (fcntl(fd, F_GETFL) & O_ACCMODE) == forbidden)
        return refuse(EBADF);
    return disk_quirks & NO_LOCKS ? refuse(ENOSYS) : flock(fd, operation);
}

static bool is_over_quota(int fd, unsigned when)
{
    char path[PATH_MAX];

    return (disk_quirks & when) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
           ft_path_behind_descriptor(path, fd) && ft_path_below(path, disk_work);
}

#define STAND_IN(type, name, parameters, call)                                                     \
    type ft_sys_##name parameters                                                                  \
    {                                                                                              \
        return goes_wrong() ? -1 : (call);                                                         \
    }

STAND_IN(int, open, (const char *path, int flags, mode_t mode), open(path, flags, mode))
STAND_IN(ssize_t, pread, (int fd, void *buffer, size_t length, off_t offset),
         pread(fd, buffer, length, offset))
STAND_IN(off_t, lseek, (int fd, off_t offset, int whence), lseek(fd, offset, whence))
STAND_IN(int, ftruncate, (int fd, off_t length), ftruncate(fd, length))
STAND_IN(int, sync_file_range, (int fd, off_t offset, off_t length, unsigned flags),
         sync_file_range(fd, offset, length, flags))
STAND_IN(int, fstat, (int fd, struct stat *status), fstat(fd, status))
STAND_IN(int, lstat, (const char *path, struct stat *status), lstat(path, status))
STAND_IN(int, fstatfs, (int fd, struct statfs *status), fstatfs(fd, status))
STAND_IN(int, fcntl_lock, (int fd, int command, struct flock *lock),
         disk_quirks &NO_LOCKS ? refuse(ENOSYS) : fcntl(fd, command, lock))
STAND_IN(int, flock, (int fd, int operation), quirky_flock(fd, operation))
STAND_IN(int, mkdir, (const char *path, mode_t mode), mkdir(path, mode))
STAND_IN(int, link, (const char *from, const char *to), quirky_link(from, to))
STAND_IN(int, rename, (const char *from, const char *to), quirky_rename(from, to))
STAND_IN(int, unlink, (const char *path), unlink(path))

int ft_sys_close(int fd)
{
    bool is_refused = is_over_quota(fd, QUOTA_AT_CLOSE) && ftruncate(fd, 0) == 0;

    close(fd);
    return is_refused ? refuse(EDQUOT) : goes_wrong() ? -1 : 0;
}

/* A kill tears a write only between pages. */
ssize_t ft_sys_pwrite(int fd, const void *buffer, size_t length, off_t offset)
{
    if (is_over_quota(fd, QUOTA_AT_ONCE))
        return refuse(EDQUOT);
    if (!goes_wrong()) {
        written += length;
        return pwrite(fd, buffer, length, offset);
    }
    if (calls == target && length > 4096)
        (void)!pwrite(fd, buffer, 4096 - offset % 4096, offset);
    return -1;
}

int ft_sys_fsync(int fd)
{
    struct node *node;

    if (goes_wrong())
        return -1;
    if (++fsyncs == omitted || !node_count) /* nothing is followed before disk_settle */
        return 0;
    node = node_of(fd);
    if (node->is_directory)
        store_names(node);
    else
        store_data(node, NULL);
    return 0;
}

#include "store/copy.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/sys.h"

/* A parallel file system needs several streams to fill. */
#define STREAMS 4
#define LARGE (16 * FT_MEBIBYTE)

static int write_failure(const char *path, struct ft_error *error)
{
    return ft_error_set(error, errno, "cannot write %s", path);
}

static int write_chunk(int fd, const char *buffer, struct ft_range range,
                       struct ft_writeback *writeback)
{
    if (ft_io_write(fd, buffer, range.end - range.start, range.start) < 0)
        return -1;
    ft_io_write_back(fd, writeback, range.end - range.start, range.end);
    return 0;
}

/* One stream at a time reads and hashes the next chunk, and then writes it beside the others. */
struct copying {
    pthread_mutex_t lock;
    struct ft_view *view;
    int fd;
    const char *path;
    uint64_t next;
    XXH3_state_t hash;
    struct ft_writeback writeback;
    int result;
    struct ft_error *error;
};

/* Returns whether BUFFER has something to write. */
static bool take_chunk(struct copying *copying, char *buffer, struct ft_range *range)
{
    int hole;

    *range = (struct ft_range){copying->next,
                               ft_min(copying->next + FT_VIEW_CHUNK, copying->view->length)};
    copying->next = range->end;
    hole = ft_view_read(copying->view, buffer, *range, copying->error);
    if (hole < 0)
        copying->result = -1;
    else
        XXH3_128bits_update(&copying->hash, buffer, range->end - range->start);
    if (hole != 0 || copying->fd < 0)
        return false;
    if (range->start > STREAMS * FT_VIEW_CHUNK)
        ft_io_write_back(copying->fd, &copying->writeback, FT_VIEW_CHUNK,
                         range->start - STREAMS * FT_VIEW_CHUNK);
    return true;
}

static void *stream(void *argument)
{
    struct copying *copying = argument;
    char *buffer = malloc(ft_min(FT_VIEW_CHUNK, copying->view->length + 1));
    int failure = buffer ? 0 : ENOMEM;
    struct ft_range range;

    pthread_mutex_lock(&copying->lock);
    while (!failure && copying->result == 0 && copying->next < copying->view->length)
        if (take_chunk(copying, buffer, &range)) {
            pthread_mutex_unlock(&copying->lock);
            failure = ft_io_write(copying->fd, buffer, range.end - range.start, range.start) < 0
                          ? errno
                          : 0;
            pthread_mutex_lock(&copying->lock);
        }
    if (failure && copying->result == 0)
        copying->result = ft_error_set(copying->error, failure, "cannot write %s", copying->path);
    pthread_mutex_unlock(&copying->lock);
    free(buffer);
    return NULL;
}

int ft_copy_whole(struct ft_view *view, int fd, const char *path, char digest[FT_DIGEST_SIZE],
                  struct ft_error *error)
{
    struct copying copying = {PTHREAD_MUTEX_INITIALIZER, view, fd, path, .error = error};
    pthread_t others[STREAMS - 1];
    XXH128_hash_t hash;
    size_t count = 0;
    int result;

    XXH3_128bits_reset(&copying.hash);
    while (fd >= 0 && view->length >= LARGE && count < FT_COUNT(others) &&
           pthread_create(&others[count], NULL, stream, &copying) == 0)
        count++;
    stream(&copying);
    while (count)
        pthread_join(others[--count], NULL);
    result = copying.result;
    if (result == 0 && fd >= 0 && ft_sys_ftruncate(fd, (off_t)view->length) < 0)
        result = write_failure(path, error);
    hash = XXH3_128bits_digest(&copying.hash);
    snprintf(digest, FT_DIGEST_SIZE, "%016lx%016lx", hash.high64, hash.low64);
    return result;
}

static int save_blocks(struct ft_blockset *blocks, uint64_t length, struct ft_journal *journal,
                       struct ft_error *error)
{
    enum { READS_AHEAD = 64 };
    struct ft_range run = {0};
    struct ft_range ahead = {0};
    bool more = true;

    /* The old bytes are scattered and seldom cached, so the disk gets several reads at once. */
    for (int lead = 0; ft_blockset_next(blocks, FT_UNDO_LONGEST, &run); lead--) {
        for (; more && lead < READS_AHEAD; lead++) {
            more = ft_blockset_next(blocks, FT_UNDO_LONGEST, &ahead) && ahead.start < journal->size;
            if (more)
                posix_fadvise(journal->data_fd, (off_t)ahead.start,
                              (off_t)(ahead.end - ahead.start), POSIX_FADV_WILLNEED);
        }
        if (ft_journal_save(journal, run, error) < 0)
            return -1;
    }
    if (ft_journal_save(journal, (struct ft_range){length, UINT64_MAX}, error) < 0)
        return -1;
    return journal->options.durable ? ft_journal_sync(journal, error) : 0;
}

int ft_copy_blocks(struct ft_view *view, struct ft_blockset *blocks, struct ft_journal *journal,
                   const char *path, struct ft_error *error)
{
    struct ft_writeback writeback = {0};
    struct ft_range run = {0};
    uint64_t old_size = journal->size;
    int fd = journal->data_fd;
    char *buffer = malloc(FT_VIEW_CHUNK);
    int result =
        buffer ? save_blocks(blocks, view->length, journal, error) : write_failure(path, error);

    while (result == 0 && ft_blockset_next(blocks, FT_VIEW_CHUNK, &run) &&
           run.start < view->length) {
        struct ft_range range = {run.start, ft_min(run.end, view->length)};
        int hole = ft_view_read(view, buffer, range, error);

        if (hole < 0)
            result = -1;
        else if (!(hole && range.start >= old_size) && write_chunk(fd, buffer, range, &writeback))
            result = write_failure(path, error);
        ft_journal_changed(journal, journal->size);
    }
    free(buffer);
    if (result < 0)
        return -1;
    if (ft_sys_ftruncate(fd, (off_t)view->length) < 0 ||
        (journal->options.durable && ft_sys_fsync(fd) < 0))
        return write_failure(path, error);
    ft_journal_changed(journal, view->length);
    return 0;
}

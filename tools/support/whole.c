#include "tools/support/whole.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/sys.h"

/* A parallel file system needs several streams to fill. */
#define STREAMS 4
#define LARGE (16 * FT_MEBIBYTE)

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
        result = ft_error_set(error, errno, "cannot write %s", path);
    hash = XXH3_128bits_digest(&copying.hash);
    snprintf(digest, FT_DIGEST_SIZE, "%016lx%016lx", hash.high64, hash.low64);
    return result;
}

#include "tools/restart/log.h"

#include <errno.h>
#include <sys/uio.h>

#include "common/io.h"
#include "common/sys.h"
#include "tools/report/register.h"

/* Returns the size of the event at AT, or 0 if there is none. A full disk can tear one. */
static size_t take_event(struct ft_logged *logged, const char *at, size_t left)
{
    struct ft_file_event *event = &logged->event;

    if (left < sizeof *event + 2)
        return 0;
    memcpy(event, at, sizeof *event);
    if (event->mark != FT_EVENT_MARK || event->size < sizeof *event + 2 || event->size > left ||
        at[event->size - 1])
        return 0;
    logged->path = at + sizeof *event;
    logged->from = logged->path + strlen(logged->path) + 1;
    if (logged->from >= at + event->size ||
        logged->from + strlen(logged->from) + 1 != at + event->size)
        return 0;
    if (event->tree_offset >= strlen(logged->path))
        event->tree_offset = 0;
    return event->size;
}

static void read_file(struct ft_file_log *log, const char *path)
{
    struct ft_logged logged = {.host = (int)log->hosts.count - 1};
    struct ft_error ignored;
    int fd = ft_io_open_own(path, O_RDONLY, &ignored);
    struct stat status;
    ssize_t length;
    char *buffer;

    if (fd < 0 || ft_sys_fstat(fd, &status) < 0) {
        ft_io_close(&fd);
        return;
    }
    log->is_found = true;
    buffer = ft_list_grow(NULL, 0, status.st_size + 1);
    FT_APPEND(log->buffers, buffer);
    length = ft_io_read(fd, buffer, status.st_size, 0);
    for (ssize_t at = 0, size; at < length; at += size ? size : 1)
        if ((size = (ssize_t)take_event(&logged, buffer + at, length - at)))
            FT_APPEND(log->events, logged);
    ft_io_close(&fd);
}

/* In this order, nothing is missed while the log is being shortened. */
void ft_file_log_read_local(struct ft_file_log *log, const char *folder, const char *host)
{
    const char *path = ft_register_find(folder);

    FT_APPEND(log->hosts, ft_text_as_utf8(host));
    if (!path)
        return;
    read_file(log, path);
    read_file(log, ft_format("%s" FT_REGISTER_OLDER, path));
    read_file(log, ft_format("%s" FT_REGISTER_OLDEST, path));
}

void ft_file_log_read_saved(struct ft_file_log *log, const char *path, const char *host)
{
    FT_APPEND(log->hosts, ft_text_as_utf8(host));
    read_file(log, path);
}

static int stage_of(const struct ft_file_event *event)
{
    return (event->kind == FT_LOGGED_OVERWRITE) + 2 * (event->kind == FT_LOGGED_END) +
           3 * (event->kind == FT_LOGGED_CANCEL);
}

static int compare_events(const void *left, const void *right)
{
    const struct ft_logged *a = left;
    const struct ft_logged *b = right;

    if (a->event.time != b->event.time)
        return FT_ORDER(a->event.time, b->event.time);
    if (a->event.id != b->event.id)
        return FT_ORDER(a->event.id, b->event.id);
    if (stage_of(&a->event) != stage_of(&b->event))
        return stage_of(&a->event) - stage_of(&b->event);
    return a->host != b->host ? a->host - b->host : memcmp(&a->event, &b->event, sizeof a->event);
}

void ft_file_log_put_in_order(struct ft_file_log *log)
{
    size_t count = 0;

    FT_SORT(log->events, compare_events);
    FT_EACH (logged, log->events)
        if (!count || compare_events(logged, &log->events.items[count - 1]) != 0)
            log->events.items[count++] = *logged;
    log->events.count = count;
}

int ft_file_log_save(const struct ft_file_log *log, const char *path, bool durable,
                     struct ft_error *error)
{
    size_t length = 0;
    char *bytes;
    char *end;
    int fd;

    FT_EACH (logged, log->events)
        length += logged->event.size;
    end = bytes = ft_list_grow(NULL, 0, length + 1);
    FT_EACH (logged, log->events)
        if (logged->event.kind) {
            end = mempcpy(end, &logged->event, sizeof logged->event);
            end = stpcpy(stpcpy(end, logged->path) + 1, logged->from) + 1;
        }
    fd = ft_io_replace(path, bytes, end - bytes, 0600, durable, error);
    free(bytes);
    return fd < 0 ? -1 : ft_sys_close(fd);
}

/* An older one that is still there was not saved, and is taken in by this try. */
bool ft_file_log_begin_shortening(struct ft_host_files *files, const char *folder)
{
    struct ft_error ignored;
    int fd;

    if (ft_sys_link(files->log, ft_format("%s" FT_REGISTER_OLDER, files->log)) < 0)
        return errno == EEXIST;
    fd = ft_io_replace(files->log, folder, strlen(folder) + 1, 0600, false, &ignored);
    if (fd < 0) {
        ft_sys_unlink(ft_format("%s" FT_REGISTER_OLDER, files->log));
        return false;
    }
    ft_io_close(&fd);
    files->log_number++;
    return true;
}

void ft_file_log_end_shortening(const struct ft_host_files *files, const struct ft_file_log *log)
{
    struct ft_error ignored;

    if (ft_file_log_save(log, ft_format("%s" FT_REGISTER_OLDEST, files->log), false, &ignored) == 0)
        ft_sys_unlink(ft_format("%s" FT_REGISTER_OLDER, files->log));
}

void ft_file_log_append(const struct ft_host_files *files, struct ft_file_event event)
{
    int fd = ft_sys_open(files->log, O_WRONLY | O_APPEND | O_NOFOLLOW, 0);

    event.mark = FT_EVENT_MARK;
    event.size = sizeof event + 2;
    (void)!writev(fd, (struct iovec[]){{&event, sizeof event}, {"\0", 2}}, 2);
    ft_io_close(&fd);
}

/* They are counted, since two ranks may try to create one file. */
struct ft_texts ft_file_log_protected(const struct ft_file_log *log)
{
    struct ft_map records = {0};
    struct ft_texts paths = {0};

    FT_EACH (logged, log->events) {
        uint64_t key = ft_hash_text(logged->path, 0);
        uint64_t count = ft_map_get(&records, key);

        if (logged->event.kind == FT_LOGGED_PROTECTED)
            ft_map_set(&records, key, count + 1);
        else if (logged->event.kind == FT_LOGGED_DROPPED && count)
            ft_map_set(&records, key, count - 1);
    }
    FT_EACH (logged, log->events)
        if (logged->event.kind == FT_LOGGED_PROTECTED &&
            ft_map_get(&records, ft_hash_text(logged->path, 0))) {
            ft_map_set(&records, ft_hash_text(logged->path, 0), 0);
            FT_APPEND(paths, ft_text(logged->path));
        }
    ft_map_clear(&records);
    return paths;
}

void ft_file_log_free(struct ft_file_log *log)
{
    FT_EACH (buffer, log->buffers)
        free(*buffer);
    FT_CLEAR(log->buffers);
    FT_CLEAR(log->events);
    FT_CLEAR(log->hosts);
}

#include "tools/restart/intents.h"

#include <errno.h>
#include <sys/stat.h>

static bool is_target_as_before(const struct ft_logged *logged)
{
    const struct ft_file_event *event = &logged->event;
    struct stat status;

    if (lstat(logged->path, &status) < 0)
        return errno == ENOENT && !(event->flags & FT_EVENT_EXISTED);
    return (event->flags & FT_EVENT_EXISTED) && (uint64_t)status.st_size == event->bytes &&
           ft_nanoseconds(status.st_mtim) == event->modified;
}

static bool was_never_made(const struct ft_logged *logged)
{
    struct stat status;

    if (logged->event.kind == FT_LOGGED_RENAME)
        return lstat(logged->from, &status) == 0 && is_target_as_before(logged);
    return logged->event.kind == FT_LOGGED_DELETE && is_target_as_before(logged);
}

void ft_intents_check(struct ft_file_log *log)
{
    size_t count = log->events.count;
    struct ft_map seen = {0};

    for (size_t i = count; i-- > 0;) {
        struct ft_logged logged = log->events.items[i];
        uint64_t process =
            2 * (uint64_t)logged.event.rank + !(logged.event.flags & FT_EVENT_BY_CHILD);

        if (!logged.event.id || ft_map_get(&seen, process))
            continue;
        ft_map_set(&seen, process, true);
        if (!was_never_made(&logged))
            continue;
        logged.event.kind = FT_LOGGED_CANCEL;
        FT_APPEND(log->events, logged);
    }
    if (log->events.count > count)
        ft_file_log_put_in_order(log);
    ft_map_clear(&seen);
}

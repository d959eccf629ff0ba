#include "shim/versions/stretch.h"

#include <errno.h>

#include "shim/signal/dispositions.h"
#include "shim/signal/failure.h"

/* Null unless the program is linked with a C++ runtime. */
extern struct {
    void *caught;
    unsigned uncaught;
} * __cxa_get_globals(void) __attribute__((weak));

static _Thread_local struct {
    struct ft_stretch act;
    uint64_t inode;
} emptied FT_STATIC_TLS;

static const void *exception_in_hand(void)
{
    return ft_rank.python_exception && !ft_dispositions_in_handler() ? ft_rank.python_exception()
                                                                     : NULL;
}

void ft_stretch_begin(struct ft_stretch *act, const struct ft_event_path *path,
                      const struct stat *status, uint16_t flags)
{
    struct ft_file_event event = {.kind = FT_LOGGED_BEGIN, .flags = flags};

    if (status && emptied.act.id && status->st_ino == emptied.inode && !status->st_size) {
        *act = emptied.act;
        act->old_size = 0;
        emptied.act.id = 0;
        return;
    }
    if (status) {
        event.flags |= FT_EVENT_EXISTED;
        event.bytes = status->st_size;
        event.modified = ft_nanoseconds(status->st_mtim);
    }
    if (!event.bytes)
        event.flags |= FT_EVENT_FRESH;
    *act = (struct ft_stretch){ft_events_begin(event, path, NULL), event.flags, event.bytes,
                               exception_in_hand()};
}

void ft_stretch_overwrite(const struct ft_stretch *act)
{
    ft_events_add((struct ft_file_event){.kind = FT_LOGGED_OVERWRITE, .id = act->id}, "");
}

/* An exit or an exception closes what is open, however much of it has been written. */
static bool is_closed_by_failure(const struct ft_stretch *act)
{
    const void *exception = exception_in_hand();

    if (__cxa_get_globals && !ft_dispositions_in_handler() && __cxa_get_globals()->uncaught)
        return true;
    if (exception && exception != act->exception)
        return true;
    return ft_rank.active &&
           (ft_rank.is_exiting || ft_rank.slot->words.exception.length || ft_failure_declared());
}

void ft_stretch_end(struct ft_stretch *act, const struct stat *status, uint16_t flags, int64_t time)
{
    struct ft_file_event event = {
        .kind = FT_LOGGED_END, .id = act->id, .flags = flags, .time = time};
    int saved = errno;

    if (status) {
        event.bytes = status->st_size;
        event.modified = ft_nanoseconds(status->st_mtim);
    }
    if (!(flags & FT_EVENT_STAYS_OPEN) && is_closed_by_failure(act))
        event.flags |= FT_EVENT_CUT_SHORT;
    ft_events_add(event, "");
    ft_rank.host_files->completions++;
    act->id = 0;
    errno = saved;
}

void ft_stretch_leave_to_next(const struct ft_stretch *act, const struct stat *status)
{
    emptied.act = *act;
    emptied.inode = status->st_ino;
}

void ft_stretch_cancel(struct ft_stretch *act)
{
    if (act->id)
        ft_events_add((struct ft_file_event){.kind = FT_LOGGED_CANCEL, .id = act->id}, "");
    act->id = 0;
}

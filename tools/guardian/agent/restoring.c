#include "tools/guardian/agent/restoring.h"

#include "common/log.h"
#include "tools/guardian/core/guardian.h"
#include "tools/rescue/restore.h"

static pthread_mutex_t count_lock = PTHREAD_MUTEX_INITIALIZER;

static void count(int change)
{
    static int unfinished;

    pthread_mutex_lock(&count_lock);
    unfinished += change;
    FT_EACH_RANK (rank)
        rank->slot->restoring = unfinished;
    pthread_mutex_unlock(&count_lock);
}

static void tell(bool well, const char *line)
{
    ft_log(well ? FT_LOG_DEBUG : FT_LOG_INFO, "%s%s", well ? "" : "warning: ", line);
    if (!well)
        ft_guardian_warn_in_report(line);
}

static void *restore(void *rank)
{
    ft_restore(&(struct ft_restore){.for_restart = true,
                                    .rank = ((const struct ft_local *)rank)->number,
                                    .tell = tell},
               ft_guardian.job.settings.restore_from);
    count(-1);
    return NULL;
}

void ft_restoring_begin(struct ft_local *rank)
{
    if (!*ft_guardian.job.settings.restore_from)
        return;
    count(1);
    ft_guardian_thread(restore, rank);
}

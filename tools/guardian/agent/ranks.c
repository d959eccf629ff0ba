#include "tools/guardian/agent/ranks.h"

#include <signal.h>
#include <string.h>

#include "common/io.h"
#include "common/sys.h"
#include "tools/guardian/core/guardian.h"
#include "tools/support/process.h"

struct ft_local *_Atomic ft_ranks;
bool ft_ranks_all(bool (*holds)(const struct ft_local *rank))
{
    FT_EACH_RANK (rank)
        if (!holds(rank))
            return false;
    return ft_ranks != NULL;
}

bool ft_ranks_is_gone(const struct ft_local *rank)
{
    return rank->dead || rank->slot->phase == FT_PHASE_EXITING;
}

struct ft_local *ft_ranks_unfinalized(void)
{
    FT_EACH_RANK (rank)
        if (rank->slot->phase == FT_PHASE_EXITING && rank->slot->finalize_error[0] &&
            !rank->slot->released)
            return rank;
    return NULL;
}

bool ft_ranks_has_succeeded(const struct ft_local *rank)
{
    return !rank->slot->failure.ready &&
           (rank->slot->phase == FT_PHASE_EXITING || rank->excused ||
            (rank->dead && rank->replaced && rank->slot->phase == FT_PHASE_FINALIZED));
}

const char *ft_ranks_call(const struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;
    size_t name = ft_min(slot->activity.name, sizeof slot->call_names - 1);

    if (slot->phase != FT_PHASE_RUNNING && !slot->activity.inside)
        return "MPI_Finalize";
    if (!memchr(slot->call_names + name, '\0', sizeof slot->call_names - name))
        return "";
    return name ? ft_text(slot->call_names + name) : "MPI_Init";
}

bool ft_ranks_is_inside(const struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;

    return slot->activity.inside || slot->phase == FT_PHASE_FINALIZING ||
           slot->phase == FT_PHASE_LEFT;
}

const char *ft_ranks_next_text(const char *texts, size_t length, size_t *at)
{
    const char *text = *at < length ? ft_format("%.*s", (int)(length - *at), texts + *at) : NULL;

    *at += text ? strlen(text) + 1 : 0;
    return text;
}

void ft_ranks_kill(void)
{
    FT_EACH_RANK (rank)
        if (!rank->dead && ft_process_examine(rank->pid).birth == rank->birth)
            kill(rank->pid, SIGKILL);
}

void ft_ranks_let_go_of_stderr(void)
{
    if (ft_guardian_is_under_hydra())
        dup2(STDIN_FILENO, STDERR_FILENO);
}

void ft_ranks_regain_stderr(void)
{
    char path[64];
    struct stat status;

    FT_EACH_RANK (rank)
        if (!rank->dying && fstat(STDERR_FILENO, &status) == 0 && S_ISCHR(status.st_mode)) {
            int fd;

            snprintf(path, sizeof path, "/proc/%d/fd/%d", rank->pid, STDERR_FILENO);
            fd = ft_sys_open(path, O_WRONLY | O_APPEND | O_NONBLOCK, 0);
            dup2(fd, STDERR_FILENO);
            ft_io_close(&fd);
        }
}

#include "tools/guardian/hub/hangs.h"

#include "common/deadlines.h"
#include "tools/guardian/core/guardian.h"

void ft_hangs_add(struct ft_census *sum, const struct ft_census *part)
{
    sum->ranks += part->ranks;
    sum->blocked += part->blocked;
    sum->waiting += part->waiting;
    sum->standstill += part->standstill;
    sum->sessions += part->sessions;
    sum->joined += part->joined;
    sum->finalizing += part->finalizing;
    sum->left += part->left;
    sum->finalized += part->finalized;
}

/* MPI_Finalize may wait for a session or for another job, which may be hard at work. */
static bool may_finalize_late(const struct ft_census *census)
{
    return census->sessions || census->joined;
}

enum ft_hang ft_hangs_judge(const struct ft_job *job, const struct ft_census *census, int64_t still,
                            bool has_lost_others)
{
    const struct ft_settings *settings = &job->settings;
    bool whole = census->ranks == job->ranks;
    bool finalizing = whole && census->finalizing == census->ranks;
    /* News of progress can be a beat or two on its way. */
    bool timed_out =
        settings->hang_timeout && still > settings->hang_timeout + 2 * ft_guardian_beat(job);

    if (census->finalized == census->ranks || (!whole && !has_lost_others))
        return FT_HANG_NONE;
    if (finalizing && settings->finalize_timeout && !may_finalize_late(census) &&
        still > settings->finalize_timeout + ft_guardian_beat(job))
        return FT_HANG_IN_FINALIZE;
    if (timed_out)
        return census->joined ? FT_HANG_OR_OTHER_JOB : FT_HANG_ANYWHERE;
    if (still <= FT_WAIT_SUSPICION)
        return FT_HANG_NONE;
    if (finalizing)
        return FT_HANG_LONG_FINALIZE;
    return census->left && census->blocked && census->blocked + census->finalizing == census->ranks
               ? FT_HANG_LONG_WAIT
               : FT_HANG_NONE;
}

const char *ft_hangs_suspicion(enum ft_hang finding, const struct ft_census *census)
{
    if (finding == FT_HANG_OR_OTHER_JOB)
        return "the job has done nothing within FTSHIM_HANG_TIMEOUT, but may be waiting for "
               "another that it is connected to";
    if (finding == FT_HANG_LONG_WAIT)
        return "some ranks are in MPI_Finalize, and all the others have been in one MPI call for "
               "60 s (FTSHIM_HANG_TIMEOUT would end the job)";
    return ft_format("the job has been in MPI_Finalize for 60 s%s",
                     may_finalize_late(census) ? "" : " (FTSHIM_FINALIZE_TIMEOUT would end it)");
}

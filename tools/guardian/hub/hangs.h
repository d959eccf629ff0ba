/* Judging a job that stands still. Without proof, only a timeout that the user has set may end one.
 */
#pragma once

#include "tools/guardian/net/message.h"

enum ft_hang {
    FT_HANG_NONE,
    /* These end the job: */
    FT_HANG_IN_FINALIZE,
    FT_HANG_ANYWHERE,
    /* These are suspicions: */
    FT_HANG_LONG_FINALIZE,
    FT_HANG_LONG_WAIT,
    FT_HANG_OR_OTHER_JOB,
    FT_HANG_STALL, /* which stall.h tells */
};

void ft_hangs_add(struct ft_census *sum, const struct ft_census *part);

/* The ranks of CENSUS have made no progress for STILL. A hub that HAS_LOST_OTHERS knows that
 * something is wrong with the rest. One that never had them does not. */
enum ft_hang ft_hangs_judge(const struct ft_job *job, const struct ft_census *census, int64_t still,
                            bool has_lost_others);

const char *ft_hangs_suspicion(enum ft_hang finding, const struct ft_census *census);

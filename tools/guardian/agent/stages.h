/* The agent's way through a failure, or through success.
 *
 *            rescue            stopped           saved              release
 *  WATCHING -------> STOPPING --------> RESCUING ------> REPORTED ----------> RELEASED
 *    |  ^                                                                      |   ^ |
 *    |  +------------------------ the ranks outlive the rescue ----------------+   | | all gone
 *    |                                                                             | v
 *    +--> SUCCEEDING --> EXITED --(complete)--> ENDING <-- mopped up --------- MOPPING_UP
 */
#pragma once

#include "tools/guardian/net/message.h"

enum ft_stage {
    FT_STAGE_WATCHING,
    FT_STAGE_STOPPING,
    FT_STAGE_RESCUING,
    FT_STAGE_REPORTED,
    FT_STAGE_RELEASED,
    FT_STAGE_MOPPING_UP,
    FT_STAGE_SUCCEEDING,
    FT_STAGE_EXITED,
    FT_STAGE_ENDING,
};

/* Zeroed, it is watching. */
struct ft_agent {
    enum ft_stage stage;
    struct ft_stopwatch in_stage;
    struct ft_stopwatch idle;     /* since any host made progress */
    struct ft_stopwatch unmoved;  /* since this one did */
    const struct ft_cause *cause; /* reported, and not yet answered by a rescue */
    struct ft_stopwatch unanswered;
    struct ft_message order; /* a rescue that has yet to start, if it has a type */
    int64_t round, culprit;
    enum ft_after_rescue after_rescue;
    int64_t grace;
    bool failed;
    bool mopped_up;
    bool complete;
    int64_t save_at; /* 0, or when to stop waiting for the flushes of a save */
    int64_t stacks_by;
    uint64_t progress; /* as last told, and when */
    int64_t told;
};

bool ft_stages_is_rescuing(const struct ft_agent *agent);

/* What can happen: a rank here fails, the hub says something, or the files are to be saved. */
void ft_stages_fail(struct ft_agent *agent, const struct ft_cause *cause);
void ft_stages_obey(struct ft_agent *agent, const struct ft_message *message);
void ft_stages_save(struct ft_agent *agent);

/* Tells the hub of those that the ranks have noted since the last time. */
void ft_stages_tell_exceptions(void);

/* Takes whatever step is due. */
void ft_stages_advance(struct ft_agent *agent);

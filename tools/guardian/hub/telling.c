#include "tools/guardian/hub/telling.h"

#include <signal.h>

#include "common/log.h"
#include "tools/report/describe.h"

static const struct ft_exception *first_exception;
static struct ft_map exceptions; /* by rank */

void ft_telling_note_exception(const struct ft_exception *exception)
{
    first_exception = first_exception ? first_exception : exception;
    ft_map_set(&exceptions, exception->rank, (uintptr_t)exception);
}

/* A job that stood still, or was stopped from outside, may have been waiting for a rank that
 * raised. */
static const struct ft_exception *exception_behind(const struct ft_cause *cause)
{
    const struct ft_exception *own =
        (const struct ft_exception *)ft_map_get(&exceptions, cause->rank);

    return own || (cause->rank != FT_NONE && cause->kind != FT_CAUSE_DEADLOCK &&
                   cause->kind != FT_CAUSE_TERMINATED)
               ? own
               : first_exception;
}

static void put_signal_first(struct ft_cause *cause, const struct ft_cause *evidence)
{
    int64_t signal = evidence->signal_number;
    bool is_request = signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
                      signal == SIGQUIT || signal == SIGXCPU;

    if (cause->kind == FT_CAUSE_ABORT)
        cause->message = ft_format("its handler then called MPI_Abort with code %ld", cause->code);
    else if (cause->kind == FT_CAUSE_EXIT)
        cause->message = ft_format("its handler then exited with status %ld", cause->code);
    else if (cause->kind == FT_CAUSE_SIGNAL)
        cause->message = ft_format("its handler then got %s", cause->signal);
    else
        return;
    cause->kind = is_request ? FT_CAUSE_TERMINATED : FT_CAUSE_SIGNAL;
    cause->signal = evidence->signal;
    cause->signal_number = signal;
}

struct ft_cause ft_telling_of(struct ft_cause cause, const struct ft_cause *evidence)
{
    cause.exception = exception_behind(&cause);
    if (!evidence || evidence->rank != cause.rank)
        return cause;
    cause.backtrace = evidence->backtrace.count ? evidence->backtrace : cause.backtrace;
    cause.python = evidence->python;
    cause.last_output = evidence->last_output;
    if (evidence->signal_number && evidence->signal_number != cause.signal_number)
        put_signal_first(&cause, evidence);
    return cause;
}

const char *ft_telling_announce(const struct ft_cause *cause)
{
    static const char *announced;
    const char *before = announced;

    announced = ft_describe_cause(cause);
    if (!ft_same(announced, before))
        ft_log_info("%s", announced);
    return before;
}

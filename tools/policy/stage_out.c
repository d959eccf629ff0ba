/* stage-out: publishes the fast path's files after a successful run too. */
#include "tools/policy/policy.h"

static void on_host(struct ft_event *event)
{
    if (event->occasion == FT_ON_SUCCESS)
        ft_policy_save_files(event->rescue);
}

const struct ft_policy ft_policy_stage_out = {.on_host = on_host};

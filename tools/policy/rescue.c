/* rescue: saves the files when the job fails or looks as if it has. */
#include "tools/policy/policy.h"

void ft_policy_save_files(struct ft_rescue *rescue)
{
    ft_rescue_states(rescue);
    if (ft_rescue_may(rescue)->changes_sources)
        ft_rescue_mirrors(rescue);
    FT_EACH (file, rescue->host->unprotected)
        if (access(file->source, F_OK) == 0)
            ft_rescue_add_lost(
                rescue, file,
                ft_format("it was not protected, and is left as it is: %s", file->reason));
    if (rescue->on_saved)
        rescue->on_saved();
    ft_rescue_included(rescue);
    if (ft_rescue_may(rescue)->takes_companions)
        ft_rescue_companions(rescue, false);
}

static void on_host(struct ft_event *event)
{
    if (event->occasion != FT_ON_SUCCESS)
        ft_policy_save_files(event->rescue);
}

const struct ft_policy ft_policy_rescue = {.on_host = on_host};

/* rescue: saves the files when the job fails or looks as if it has. */
#include "tools/policy/policy.h"

void ft_policy_save_files(struct ft_rescue *rescue, const json_t *host)
{
    ft_rescue_states(rescue, json_object_get(host, "states"));
    if (rescue->occasion != FT_ON_SUSPICION && rescue->occasion != FT_ON_SUCCESS)
        ft_rescue_mirrors(rescue);
    ft_rescue_unprotected(rescue, json_object_get(host, "unprotected"));
    ft_rescue_included(rescue, ft_json_get(host, "include"), json_object_get(host, "fast_path"),
                       ft_json_flag(host, "keep_paths"), ft_json_get_time(host, "since"));
}

static void on_host(struct ft_event *event)
{
    if (event->occasion != FT_ON_SUCCESS)
        ft_policy_save_files(event->rescue, event->host);
}

const struct ft_policy ft_policy_rescue = {.on_host = on_host};

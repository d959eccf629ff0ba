/* Running the policies that FTSHIM_POLICY lists, in order. */
#include "tools/policy/policy.h"

static const struct ft_policy *const policies[] = {
#define POLICY(symbol, name) &ft_policy_##symbol,
#include "common/policies.def"
#undef POLICY
};

void ft_policies_on_host(struct ft_event *event)
{
    const struct ft_policies *chosen = &event->settings->policies;

    for (int i = 0; i < chosen->count; i++)
        if (policies[chosen->list[i]]->on_host)
            policies[chosen->list[i]]->on_host(event);
}

void ft_policies_on_job(struct ft_event *event)
{
    const struct ft_policies *chosen = &event->settings->policies;

    for (int i = 0; i < chosen->count; i++)
        if (policies[chosen->list[i]]->on_job)
            policies[chosen->list[i]]->on_job(event);
}

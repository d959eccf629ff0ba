#include "shim/core/rank.h"

static struct ft_activity unobserved;

static struct ft_job job; /* apart, so that its pages are not the library's to load */

struct ft_rank ft_rank = {.activity = &unobserved, .job = &job};

void ft_rank_activate(bool active)
{
    ft_rank.activity = active ? &ft_rank.slot->activity : &unobserved;
    ft_rank.active = active;
}

void ft_rank_lose_track(void)
{
    if (ft_rank.active)
        ft_rank.slot->ledger.is_incomplete = true;
}

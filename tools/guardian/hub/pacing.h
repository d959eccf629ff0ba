/* When the hosts bring their mirrors up to date, and how far apart. It touches nothing. */
#pragma once

#include "tools/guardian/net/message.h"

struct ft_pacing {
    int64_t interval; /* FTSHIM_SYNC_INTERVAL */
    int64_t hosts;
    int64_t elapsed, since_last; /* of the job, and since the last sync was ordered */
    int64_t left;                /* until its time limit; or FT_NONE */
    struct ft_sync_state worst;  /* of the hosts */
    int64_t all_estimates, all_spent;
};

void ft_pacing_add(struct ft_pacing *pacing, const struct ft_sync_state *host);

/* Whether one is due. Then it fills in the `window` and `is_urgent` of ORDER. */
bool ft_pacing_decide(const struct ft_pacing *pacing, struct ft_sync_order *order);

/* How long the HOST waits before it begins. */
int64_t ft_pacing_delay(const struct ft_sync_order *order, const char *host);

/* A round: one rescue of the whole job. A job that outlives one can have another. */
#pragma once

#include "tools/guardian/hub/peers.h"

/* Starts a round unless one is running. The first cause is the job's. */
void ft_round_fail(struct ft_cause cause, bool in_handler);

/* Orders the rescue from a host that has just joined, if one is wanted. */
void ft_round_order(struct ft_peer *peer);

void ft_round_results(const struct ft_message *message);
void ft_round_done(struct ft_peer *peer, const struct ft_message *message);
void ft_round_progress(void);
void ft_round_tick(void);
bool ft_round_is_running(void);
bool ft_round_is_finishing(void);  /* the hosts are done */
bool ft_round_has_begun(void);     /* ever */
bool ft_round_has_ended_job(void); /* or is going to */

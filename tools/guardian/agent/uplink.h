/* The agent's link to whichever hub decides for it. */
#pragma once

#include "tools/guardian/net/link.h"

extern struct ft_link ft_uplink;

/* On rank 0's host, starts the hub and fills in its ADDRESS. Elsewhere, starts looking for it. */
void ft_uplink_start(struct ft_hub_address *address);

/* Takes up a connection that has been made. Returns true once, when the link has just come up. */
bool ft_uplink_poll(void);

void ft_uplink_send(struct ft_message message);
bool ft_uplink_is_remote(void);

/* Replaces a remote hub that cannot be had by one in this process. */
void ft_uplink_go_alone(void);

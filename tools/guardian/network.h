/* TCP between hosts: a star around rank 0's guardian. */
#pragma once

#include "store/protocol.h"

/* Listens on every interface, and says where. Returns the socket, or -1. */
int ft_network_listen(struct ft_hub_address *address);

/* Tries all of the hub's addresses at once, for at most PATIENCE. Returns a socket on which each
 * end has shown its secret, or -1. */
int ft_network_connect(const struct ft_job *job, const char *host, int64_t patience);

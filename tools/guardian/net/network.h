/* TCP between hosts: a star around rank 0's guardian. */
#pragma once

#include "common/protocol.h"

/* Listens on every interface, and says where. Returns the socket, or -1. */
int ft_network_listen(struct ft_hub_address *address, struct ft_ports ports);

/* Tries all of the hub's addresses at once. Returns a socket on which each end has proved itself,
 * or -1. */
int ft_network_connect(const struct ft_job *job, const char *host);

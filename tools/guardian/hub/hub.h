/* The hub: decides that the job has failed, orders the rescue, and lets the failing rank go. */
#pragma once

#include "tools/guardian/hub/peers.h"

/* Starts the hub's thread, and returns the socket for this host's agent. LISTENER may be -1. */
int ft_hub_start(enum ft_hub_scope scope, int listener);

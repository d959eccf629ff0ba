/* The main loop of a guardian. It watches the host's ranks and carries out the hub's orders. */
#pragma once

/* Watches this host's ranks until the job has ended, and then ends the process. */
void ft_agent_run(void) __attribute__((noreturn));

#pragma once

/* Watches this host's ranks until the job has ended, and then ends the process. */
void ft_agent_run(void) __attribute__((noreturn));

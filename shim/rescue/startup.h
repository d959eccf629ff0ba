/* Making a process a protected rank. */
#pragma once

/* Joins the other ranks and starts protection. Called once MPI is initialised. */
void ft_startup_join(void);

/* Prints a warning on the rank that the launcher numbers 0, for when MPI cannot say. */
void ft_startup_warn_once(const char *text);

/* Noticing that a rank has died, early enough to tell which rank was the first. */
#pragma once

/* The routine of a thread that waits for the death of RANK, an ft_local, and tells if it came
 * first. */
void *ft_deaths_watch(void *rank);

/* Running `ftshim recover --local` from slurmstepd, as the job's user. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>

/* MOUNTS is the job's mount namespace, or -1. Returns whether it came to an end by itself. */
bool ft_finish_rescue(spank_t spank, int mounts, int64_t patience);

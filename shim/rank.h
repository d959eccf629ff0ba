/* What this process knows about itself as a rank. */
#pragma once

#include "store/protocol.h"

#define FT_EXPORT __attribute__((visibility("default")))
#define FT_ALIAS(name, original)                                                                   \
    FT_EXPORT extern __typeof__(original) name __attribute__((alias(#original)))
#define FT_CALLER ((uintptr_t)__builtin_return_address(0))
/* Spares the wrappers a register for each variable that they use. */
#define FT_HIDDEN __attribute__((visibility("hidden")))

struct ft_rank {
    /* False before MPI_Init, in an unprotected job and in a forked child. Nothing else in this
     * struct may be used then. */
    _Atomic bool active;
    pid_t pid;
    int number;
    int guardian; /* the socket */
    struct ft_slot *slot;
    struct ft_disks *disks; /* the host's */
    char host[FT_HOST_SIZE];
    struct ft_job job;
};

extern FT_HIDDEN struct ft_rank ft_rank;

/* The child of a vfork shares the rank's memory, so `active` alone does not tell. Signal-safe. */
static inline bool ft_rank_is_this_process(void)
{
    return ft_rank.active && getpid() == ft_rank.pid;
}

/* Joins the other ranks and starts protection. Called once MPI is initialised. */
void ft_rank_start(void);

/* Prints a warning on the rank that the launcher numbers 0, for when MPI cannot say. */
void ft_rank_warn_once_for_job(const char *text);

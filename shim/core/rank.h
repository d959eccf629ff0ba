/* What this process knows about itself as a rank. All of it is safe in a signal handler. */
#pragma once

#include "common/protocol.h"

#define FT_EXPORT __attribute__((visibility("default")))
#define FT_ALIAS(name, original)                                                                   \
    FT_EXPORT extern __typeof__(original) name __attribute__((alias(#original)))
#define FT_CALLER ((uintptr_t)__builtin_return_address(0))
/* Spares the wrappers a register for each variable that they use. */
#define FT_HIDDEN __attribute__((visibility("hidden")))

struct ft_rank {
    struct ft_activity *activity; /* the slot's while active, and otherwise one that nobody reads */
    bool initializing;            /* the real MPI_Init, or the first MPI_Session_init, is running */
    bool has_world;               /* MPI_Init has been called */
    _Atomic bool has_session;     /* so has MPI_Session_init */
    _Atomic int open_sessions;
    const char *call_names; /* of the wrapped calls, each ending in a NUL */
    size_t call_names_size;
    bool has_callbacks; /* any MPI call may run the program's code: it has made an MPI_Op, say */
    bool has_file_callbacks;      /* and so may a call on a file */
    int parallel_files;           /* that it has open and protects */
    bool is_exiting;              /* and HDF5 is closing what it has left open */
    bool is_departing;            /* it has begun to exit or to finalize */
    void *(*python_thread)(void); /* gives the calling thread's state in Python; or NULL */
    const void *(*python_exception)(
        void);            /* gives the one that the calling thread is handling; or NULL */
    uint32_t freed_comms; /* rises whenever a communicator's handle may get another meaning */
    struct ft_host_files *host_files; /* the log that a rank or its child has joined; or NULL */

    /* False before MPI_Init, in an unprotected job and in a forked child. Nothing below may be used
     * then. */
    _Atomic bool active;
    pid_t pid;
    int number;
    int guardian; /* the socket */
    struct ft_slot *slot;
    struct ft_disks *disks; /* the host's */
    char host[FT_HOST_SIZE];
    char disks_path[sizeof((struct ft_welcome *)0)->disks_path];

    struct ft_job *job;
};

extern FT_HIDDEN struct ft_rank ft_rank;

/* Starts or stops showing the guardian what the rank does. */
void ft_rank_activate(bool active);

/* Notes that some message or collective may have gone uncounted. */
void ft_rank_lose_track(void);

/* The child of a vfork shares the rank's memory, so `active` alone does not tell. */
static inline bool ft_rank_is_this_process(void)
{
    return ft_rank.active && getpid() == ft_rank.pid;
}

static inline int64_t ft_rank_timeout(void)
{
    return ft_rank.job->settings.timeout;
}

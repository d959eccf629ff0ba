/* The program's threads, as the sentinel sees them. Records are never freed, so it needs no lock.
 * Everything here is safe in a signal handler. */
#pragma once

#include "shim/arch/processor.h"
#include "shim/core/rank.h"

#define FT_MOST_THREADS 1024

/* Any other model can call the loader, which a signal handler must not. */
#define FT_STATIC_TLS __attribute__((tls_model("initial-exec")))

enum ft_attention {
    FT_ATTENTION_PARALLEL = 1, /* a parallel file is open, so no collective is routine */
    FT_ATTENTION_PROBE = 2,    /* look in the mailbox before the next collective */
    FT_ATTENTION_HOLD = 4,     /* do not return from MPI */
    FT_ATTENTION_STOP = 8,     /* do not enter HDF5 either */
    FT_ATTENTION_BRIEFLY = 16, /* the hold is only to be tidy, so it may lapse */
};

/* Where a thread is. With FT_ATTENTION_HOLD set, it stays anywhere but outside. */
enum ft_position {
    FT_OUTSIDE,
    FT_IN_MPI,           /* in a call that runs none of the program's code */
    FT_IN_MPI_CALLBACKS, /* in one that may */
    FT_WAITING,          /* in the shim, doing nothing */
};

enum ft_parking { FT_PARKING_NONE, FT_PARKING_ASKED, FT_PARKING_ARRIVED, FT_PARKING_KEPT };

struct ft_thread {
    _Alignas(64) _Atomic uint32_t attention;
    _Atomic uint32_t position;
    bool in_store;             /* holds the lock on the protected files */
    bool is_helper;            /* of MPI's or of a BLAS, and so never runs the program's code */
    bool in_region;            /* is in one of OpenMP's; valid while it is waiting */
    int (*region_depth)(void); /* for a thread of an OpenMP runtime, that runtime's omp_get_level */
    uintptr_t stack_top;       /* 0 if unknown */
    _Atomic bool failing;      /* has stopped for good, at `context` or `registers` */
    _Atomic uint32_t libraries_used; /* a bit for each HDF5 library */
    _Atomic pid_t id;                /* 0 in a free record */
    _Atomic uint32_t parking;
    ucontext_t *_Atomic context; /* while it is in one of the shim's signal handlers */

    const void *python; /* its state there; known of the main thread, and of one that fails */
    uint32_t blocked;   /* the low signals that were, as it failed */
    struct ft_registers
        registers; /* valid unless `position` is outside; zero before the first MPI call */
};

struct ft_threads {
    struct ft_thread unknown;            /* stands for a thread that has no record */
    struct ft_thread *main;              /* the one that initialised MPI */
    struct ft_thread *_Atomic failed;    /* the first to; NULL also if a signal came from outside */
    _Atomic uint32_t standing_attention; /* what a new thread starts with */
    _Atomic bool overflowed;
    _Atomic int used;
    struct ft_thread all[FT_MOST_THREADS];
};

/* What a thread does for ftshim. */
struct ft_duty {
    bool is_sentinel;
    bool is_flushing;
    int handling;  /* the signal whose handler of the program's it is in, if the shim relays that */
    bool is_alone; /* flushes a parallel file without the other ranks, and must not enter MPI */
    bool in_file_flush;     /* is in an HDF5 call that flushes whole files */
    ft_word wrote_together; /* the MPI file of its last collective write */
    bool in_mpi_io;         /* is in any call on an MPI file */
    bool in_file_call;      /* is in one on a parallel file, which has been dealt with */
};

extern FT_HIDDEN struct ft_threads ft_threads;
extern _Thread_local struct ft_thread *ft_thread_current FT_STATIC_TLS;
extern _Thread_local struct ft_duty ft_thread_duty FT_STATIC_TLS;

#define FT_EACH_THREAD(thread)                                                                     \
    for (struct ft_thread *thread = ft_threads.all; thread < ft_threads.all + ft_threads.used;     \
         thread++)                                                                                 \
        if (thread->id)

/* The calling thread's record, made if need be. NULL for the sentinel, or if there are too many. */
struct ft_thread *ft_threads_self(void);

void ft_thread_release(struct ft_thread *thread, uint32_t attention);

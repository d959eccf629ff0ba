/* The program's threads, as the sentinel sees them. Records are never freed, so it needs no lock.
 * Everything here but ft_threads_start and ft_threads_is_alone is safe in a signal handler. */
#pragma once

#include <ucontext.h>

#include "shim/rank.h"

#define FT_MOST_THREADS 1024

/* Any other model can call the loader, which a signal handler must not. */
#define FT_STATIC_TLS __attribute__((tls_model("initial-exec")))

/* Enough of the registers to unwind from while the function that captured them has not returned.
 * Compilers find a frame from no others. */
struct ft_registers {
    uintptr_t rip, rsp, rbp, rbx;
};

static inline __attribute__((always_inline)) void ft_registers_capture(struct ft_registers *into)
{
    __asm__ volatile("leaq 0(%%rip), %%rax\n\t"
                     "movq %%rax, 0(%1)\n\tmovq %%rsp, 8(%1)\n\t"
                     "movq %%rbp, 16(%1)\n\tmovq %%rbx, 24(%1)"
                     : "=m"(*into)
                     : "r"(into)
                     : "rax");
}

enum ft_attention {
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
    _Atomic uint32_t hdf5_used; /* a bit for each HDF5 library */
    _Atomic pid_t id;           /* 0 in a free record */
    _Atomic uint32_t parking;
    ucontext_t *_Atomic context; /* while it is in one of the shim's signal handlers */
    struct ft_registers
        registers; /* valid unless `position` is outside; zero before the first MPI call */
};

extern struct ft_thread ft_threads[FT_MOST_THREADS];
extern _Atomic int ft_threads_used;
extern _Atomic bool ft_threads_overflowed;
extern _Atomic uint32_t ft_threads_standing_attention; /* what a new thread starts with */
extern struct ft_thread *ft_threads_main;              /* the one that initialised MPI */
extern FT_HIDDEN struct ft_thread ft_thread_unknown;   /* stands for a thread that has no record */
extern _Thread_local struct ft_thread *ft_thread_current FT_STATIC_TLS;
extern _Thread_local bool ft_thread_is_sentinel FT_STATIC_TLS;
extern _Thread_local bool ft_thread_is_flushing FT_STATIC_TLS; /* for ftshim */

#define FT_EACH_THREAD(thread)                                                                     \
    for (struct ft_thread *thread = ft_threads; thread < ft_threads + ft_threads_used; thread++)   \
        if (thread->id)

/* The calling thread's record, made if need be. NULL for the sentinel, or if there are too many. */
struct ft_thread *ft_threads_self(void);

void ft_thread_release(struct ft_thread *thread, uint32_t attention);

/* Registers the calling thread as the main one. */
void ft_threads_start(void);

/* Frees the calling thread's record when the thread ends. */
void ft_threads_watch_end(struct ft_thread *self);

void ft_threads_forget(void);

/* Whether, by the kernel's list, no thread but THREAD can run the program's code. With POOLS_IDLE,
 * OpenMP's cannot. THREAD must be standing still, or the answer is out of date at once. */
bool ft_threads_is_alone(const struct ft_thread *thread, bool pools_idle);

/* Whether the calling thread is in a parallel region of any OpenMP runtime that has threads. */
bool ft_threads_in_region(void);

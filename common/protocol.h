/* How a rank and its host's guardian talk. Both come from one build, so none of this is stored.
 *
 * A rank connects to the guardian's Unix socket and sends ft_hello with the descriptor of a shared
 * ft_slot. From then on everything is said in the slot, which a signal handler can write and which
 * outlives the rank. The guardian answers with ft_welcome and the descriptor of the host's
 * ft_disks. The rank rings with a byte on the socket, the guardian with a futex.
 *
 * No processor's order of stores is relied on. A plain member is written before the atomic one that
 * announces it, and read after. The exceptions are `activity` and `ledger`, which count only once
 * the rank has long stood still.
 *
 *  1. A rank's phase never goes back: it neither un-leaves nor un-finalizes.
 *  2. A failure is written once, and is whole before it is `ready`.
 *  3. A rank answers only the order to stop that it has been given, and only once it has stopped.
 *  4. A sealed rank changes no protected file.
 *  5. The guardian lets stopped ranks go on only while it is not itself at work on their files.
 */
#pragma once

#include <linux/futex.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/error.h"
#include "common/file_log.h"
#include "common/host.h"
#include "common/ledger.h"
#include "common/settings.h"

#define FT_SECRET_SIZE 33
#define FT_RUN_SIZE 32

/* The descriptors that a guardian starts with, after the standard three. The rank's standard error
 * is set aside until it runs, so that a loader which cannot start it says nothing there. */
enum { FT_GUARDIAN_LISTENER = 3, FT_GUARDIAN_JOB, FT_GUARDIAN_STDERR };

/* Where rank 0's guardian listens for the others. The port is 0 in a job on one host. */
struct ft_hub_address {
    uint16_t port;
    uint16_t count;
    struct in6_addr addresses[16]; /* IPv4 ones are mapped */
    char host[FT_HOST_SIZE];
};

enum ft_job_status { FT_JOB_PROTECTED, FT_JOB_UNPROTECTED, FT_JOB_REFUSED };

/* What rank 0 shares in MPI_Init. */
struct ft_job {
    int status;
    int ranks;
    int founder; /* the rank that started the guardian that reads this */
    pid_t founder_pid;
    bool many_hosts;
    bool has_unprotected; /* some rank takes no part in what the others do together */
    bool lacks_fast_path; /* rank 0 has warned of it, so other hosts need not */
    int64_t started;
    char run[FT_RUN_SIZE];
    char runs[FT_RUN_SIZE];      /* the folder in the work directory that has the run's */
    char secret[FT_SECRET_SIZE]; /* proves a rank to its guardian, and hosts to each other */

    struct ft_hub_address hub;
    struct ft_settings settings;
};

/* The path of the run's folder, for a format. */
#define FT_FOLDER "%s/%s/%s"
#define FT_FOLDER_OF(job)                                                                          \
    (job)->settings.work_dir[1] ? (job)->settings.work_dir : "", (job)->runs, (job)->run

struct ft_hello {
    char secret[FT_SECRET_SIZE];
    int rank;
    size_t slot_size; /* sizeof(struct ft_slot), against a guardian from another build */
};

struct ft_welcome {
    bool accepted;
    char disks_path[64]; /* by which the rank's children can open the host's ft_disks */
    char runs[FT_RUN_SIZE];
    struct ft_hub_address hub;
    struct ft_error error;
};

/* What all of a host's journals take of one disk. */
struct ft_disk {
    _Atomic uint64_t key;
    _Atomic int64_t entries;    /* bytes that can be given up */
    _Atomic int64_t records;    /* and those that stay */
    _Atomic uint32_t shortages; /* writes of the program's that found it full */
    _Atomic bool is_memory;     /* it is a tmpfs */
};

struct ft_disks {
    struct ft_disk all[64];
    struct ft_host_files files;
};

enum ft_cause_kind {
    FT_CAUSE_UNKNOWN, /* a later release's */
    FT_CAUSE_ABORT,
    FT_CAUSE_SIGNAL,
    FT_CAUSE_EXIT,
    FT_CAUSE_MPI_ERROR,
    FT_CAUSE_TERMINATED,
    FT_CAUSE_KILLED,
    FT_CAUSE_DEADLOCK,
    FT_CAUSE_HANG,
    FT_CAUSE_FINALIZE_HANG,
    FT_CAUSE_KINDS,
};

enum ft_phase {
    FT_PHASE_RUNNING,
    FT_PHASE_FINALIZING,
    FT_PHASE_LEFT, /* its destructors have run: it will say no more */
    FT_PHASE_FINALIZED,
    FT_PHASE_EXITING, /* with status 0 */
};

static inline bool ft_phase_has_finalized(enum ft_phase phase)
{
    return phase == FT_PHASE_FINALIZED || phase == FT_PHASE_EXITING;
}

static inline bool ft_phase_has_left(enum ft_phase phase)
{
    return phase == FT_PHASE_LEFT || ft_phase_has_finalized(phase);
}

/* What becomes of a job after its rescue. */
enum ft_after_rescue { FT_JOB_GOES_ON, FT_JOB_LIKELY_ENDS, FT_JOB_ENDS };

/* Frames, innermost first, as lines of MODULE+0xOFFSET. Where the module changes, a tab and its
 * build id may follow. */
struct ft_trace {
    _Atomic uint32_t ready;
    char text[8192];
};

struct ft_failure {
    _Atomic uint32_t ready;
    int kind;
    int rank;
    int code;
    int signal;
    bool by_mailbox;   /* the guardian is not to pass it on while the rank lives */
    bool from_outside; /* the launcher sent the signal, so the rank is not to blame */
    bool finalized, in_finalize, was_raised;
    bool in_handler; /* perhaps; ft_words.caught will tell */
    char host[FT_HOST_SIZE];
    char message[512];
    struct ft_trace trace;
};

/* Texts, each ending in a NUL. A Python frame is three: its file, line and function. */
struct ft_fields {
    _Atomic uint32_t length;
    char text[16384];
};

#define FT_OUTPUT_SIZE 4096

/* What the program itself has to say of a failure. */
struct ft_words {
    _Atomic uint64_t output_end; /* of all that it has written to standard error */
    char output[FT_OUTPUT_SIZE]; /* a ring, over which threads may race */
    int caught; /* the signal whose handler the failing thread is in; set before its trace is ready
                 */
    _Atomic int stop_request; /* the last signal that asked it to stop, and that it handled */
    _Atomic int64_t stop_requested_at;            /* by ft_now */
    struct ft_fields exception;                   /* its type and message, and then frames */
    struct ft_fields failing_frames, main_frames; /* Python's, beside the two traces */
};

/* Where a call is, which says what the ledger knows of its wait. */
enum ft_stance {
    FT_RETURNED,
    FT_IN_CALL,
    FT_IN_COLLECTIVE,
    FT_IN_OBJECT_COLLECTIVE, /* on a window or a file */
    FT_IN_RECEIVE,
    FT_IN_SEND,
    FT_IN_EXCHANGE,
    FT_IN_WAIT,
    FT_POLLING = 0x100, /* goes with one of those, in a call that returns at once */
};

/* Written on every MPI call. */
struct ft_activity {
    uint64_t calls; /* a poll counts only if it finds something */
    uint32_t polls;
    uint16_t polled; /* the stance of the last */
    union {
        struct {
            uint16_t inside; /* an ft_stance */
            uint16_t name;   /* of the last call, as an offset into call_names */
        };
        uint32_t both;
    };
};

struct ft_slot {
    struct ft_activity activity;
    _Atomic uint64_t writes;      /* the program's, to protected files */
    _Atomic uint64_t own_writes;  /* those of ftshim's flushes */
    _Atomic uint32_t file_events; /* files taken on, renamed or dropped */
    _Atomic uint32_t phase;
    int64_t left_at;          /* when it called MPI_Finalize */
    char finalize_error[512]; /* empty unless that failed */
    _Atomic uint32_t open_files;
    _Atomic uint32_t wants_room; /* the other ranks are to look at ft_disk.shortages */
    bool has_session;            /* so it can go on after MPI_Finalize */
    bool has_other_job;          /* it is connected to ranks that ftshim does not see */

    /* The guardian's orders, and the rank's answers: it copies a number once it has obeyed. */
    _Alignas(64) _Atomic uint32_t bell;
    _Atomic uint32_t stop, stopped;  /* stop the writers and flush for the last time */
    _Atomic uint32_t resume;         /* equal to `stop` once they may go on */
    _Atomic uint32_t save, saved;    /* flush if a healthy job can bear it */
    _Atomic uint32_t after_rescue;   /* an ft_after_rescue, set before `stop` */
    _Atomic uint32_t sealed;         /* the rank will never change a protected file again */
    _Atomic uint32_t drain, drained; /* write out what stdio and Fortran have buffered */
    _Atomic uint32_t restoring; /* files are being put back, so the program must not start yet */
    _Atomic uint32_t survey, surveyed; /* bring `has_company` up to date */
    _Atomic uint32_t is_deadlocked;    /* so an exception that it has in hand is of interest */
    _Atomic uint32_t needs_mailbox; /* on rank 0: some host's guardian is out of the hub's reach */
    _Atomic uint32_t progress;
    _Atomic uint32_t rescued;  /* the job's rescue has ended */
    _Atomic uint32_t released; /* this failing or exiting rank may go */
    _Atomic uint32_t detach_for,
        detached_for;            /* the pid of a rank whose exit ends this one, at no loss */
    _Atomic uint32_t hub_missed; /* rank 0 was not reached: try the mailbox */

    _Atomic uint32_t sentinel; /* its thread id, once it holds `alive` */
    pthread_mutex_t alive;     /* robust, and held by the sentinel: the earliest sign of a death */
    struct ft_failure failure;
    struct ft_failure relayed; /* on rank 0: what the mailbox brought */
    struct ft_trace stack;
    struct ft_words words;
    bool has_company;               /* another thread could call MPI while one is in it */
    _Atomic bool waits_for_a_while; /* in a call, for a reason of ftshim's and up to a deadline */
    _Atomic uint32_t states_length;
    char states[2 * PATH_MAX]; /* the state directories that it may use, each ending in a NUL */
    _Atomic uint32_t unprotected_length;
    char
        unprotected[65536]; /* for each file that has no record, its path and why, ending in NULs */

    char call_names[12288];

    struct ft_ledger ledger; /* it goes on past the end */
};

static inline size_t ft_slot_size(int ranks)
{
    return sizeof(struct ft_slot) + (size_t)ranks * (sizeof(struct ft_traffic) + 1);
}

static inline bool ft_activity_is_blocking(const struct ft_activity *activity)
{
    uint16_t stance = __atomic_load_n(&activity->inside, __ATOMIC_ACQUIRE);

    return stance != FT_RETURNED && !(stance & FT_POLLING);
}

/* Where a run's guardian on HOST listens. Returns the length of the address. */
static inline socklen_t ft_guardian_address(struct sockaddr_un *name, const char *run,
                                            const char *host)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "ftshim/%.31s/%.64s", run, host);
}

/* Sleeps while *WORD is VALUE, for at most this long. It may return early. */
static inline void ft_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds)
{
    struct timespec time = ft_timespec(nanoseconds);

    syscall(SYS_futex, word, FUTEX_WAIT, value, &time, NULL, 0);
}

static inline void ft_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* A bell changes with each ring, so one who has read it and is about to wait does not miss that. */
static inline void ft_futex_ring(_Atomic uint32_t *bell)
{
    ++*bell;
    ft_futex_wake(bell);
}

/* Wakes every thread of the rank that waits for news. */
static inline void ft_slot_ring(struct ft_slot *slot)
{
    ft_futex_ring(&slot->bell);
}

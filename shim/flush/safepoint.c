#include "shim/flush/safepoint.h"

#include "common/deadlines.h"
#include "common/kernel.h"
#include "shim/formats/library.h"
#include "shim/lookup/libc.h"
#include "shim/python/frames.h"
#include "shim/signal/handlers.h"

#define STAY (FT_ATTENTION_HOLD | FT_ATTENTION_STOP)

/* IN_CALL is MOVING within an MPI call, as one that HDF5 has made. */
enum standing { MOVING, IN_CALL, SILENT, SAFE, HOPELESS };

static bool may_yet_be_safe(enum standing standing)
{
    return standing == MOVING || standing == IN_CALL;
}

/* The sentinel's half of the agreement in shim/core/call.h. Without the system call, a millisecond
 * is far longer than any store stays in a processor's buffer. */
static void fence_all_threads(void)
{
    if (syscall(__NR_membarrier, FT_MEMBARRIER_PRIVATE_EXPEDITED, 0, 0) < 0)
        ft_sleep(FT_MILLISECOND);
}

static bool is_stationary(const struct ft_thread *thread)
{
    uint32_t position = thread->position;

    return position == FT_IN_MPI || position == FT_WAITING;
}

static bool all_thread_safe(void)
{
    FT_EACH_LIBRARY(library)
    if (library->is_identified && !library->thread_safe)
        return false;
    return true;
}

/* Where a stack cannot be walked, HDF5's own lock still keeps a flush from meeting another thread.
 */
static bool is_clear(const struct ft_thread *thread, struct ft_stack stack)
{
    return stack.outside_hdf5 ||
           (!thread->libraries_used && !stack.hdf5_frame && all_thread_safe());
}

static int park_signal(void)
{
    static int chosen;
    struct sigaction action = {.sa_sigaction = ft_handler_park,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    struct sigaction old;

    for (int signal = SIGRTMAX - 3; !chosen && signal > SIGRTMIN; signal--)
        if (FT_LIBC(sigaction)(signal, NULL, &old) == 0 && old.sa_handler == SIG_DFL &&
            FT_LIBC(sigaction)(signal, &action, NULL) == 0)
            chosen = signal;
    return chosen;
}

static void unpark(struct ft_thread *thread)
{
    thread->parking = FT_PARKING_NONE;
    ft_futex_wake(&thread->parking);
}

static bool park(struct ft_thread *thread)
{
    int64_t deadline = ft_now() + FT_WAIT_PARKED;
    uint32_t state = FT_PARKING_ASKED;

    thread->parking = FT_PARKING_ASKED;
    if (park_signal() && syscall(SYS_tgkill, ft_rank.pid, thread->id, park_signal()) == 0)
        while (thread->parking == FT_PARKING_ASKED && !thread->failing && ft_now() < deadline)
            ft_futex_wait(&thread->parking, FT_PARKING_ASKED, 5 * FT_MILLISECOND);
    return !atomic_compare_exchange_strong(&thread->parking, &state, FT_PARKING_NONE) &&
           state == FT_PARKING_ARRIVED;
}

static enum standing settle_by_signal(struct ft_thread *thread)
{
    uint32_t state = FT_PARKING_ARRIVED;
    const ucontext_t *context;
    struct ft_stack stack;

    if (!park(thread) || !(context = thread->context))
        return SILENT;
    stack = ft_unwind(context, NULL, NULL);
    if (is_clear(thread, stack) && !stack.in_locks && !thread->in_store &&
        atomic_compare_exchange_strong(&thread->parking, &state, FT_PARKING_KEPT))
        return SAFE;
    unpark(thread);
    return MOVING;
}

static enum standing settle(struct ft_thread *thread, bool may_signal)
{
    if (thread->failing)
        return thread->in_store ||
                       !is_clear(thread, ft_unwind(thread->context, &thread->registers, NULL))
                   ? HOPELESS
                   : SAFE;
    if (thread->parking == FT_PARKING_KEPT)
        return SAFE;
    if (!is_stationary(thread))
        return may_signal ? settle_by_signal(thread) : MOVING;
    if (is_clear(thread, ft_unwind(NULL, &thread->registers, NULL)))
        return SAFE;
    /* HDF5 made the call, or called back: let it finish. */
    ft_thread_release(thread, STAY);
    ft_sleep(FT_MILLISECOND / 2);
    return MOVING;
}

static void demand(uint32_t attention)
{
    ft_threads.standing_attention = attention;
    FT_EACH_THREAD (thread) {
        thread->attention &= ~FT_ATTENTION_BRIEFLY;
        thread->attention |= attention;
    }
    fence_all_threads();
}

/* Before signals are allowed, only the threads that are known to use HDF5 count. */
static enum standing settle_all(bool may_signal)
{
    enum standing all = SAFE;

    demand(may_signal ? STAY : FT_ATTENTION_HOLD);
    FT_EACH_THREAD (thread) {
        enum standing standing = SAFE;

        if (thread->libraries_used || thread->failing || (may_signal && !thread->is_helper))
            standing = settle(thread, may_signal);
        if (standing == HOPELESS)
            return HOPELESS;
        if (standing == MOVING ||
            (standing == SILENT && thread->libraries_used && !all_thread_safe()))
            all = thread->position == FT_OUTSIDE || all == MOVING ? MOVING : IN_CALL;
    }
    return all;
}

static int64_t longest_idle_wait(enum standing standing)
{
    if (standing == IN_CALL && ft_rank.activity->inside == FT_IN_COLLECTIVE)
        return FT_WAIT_COLLECTIVE(ft_rank_timeout());
    return FT_WAIT_THREADS(ft_rank_timeout());
}

bool ft_safepoint_stop_all(int64_t patience)
{
    int64_t deadline = ft_now() + patience;
    struct ft_stopwatch idle = {0};
    uint64_t writes = ft_rank.slot->writes;
    enum standing standing;

    while (may_yet_be_safe(settle_all(false)) && ft_now() < deadline)
        ft_sleep(FT_MILLISECOND / 2);
    while (may_yet_be_safe(standing = settle_all(true))) {
        if (writes != ft_rank.slot->writes)
            idle = (struct ft_stopwatch){0};
        writes = ft_rank.slot->writes;
        if (ft_stopwatch_read(&idle) > longest_idle_wait(standing))
            break;
        ft_sleep(FT_MILLISECOND / 5);
    }
    return standing == SAFE && (!ft_threads.overflowed || all_thread_safe());
}

void ft_safepoint_resume_all(void)
{
    ft_threads.standing_attention = 0;
    FT_EACH_THREAD (thread) {
        unpark(thread);
        ft_thread_release(thread, STAY);
    }
}

/* During a call, MPI may run the program's callbacks, and OpenMP's threads may be at work. */
static bool must_leave_call(void)
{
    FT_EACH_THREAD (thread)
        if (thread->region_depth)
            return true;
    return ft_rank.has_callbacks;
}

bool ft_safepoint_hold(struct ft_thread *thread, bool briefly)
{
    static bool registered;

    if (!registered)
        syscall(__NR_membarrier, FT_MEMBARRIER_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    registered = true;
    if (!(atomic_fetch_or(&thread->attention, FT_ATTENTION_HOLD) & FT_ATTENTION_HOLD))
        fence_all_threads();
    if (!is_stationary(thread) || (!briefly && thread->position != FT_WAITING && must_leave_call()))
        return false;
    if (!ft_unwind(NULL, &thread->registers, NULL).outside_hdf5) {
        ft_safepoint_release(thread);
        return false;
    }
    if (briefly)
        thread->attention |= FT_ATTENTION_BRIEFLY;
    return true;
}

void ft_safepoint_release(struct ft_thread *thread)
{
    ft_thread_release(thread, FT_ATTENTION_HOLD | FT_ATTENTION_BRIEFLY);
}

struct ft_stack ft_safepoint_trace(struct ft_thread *thread, struct ft_trace *trace,
                                   struct ft_fields *frames)
{
    uint32_t arrived = FT_PARKING_ARRIVED;
    uint32_t held = thread->attention & FT_ATTENTION_HOLD;
    struct ft_stack stack = {0};
    const ucontext_t *context;

    thread->attention |= FT_ATTENTION_HOLD;
    fence_all_threads();
    if (thread->failing || thread->parking == FT_PARKING_KEPT) {
        stack = ft_unwind(thread->context, &thread->registers, trace);
    } else if (is_stationary(thread)) {
        stack = ft_unwind(NULL, &thread->registers, trace);
    } else {
        if (park(thread) && (context = thread->context))
            stack = ft_unwind(context, NULL, trace);
        /* The signal may have cut a sleep short, and the program must not act on that. */
        if (thread->in_store ||
            !atomic_compare_exchange_strong(&thread->parking, &arrived, FT_PARKING_KEPT))
            unpark(thread);
    }
    if (thread->failing || thread->parking == FT_PARKING_KEPT || is_stationary(thread))
        ft_frames_read(thread->python, frames);
    if (!held)
        ft_safepoint_release(thread);
    return stack;
}

bool ft_safepoint_hdf5_may_be_busy(struct ft_thread *self)
{
    FT_EACH_THREAD (thread)
        if (thread != self && thread->libraries_used)
            return true;
    return !ft_unwind_here().outside_hdf5;
}

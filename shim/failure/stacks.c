#include "shim/failure/stacks.h"

#include <string.h>

#include "shim/failure/thrown.h"
#include "shim/flush/safepoint.h"
#include "shim/python/frames.h"
#include "shim/signal/failure.h"

/* Handlers of crashes are not relayed, so the kernel's frame must tell. A handler blocks its own
 * signal, and perhaps others or none. */
static int crash_behind(const struct ft_thread *thread, struct ft_stack stack)
{
    uint32_t newly = thread->blocked & FT_CRASHES;
    int told = stack.signal->si_signo;

    for (int signal = 1; signal < 32; signal++)
        if (sigismember(&stack.interrupted->uc_sigmask, signal))
            newly &= ~(1U << signal);
    if (newly && !(newly & (newly - 1)))
        return __builtin_ctz(newly);
    return told > 0 && told < 32 && (FT_CRASHES & 1U << told) && stack.signal->si_code > 0 &&
                   stack.signal->si_code <= SI_KERNEL
               ? told
               : 0;
}

/* The trace of a crash that was caught begins where it happened, and not in the handler. */
static void trace_failure(struct ft_thread *thread, struct ft_slot *slot)
{
    struct ft_trace *trace = &slot->failure.trace;
    struct ft_stack stack = ft_safepoint_trace(thread, trace, &slot->words.failing_frames);
    int own = slot->failure.signal;
    bool crashed = own && (FT_CRASHES & 1U << own);

    if (!stack.interrupted)
        return;
    if (!slot->words.caught)
        slot->words.caught = crash_behind(thread, stack);
    if (!slot->words.caught && crashed && slot->failure.was_raised)
        slot->words.caught = own;
    if (!slot->words.caught || (crashed && !slot->failure.was_raised && slot->words.caught == own))
        return;
    trace->text[0] = '\0';
    ft_unwind(stack.interrupted, NULL, trace);
}

static void announce(struct ft_trace *trace)
{
    trace->ready = true;
    ft_failure_ring_guardian();
    ft_slot_ring(ft_rank.slot);
}

void ft_stacks_record(void)
{
    struct ft_slot *slot = ft_rank.slot;

    if (slot->failure.ready && !slot->failure.trace.ready) {
        if (ft_threads.failed)
            trace_failure(ft_threads.failed, slot);
        announce(&slot->failure.trace);
    }
    if (!slot->stack.ready) {
        /* In a job that goes on, a signal would cut a sleep short. */
        if (ft_threads.main && ft_threads.main->id && slot->phase != FT_PHASE_EXITING &&
            (slot->after_rescue != FT_JOB_GOES_ON || slot->failure.ready ||
             ft_threads.main->failing))
            ft_safepoint_trace(ft_threads.main, &slot->stack, &slot->words.main_frames);
        if (slot->is_deadlocked && ft_threads.main && !slot->words.exception.length) {
            ft_frames_read_exception(ft_threads.main->python, &slot->words.exception);
            ft_thrown_read(ft_threads.main, &slot->words.exception);
        }
        announce(&slot->stack);
    }
}

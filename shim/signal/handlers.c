#include "shim/signal/handlers.h"

#include <errno.h>

#include "common/deadlines.h"
#include "shim/signal/failure.h"
#include "shim/signal/words.h"

#define BIT(signal) (UINT32_C(1) << (signal))

/* Raised by what a thread itself did, so it must not go on. */
static const uint32_t faults = BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) |
                               BIT(SIGABRT) | BIT(SIGTRAP) | BIT(SIGSYS) | BIT(SIGPIPE) |
                               BIT(SIGXFSZ);
static const uint32_t requests = BIT(SIGTERM) | BIT(SIGINT) | BIT(SIGHUP) | BIT(SIGQUIT) |
                                 BIT(SIGUSR1) | BIT(SIGUSR2) | BIT(SIGXCPU) | BIT(SIGALRM);

static void (*sentinel_crashed)(void);

void ft_handler_on_sentinel_crash(void (*last_act)(void))
{
    sentinel_crashed = last_act;
}

bool ft_handler_watches(int signal)
{
    return signal > 0 && signal < 32 && ((faults | requests) & BIT(signal));
}

bool ft_handler_is_for_fault(int signal)
{
    return signal < 32 && (faults & BIT(signal));
}

void ft_handler_fatal(int signal, siginfo_t *info, void *context)
{
    bool sent = info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE;
    bool request = (requests & BIT(signal)) && (signal != SIGALRM || sent);
    struct ft_failure_facts facts = {
        .kind = request ? FT_CAUSE_TERMINATED : FT_CAUSE_SIGNAL,
        .signal = signal,
        .was_raised = sent,
        .from_outside = request && sent && info->si_pid == getppid(),
    };
    bool own_doing = (faults & BIT(signal)) || (sent && info->si_pid == ft_rank.pid);
    bool ours = ft_rank_is_this_process();
    int saved = errno;

    if (ours && own_doing) {
        if (signal == SIGABRT)
            ft_words_note_abort_message();
        if (ft_thread_duty.is_sentinel)
            sentinel_crashed();
        ft_failure_happen(&facts, context);
    }
    /* Any other may have landed anywhere. The sentinel raises it again after the rescue. */
    if (!ours || own_doing || (!ft_failure_declare(&facts, NULL) && ft_rank.slot->released))
        ft_failure_raise(signal);
    errno = saved;
}

void ft_handler_park(int signal, siginfo_t *info, void *context)
{
    struct ft_thread *self = ft_thread_current;
    uint32_t state = FT_PARKING_ASKED;
    int64_t deadline = ft_now() + FT_WAIT_VERDICT_PARKED;
    int saved = errno;

    (void)signal;
    (void)info;
    if (self->failing || self->parking != FT_PARKING_ASKED)
        return;
    self->context = context;
    if (atomic_compare_exchange_strong(&self->parking, &state, FT_PARKING_ARRIVED)) {
        ft_futex_wake(&self->parking);
        while ((state = self->parking) == FT_PARKING_ARRIVED || state == FT_PARKING_KEPT)
            if (state == FT_PARKING_ARRIVED && ft_now() > deadline)
                atomic_compare_exchange_strong(&self->parking, &state, FT_PARKING_NONE);
            else
                ft_futex_wait(&self->parking, state, FT_WAIT_VERDICT_PARKED);
    }
    self->context = NULL;
    errno = saved;
}

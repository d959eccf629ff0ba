#include "shim/signal/failure.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "shim/lookup/libc.h"

static _Atomic bool declared;

bool ft_failure_declared(void)
{
    return declared;
}

/* These two go straight to the kernel, so that a pending cancellation cannot act in them. */
void ft_failure_ring_guardian(void)
{
    syscall(SYS_sendto, ft_rank.guardian, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0);
}

bool ft_failure_guardian_is_gone(void)
{
    struct pollfd guardian = {.fd = ft_rank.guardian};

    return syscall(SYS_ppoll, &guardian, 1, &(struct timespec){0}, NULL, 0) > 0;
}

static uint32_t blocked_signals(void)
{
    uint64_t mask = 0;

    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return (uint32_t)(mask << 1);
}

bool ft_failure_may_be_in_handler(void)
{
    return ft_thread_duty.handling || (blocked_signals() & FT_CRASHES);
}

/* A program's own timers and messages to itself are no cause of its failure. */
static void note_circumstances(struct ft_thread *self, struct ft_failure_facts *facts)
{
    int handling = ft_thread_duty.handling;
    uint32_t causes = FT_CRASHES | 1U << SIGABRT | 1U << SIGPIPE | 1U << SIGTERM | 1U << SIGINT |
                      1U << SIGHUP | 1U << SIGQUIT | 1U << SIGXCPU;

    self->python = ft_rank.python_thread ? ft_rank.python_thread() : NULL;
    self->blocked = blocked_signals() & ~(1U << facts->signal);
    if (!declared && handling < 32 && (causes & 1U << handling))
        ft_rank.slot->words.caught = handling;
    facts->in_handler = ft_rank.slot->words.caught || (self->blocked & FT_CRASHES);
}

bool ft_failure_declare(const struct ft_failure_facts *facts, struct ft_thread *thread)
{
    struct ft_failure *failure = &ft_rank.slot->failure;

    if (atomic_exchange(&declared, true))
        return false;
    FT_INVARIANT("protocol 2", !failure->ready);
    ft_threads.failed = thread;
    failure->kind = facts->kind;
    failure->rank = ft_rank.number;
    failure->code = facts->code;
    failure->signal = facts->signal;
    failure->by_mailbox = facts->by_mailbox;
    failure->from_outside = facts->from_outside;
    failure->in_handler = facts->in_handler;
    failure->was_raised = facts->was_raised;
    failure->in_finalize =
        ft_rank.slot->phase == FT_PHASE_FINALIZING || ft_rank.slot->phase == FT_PHASE_LEFT;
    failure->finalized = ft_phase_has_finalized(ft_rank.slot->phase);
    memcpy(failure->host, ft_rank.host, sizeof failure->host);
    if (facts->message)
        memcpy(failure->message, facts->message,
               strnlen(facts->message, sizeof failure->message - 1));
    failure->ready = true;
    if (!facts->by_mailbox)
        ft_failure_ring_guardian();
    ft_slot_ring(ft_rank.slot);
    return true;
}

static bool await(_Atomic uint32_t *flag, int64_t patience)
{
    struct ft_slot *slot = ft_rank.slot;
    struct ft_stopwatch idle = {0};
    uint64_t seen = 0;

    for (;;) {
        uint32_t bell = slot->bell;
        uint64_t progress = slot->progress + slot->own_writes;

        if (*flag)
            return true;
        if (progress != seen)
            idle = (struct ft_stopwatch){0};
        seen = progress;
        if (ft_stopwatch_read(&idle) >= patience)
            return false;
        /* Without a guardian, all that is left to wait for is this rank's own last flush. */
        if (flag != &slot->sealed && ft_failure_guardian_is_gone()) {
            if (slot->failure.ready || slot->relayed.ready)
                await(&slot->sealed, patience - idle.elapsed);
            return *flag;
        }
        ft_futex_wait(&slot->bell, bell, 20 * FT_MILLISECOND);
    }
}

bool ft_failure_await(_Atomic uint32_t *flag)
{
    static const char line[] = "ftshim: the rescue made no progress within FTSHIM_TIMEOUT; the "
                               "files stay where they are for `ftshim recover`\n";

    if (await(flag, FT_WAIT_RESCUE(ft_rank_timeout())))
        return true;
    if (ft_log_shows(FT_LOG_INFO) && !ft_failure_guardian_is_gone())
        syscall(SYS_write, STDERR_FILENO, line, sizeof line - 1);
    return false;
}

void ft_failure_happen(const struct ft_failure_facts *facts, ucontext_t *context)
{
    struct ft_thread *self = ft_threads_self();
    struct ft_failure_facts all = *facts;
    int saved = errno;
    bool first;

    if (self && self->failing)
        return;
    if (self) {
        if (!facts->by_mailbox)
            ft_registers_capture(&self->registers);
        note_circumstances(self, &all);
        self->context = context;
        self->failing = true;
    }
    first = ft_failure_declare(&all, self);
    if (!first)
        ft_slot_ring(ft_rank.slot);
    if (!first || !facts->by_mailbox)
        ft_failure_await(&ft_rank.slot->released);
    /* The first failure sets the exit status. With no guardian, rank 0 needs a moment to notice,
     * and to say which files are at risk. */
    if (!first || (!facts->by_mailbox && !ft_rank.slot->released && ft_failure_guardian_is_gone()))
        ft_sleep(FT_WAIT_FIRST_FAILURE(ft_rank_timeout()));
    errno = saved;
}

void ft_failure_exit_cleanly(void)
{
    const struct ft_settings *settings = &ft_rank.job->settings;
    bool more_to_do =
        settings->policies.count > 1 || ft_rank.slot->stop || ft_rank.slot->finalize_error[0];

    ft_rank.slot->phase = FT_PHASE_EXITING;
    ft_failure_ring_guardian();
    await(&ft_rank.slot->released,
          more_to_do ? FT_WAIT_RESCUE(settings->timeout) : FT_WAIT_RECORD(settings->timeout));
}

void ft_failure_raise(int signal)
{
    struct sigaction action = {.sa_handler = SIG_DFL};

    FT_LIBC(sigaction)(signal, &action, NULL);
    raise(signal);
}

#include "shim/mpi/mailbox.h"

#include <errno.h>

#include "shim/mpi/call.h"
#include "shim/mpi/exchange.h"
#include "shim/signal/failure.h"
#include "store/log.h"

enum { TAG_FAILURE = 32767, TAG_ANSWER = 32766 };
enum { WORKING, FINISHED };

static bool receive(int source, int tag, void *bytes, size_t size)
{
    _Alignas(8) char status[FT_MPI_LARGEST_STATUS];
    int arrived = false;

    return ft_mpi.Iprobe(source, tag, ft_exchange_comm, &arrived, status) == 0 && arrived &&
           ft_mpi.Recv(bytes, size, ft_abi.byte, ft_abi_envelope((ft_word)status)[0], tag,
                       ft_exchange_comm, status) == 0;
}

/* BYTES must stay as they are: nobody waits for a peer that may be dead. */
static void post(int target, int tag, const void *bytes, size_t size)
{
    ft_word request = 0;

    if (ft_mpi.Isend(bytes, size, ft_abi.byte, target, tag, ft_exchange_comm, &request) == 0)
        ft_mpi.Request_free(&request);
}

void ft_mailbox_send(void)
{
    struct ft_slot *slot = ft_rank.slot;
    struct ft_stopwatch idle = {0};
    uint32_t progress = slot->progress;
    char answer = WORKING;

    while (!slot->failure.trace.ready && ft_stopwatch_read(&idle) < FT_SECOND / 10)
        ft_sleep(FT_MILLISECOND);
    post(0, TAG_FAILURE, &slot->failure, sizeof slot->failure);
    while (answer != FINISHED && !(slot->released && !slot->hub_missed)) {
        if (receive(0, TAG_ANSWER, &answer, 1) || progress != slot->progress)
            idle = (struct ft_stopwatch){0};
        progress = slot->progress;
        if (ft_stopwatch_read(&idle) > ft_rank.job.settings.timeout) {
            ft_log_info("rank 0 did not answer rank %d within FTSHIM_TIMEOUT; its files can be "
                        "saved only as of their last commit",
                        ft_rank.number);
            return;
        }
        ft_sleep(FT_MILLISECOND / 5);
    }
}

static void attend_rescue(int sender)
{
    static const char answers[] = {WORKING, FINISHED};
    struct ft_slot *slot = ft_rank.slot;
    struct ft_stopwatch idle = {0};
    uint64_t seen = 0;

    while (!slot->rescued && ft_stopwatch_read(&idle) < ft_rank.job.settings.timeout &&
           !(slot->sealed && ft_failure_guardian_is_gone())) {
        if (seen != slot->progress + slot->own_writes) {
            seen = slot->progress + slot->own_writes;
            idle = (struct ft_stopwatch){0};
            post(sender, TAG_ANSWER, &answers[WORKING], 1);
        }
        ft_sleep(10 * FT_MILLISECOND);
    }
    post(sender, TAG_ANSWER, &answers[FINISHED], 1);
}

void ft_mailbox_probe(struct ft_thread *self)
{
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    static struct ft_failure letter;
    struct ft_slot *slot = ft_rank.slot;
    int saved = errno;

    if (ft_rank.job.settings.channel != FT_CHANNEL_MAILBOX)
        self->attention &= ~FT_ATTENTION_PROBE;
    if (slot->phase != FT_PHASE_RUNNING || atomic_flag_test_and_set(&busy))
        return;
    if (receive(ft_abi.any_source, TAG_FAILURE, &letter, sizeof letter)) {
        ft_log_debug("rank 0 found rank %d's failure in the mailbox", letter.rank);
        if (!slot->relayed.ready) {
            letter.ready = false;
            slot->relayed = letter;
            slot->relayed.ready = true;
        }
        ft_failure_ring_guardian();
        ft_slot_ring(slot);
        attend_rescue(letter.rank);
    }
    atomic_flag_clear(&busy);
    errno = saved;
}

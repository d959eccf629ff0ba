#include "shim/mpi/mailbox.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/hash.h"
#include "common/log.h"
#include "shim/mpi/abi.h"
#include "shim/signal/failure.h"

enum { WORKING, FINISHED };

/* One probe does not get a letter that is behind other messages, or that needs a connection. So
 * rank 0 goes on looking for this share of the time since it last did, up to a limit. */
#define LOOK_SHARE(channel) ((channel) == FT_CHANNEL_MAILBOX ? 200 : 2000)
#define LONGEST_LOOK (20 * FT_MILLISECOND)
#define FEWEST_PROBES 3

static struct {
    struct ft_failure failure;
    _Atomic uint64_t checksum; /* never 0 */
} letter;

static ft_word receipt; /* the request for the letter, while `posted` */
static bool posted;

static uint64_t checksum_of(const struct ft_failure *failure)
{
    return XXH3_64bits(failure, sizeof *failure) | 1;
}

static bool receive(int source, int tag, void *bytes, size_t size)
{
    _Alignas(8) char status[FT_MPI_LARGEST_STATUS];
    int arrived = false;

    return ft_mpi.Iprobe(source, tag, ft_abi.private_comm, &arrived, status) == 0 && arrived &&
           ft_mpi.Recv(bytes, size, ft_abi.byte, ft_abi_envelope((ft_word)status)[0], tag,
                       ft_abi.private_comm, status) == 0;
}

/* BYTES must stay as they are: nobody waits for a peer that may be dead. */
static void post(int target, int tag, const void *bytes, size_t size)
{
    ft_word request = 0;

    if (ft_mpi.Isend(bytes, size, ft_abi.byte, target, tag, ft_abi.private_comm, &request) == 0)
        ft_mpi.Request_free(&request);
}

void ft_mailbox_send(void)
{
    struct ft_slot *slot = ft_rank.slot;
    struct ft_stopwatch idle = {0};
    uint32_t progress = slot->progress;
    char answer = WORKING;

    while (!slot->failure.trace.ready && ft_stopwatch_read(&idle) < FT_WAIT_TRACE)
        ft_sleep(FT_MILLISECOND);
    letter.failure = slot->failure;
    letter.checksum = checksum_of(&letter.failure);
    post(0, FT_TAG_FAILURE, &letter, sizeof letter);
    ft_log_debug("rank %d has written to the mailbox", ft_rank.number);
    while (answer != FINISHED && !(slot->released && !slot->hub_missed)) {
        if (receive(0, FT_TAG_ANSWER, &answer, 1) || progress != slot->progress)
            idle = (struct ft_stopwatch){0};
        progress = slot->progress;
        if (ft_stopwatch_read(&idle) > FT_WAIT_RESCUE(ft_rank_timeout())) {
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

    while (!slot->rescued && ft_stopwatch_read(&idle) < FT_WAIT_RESCUE(ft_rank_timeout()) &&
           !(slot->sealed && ft_failure_guardian_is_gone())) {
        if (seen != slot->progress + slot->own_writes) {
            seen = slot->progress + slot->own_writes;
            idle = (struct ft_stopwatch){0};
            post(sender, FT_TAG_ANSWER, &answers[WORKING], 1);
        }
        ft_sleep(10 * FT_MILLISECOND);
    }
    post(sender, FT_TAG_ANSWER, &answers[FINISHED], 1);
}

static void expect_letter(void)
{
    posted = ft_mpi.Irecv(&letter, sizeof letter, ft_abi.byte, ft_abi.any_source, FT_TAG_FAILURE,
                          ft_abi.private_comm, &receipt) == 0;
}

void ft_mailbox_start(void)
{
    if (ft_rank.number != 0)
        return;
    if (ft_rank.job->settings.channel == FT_CHANNEL_MAILBOX)
        expect_letter();
    ft_thread_current->attention |= FT_ATTENTION_PROBE;
}

void ft_mailbox_stop(void)
{
    int done;

    if (posted && ft_mpi.Cancel(&receipt) == 0 &&
        ft_mpi.Test(&receipt, &done, ft_abi.status_ignore) == 0 && !done)
        ft_mpi.Request_free(&receipt);
    posted = false;
}

void ft_mailbox_peek(void)
{
    static atomic_flag passed_on = ATOMIC_FLAG_INIT;
    struct ft_slot *slot = ft_rank.slot;

    if (ft_rank.number != 0 || !letter.checksum ||
        letter.checksum != checksum_of(&letter.failure) || atomic_flag_test_and_set(&passed_on))
        return;
    ft_log_debug("rank 0 found rank %d's failure in the mailbox", letter.failure.rank);
    memcpy(&slot->relayed.kind, &letter.failure.kind,
           sizeof letter.failure - offsetof(struct ft_failure, kind));
    slot->relayed.ready = true;
    ft_failure_ring_guardian();
    ft_slot_ring(slot);
}

static bool has_letter(void)
{
    int found = false;

    if (!posted &&
        ft_mpi.Iprobe(ft_abi.any_source, FT_TAG_FAILURE, ft_abi.private_comm, &found,
                      ft_abi.status_ignore) == 0 &&
        found)
        expect_letter();
    if (!posted || ft_mpi.Test(&receipt, &found, ft_abi.status_ignore) != 0 || !found)
        return false;
    posted = false;
    return true;
}

static bool look(void)
{
    static int64_t looked;
    int channel = ft_rank.job->settings.channel;
    int64_t start = ft_now();
    int64_t length = (start - (looked ? looked : start - FT_SECOND)) / LOOK_SHARE(channel);

    for (int probes = 0; probes < FEWEST_PROBES || looked - start < length; probes++) {
        if (has_letter())
            return true;
        /* Once a letter is on its way, it is worth waiting for. */
        length = posted && channel != FT_CHANNEL_MAILBOX ? FT_SECOND
                                                         : (int64_t)ft_min(length, LONGEST_LOOK);
        looked = ft_now();
    }
    return false;
}

void ft_mailbox_probe(struct ft_thread *self)
{
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    int saved = errno;

    if (ft_rank.job->settings.channel != FT_CHANNEL_MAILBOX)
        self->attention &= ~FT_ATTENTION_PROBE;
    if (!ft_abi.private_comm || ft_rank.slot->phase != FT_PHASE_RUNNING ||
        atomic_flag_test_and_set(&busy))
        return;
    if (look()) {
        ft_mailbox_peek();
        attend_rescue(letter.failure.rank);
    }
    atomic_flag_clear(&busy);
    errno = saved;
}

#include "shim/mpi/meeting.h"

#include <sched.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "shim/mpi/abi.h"
#include "shim/mpi/members.h"

struct word {
    uint64_t topic; /* 0 from a rank that gives up */
    uint64_t numbers[FT_MEETING_NUMBERS];
};

static struct ft_tree *_Atomic trees;
static _Atomic bool given_up;

static bool is_within_job(ft_word comm, int members)
{
    int rank;

    for (int i = 0; (ft_rank.slot->has_other_job || ft_rank.slot->has_session) && i < members; i++)
        if (!ft_members_translate(comm, 1, &i, &rank))
            return false;
    return true;
}

bool ft_tree_join(struct ft_tree *tree, ft_word comm)
{
    int indices[FT_COUNT(tree->neighbours)];
    struct ft_tree *known = trees;
    int count = 0;

    if (ft_phase_has_left(ft_rank.slot->phase) || ft_mpi.Comm_rank(comm, &tree->member) ||
        ft_mpi.Comm_size(comm, &tree->members) || !is_within_job(comm, tree->members))
        return false;
    if (tree->member)
        indices[count++] = tree->member & (tree->member - 1);
    for (long bit = 1; !(tree->member & bit) && tree->member + bit < tree->members; bit *= 2)
        indices[count++] = tree->member + (int)bit;
    if (count && !ft_members_translate(comm, count, indices, tree->neighbours))
        return false;
    tree->count = count;
    while (known && known != tree)
        known = known->next;
    if (!known) {
        tree->next = trees;
        trees = tree;
    }
    return true;
}

void ft_tree_leave(struct ft_tree *tree)
{
    tree->count = 0;
}

static bool tell(int rank, const struct word *word)
{
    return ft_mpi.Send(word, sizeof *word, ft_abi.byte, rank, FT_TAG_MEETING,
                       ft_abi.private_comm) == 0;
}

static bool is_being_rescued(void)
{
    return ft_rank.slot->stop != ft_rank.slot->resume;
}

/* The time that a rescue takes does not count: the others may only be stopped. */
static bool is_overdue(struct ft_stopwatch *watch)
{
    if (is_being_rescued())
        *watch = (struct ft_stopwatch){0};
    return ft_stopwatch_read(watch) > FT_WAIT_MEETING(ft_rank_timeout());
}

/* WATCH is NULL where there is no deadline. */
static bool hear(int rank, struct word *word, uint64_t topic, struct ft_stopwatch *watch)
{
    ft_word request = 0;
    int done = false;

    if (ft_mpi.Irecv(word, sizeof *word, ft_abi.byte, rank, FT_TAG_MEETING, ft_abi.private_comm,
                     &request) != 0)
        return false;
    for (unsigned tries = 1; ft_mpi.Test(&request, &done, ft_abi.status_ignore) == 0 && !done;
         tries++) {
        if (tries % 64)
            continue;
        if (given_up || (watch && is_overdue(watch))) {
            ft_mpi.Cancel(&request);
            ft_mpi.Wait(&request, ft_abi.status_ignore);
            return false;
        }
        sched_yield();
    }
    return done && word->topic == topic;
}

static void give_up(void)
{
    if (atomic_exchange(&given_up, true))
        return;
    if (ft_rank.number == 0)
        ft_log_info("warning: the ranks of a file that is open through MPI-IO did not come to a "
                    "flush together, so such files can no longer be rolled back");
    for (const struct ft_tree *tree = trees; tree; tree = tree->next)
        for (int i = 0; i < tree->count; i++)
            tell(tree->neighbours[i], &(struct word){0});
    /* The reason may be that a rank has died. Its rescue needs the journals that are dropped next.
     */
    for (int64_t start = ft_now();
         ft_now() - start <
         (is_being_rescued() ? FT_WAIT_MEETING(ft_rank_timeout()) : FT_WAIT_PARTING);)
        ft_sleep(10 * FT_MILLISECOND);
}

static bool confer(const struct ft_tree *tree, uint64_t topic, uint64_t *numbers,
                   struct ft_stopwatch *watch)
{
    int first_child = tree->member != 0;
    struct word ours = {.topic = topic};
    struct word theirs;
    bool well = !given_up || !tree->count;

    memcpy(ours.numbers, numbers, sizeof ours.numbers);
    for (int i = first_child; well && i < tree->count; i++) {
        well = hear(tree->neighbours[i], &theirs, topic, watch);
        for (size_t n = 0; well && n < FT_MEETING_NUMBERS; n++)
            ours.numbers[n] = ft_max(ours.numbers[n], theirs.numbers[n]);
    }
    if (well && tree->member)
        well = tell(tree->neighbours[0], &ours) && hear(tree->neighbours[0], &ours, topic, watch);
    for (int i = tree->count; well && i-- > first_child;)
        well = tell(tree->neighbours[i], &ours);
    if (well)
        memcpy(numbers, ours.numbers, sizeof ours.numbers);
    else
        give_up();
    return well;
}

bool ft_meet(struct ft_tree *tree, uint64_t topic, uint64_t numbers[FT_MEETING_NUMBERS])
{
    return confer(tree, topic, numbers, &(struct ft_stopwatch){0});
}

bool ft_agree(struct ft_tree *tree, uint64_t topic, uint64_t numbers[FT_MEETING_NUMBERS])
{
    return confer(tree, topic, numbers, NULL);
}

bool ft_meeting_has_given_up(void)
{
    return given_up;
}

void ft_meeting_drain(void)
{
    struct word word;
    int found;

    while (given_up &&
           ft_mpi.Iprobe(ft_abi.any_source, FT_TAG_MEETING, ft_abi.private_comm, &found,
                         ft_abi.status_ignore) == 0 &&
           found)
        ft_mpi.Recv(&word, sizeof word, ft_abi.byte, ft_abi.any_source, FT_TAG_MEETING,
                    ft_abi.private_comm, ft_abi.status_ignore);
    given_up = true;
}

#include "tools/guardian/hub/inquiry.h"

#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/deadlock.h"
#include "tools/guardian/hub/peers.h"

enum { MOST_CALLS = 64 }; /* in one question; the others have their turn in the next */

static struct ft_message question = {.type = FT_SAYS_ASK};
static struct ft_shares shares; /* one for each of its needs */

void ft_inquiry_rouse(void)
{
    static int64_t roused_at;

    if (ft_now() - roused_at <= FT_SECOND)
        return;
    roused_at = ft_now();
    ft_peers_broadcast((struct ft_message){.type = FT_SAYS_SHOW_WAITS});
}

void ft_inquiry_answer(const struct ft_message *message)
{
    FT_EACH (share, message->shares)
        if (message->number == question.number && (uint64_t)share->need < shares.count)
            ft_deadlock_add(&shares.items[share->need], *share);
}

/* The rank's own agent declares the failure, if the rank is still in that call. */
static void conclude(void)
{
    for (size_t first = 0, length; (length = ft_deadlock_call_length(question.waits, first));
         first += length) {
        const struct ft_awaited *needs = &question.waits.items[first];
        const struct ft_cause *cause = ft_deadlock_judge(needs, &shares.items[first], length);

        if (cause)
            ft_peers_broadcast((struct ft_message){
                .type = FT_SAYS_PROVED, .number = needs->ticket, .cause = cause});
    }
    FT_CLEAR(question.waits);
    FT_CLEAR(shares);
}

static void ask(void)
{
    static size_t skipped;
    size_t calls = 0;

    FT_EACH_PEER (peer) {
        FT_EACH (need, peer->beat.waits) {
            calls += need == peer->beat.waits.items || need->rank != need[-1].rank;
            if (calls > skipped && calls <= skipped + MOST_CALLS) {
                FT_APPEND(question.waits, *need);
                FT_APPEND(shares, (struct ft_share){0});
            }
        }
    }
    skipped = calls > skipped + MOST_CALLS ? skipped + MOST_CALLS : 0;
    question.number++;
    FT_EACH_PEER (peer) {
        if (question.waits.count && (peer->beat.census.left || peer->beat.census.closing))
            ft_link_send(&peer->link, &question);
    }
}

void ft_inquiry_tick(void)
{
    static int64_t asked_at;

    if (ft_now() - asked_at < 2 * ft_guardian_beat(&ft_guardian.job))
        return;
    asked_at = ft_now();
    conclude();
    ask();
}

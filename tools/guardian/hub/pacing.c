#include "tools/guardian/hub/pacing.h"

/* A host copies for one part in TIME_SHARE of the run. About AT_ONCE hosts copy at a time, and
 * over the whole run at most ON_AVERAGE do, once their speed is known. */
enum { TIME_SHARE = 50, AT_ONCE = 8, ON_AVERAGE = 2 };

/* Than an estimate. That of a file server whose speed is not known yet may be far out. */
enum { SLOWER = 2, SLOWER_IF_UNKNOWN = 10 };

#define LEAST_PAUSE (2 * FT_SECOND)
#define FOR_EACH_HOST (10 * FT_MILLISECOND) /* a server's time for its files and folders */
#define BEFORE_LIMIT (90 * FT_SECOND)       /* Slurm's signal can come a minute early */

void ft_pacing_add(struct ft_pacing *pacing, const struct ft_sync_state *host)
{
    struct ft_sync_state *worst = &pacing->worst;

    pacing->all_estimates += host->estimate;
    pacing->all_spent += host->spent;
    worst->estimate = (int64_t)ft_max(worst->estimate, host->estimate);
    worst->spent = (int64_t)ft_max(worst->spent, host->spent);
    worst->bytes += host->bytes;
    worst->is_a_guess |= host->is_a_guess;
    worst->has_new_point |= host->has_new_point;
    if (host->period && (!worst->period || host->period < worst->period))
        worst->period = host->period;
}

/* The version that the hosts have agreed on must still be there for the last. */
static int64_t window_of(const struct ft_pacing *pacing)
{
    int64_t window = (int64_t)ft_max((pacing->all_estimates - pacing->worst.estimate) / AT_ONCE,
                                     (pacing->hosts - 1) * FOR_EACH_HOST);

    if (pacing->worst.has_new_point && pacing->worst.period)
        window = (int64_t)ft_min(window, pacing->worst.period / 2);
    return pacing->interval > 0 ? (int64_t)ft_min(window, pacing->interval / 2) : window;
}

bool ft_pacing_decide(const struct ft_pacing *pacing, struct ft_sync_order *order)
{
    const struct ft_sync_state *worst = &pacing->worst;
    int64_t cautious = worst->estimate * (worst->is_a_guess ? SLOWER_IF_UNKNOWN : SLOWER);
    bool is_in_budget = worst->spent + worst->estimate <= pacing->elapsed / TIME_SHARE &&
                        pacing->all_spent + (worst->is_a_guess ? 0 : pacing->all_estimates) <=
                            ON_AVERAGE * pacing->elapsed;
    bool is_affordable =
        pacing->interval > 0 ? pacing->since_last >= pacing->interval : is_in_budget;
    int64_t pause = (int64_t)ft_max(pacing->interval > 0 ? 0 : LEAST_PAUSE,
                                    2 * (pacing->hosts - 1) * FOR_EACH_HOST);

    order->window = window_of(pacing);
    order->is_urgent =
        pacing->left != FT_NONE && pacing->left < cautious + order->window + BEFORE_LIMIT;
    if (order->is_urgent)
        order->window = (int64_t)ft_min(
            order->window, ft_max(pacing->left, cautious + BEFORE_LIMIT) - cautious - BEFORE_LIMIT);
    return worst->estimate && pacing->since_last >= pause && (is_affordable || order->is_urgent);
}

int64_t ft_pacing_delay(const struct ft_sync_order *order, const char *host)
{
    return order->window > 0
               ? (int64_t)(ft_hash_text(host, order->number) % (uint64_t)order->window)
               : 0;
}

/* Proving a deadlock. Agents bring the waits that have lasted; the hub asks every host what its
 * departed ranks have contributed to each need, and adds that up. shim/mpi/ledger.h has the rules.
 */
#include "tools/guardian/hub.h"
#include "tools/guardian/ranks.h"

enum { MOST_WAITS = 64 };

static json_t *queued; /* by host and rank, so that no rank is asked about twice at once */
static json_t *asked;
static json_int_t question;
static int64_t asked_at;

void ft_deadlock_beat(const struct ft_peer *peer, const json_t *beat)
{
    static int64_t roused_at;

    if (ft_json_number(beat, "left") && ft_now() - roused_at > FT_SECOND) {
        roused_at = ft_now();
        ft_hub_broadcast(json_pack("{ss}", "type", "curious"));
    }
    if (!queued)
        queued = json_object();
    FT_EACH_JSON (wait, json_object_get(beat, "waits")) {
        char key[FT_HOST_SIZE + 24];

        snprintf(key, sizeof key, "%s/%ld", peer->host, ft_json_number(wait, "rank"));
        json_object_set(queued, key, wait);
    }
}

static void add_to(json_t *object, const char *key, const json_t *share)
{
    json_object_set_new(object, key,
                        json_integer(ft_json_number(object, key) + ft_json_number(share, key)));
}

/* A need that several ranks could meet is blamed on the one that left first, as far as is known. */
static void add_share(json_t *need, const json_t *share)
{
    add_to(need, "departed", share);
    add_to(need, "supplied", share);
    if (json_object_get(share, "culprit") &&
        (!json_object_get(need, "culprit") ||
         ft_json_number(share, "left_at") < ft_json_number(need, "left_at"))) {
        json_object_set(need, "culprit", json_object_get(share, "culprit"));
        json_object_set(need, "host", json_object_get(share, "host"));
        json_object_set(need, "left_at", json_object_get(share, "left_at"));
    }
}

static bool is_hopeless(const json_t *need)
{
    int64_t sources = ft_json_number(need, "peer") == FT_ANY ? ft_json_number(need, "size") - 1 : 1;

    if (!json_object_get(need, "culprit"))
        return false;
    return ft_json_number(need, "kind") == FT_NEED_COLLECTIVE ||
           (ft_json_number(need, "departed") == sources &&
            ft_json_number(need, "supplied") < ft_json_number(need, "count"));
}

static void judge(const json_t *wait)
{
    const json_t *proof = NULL;
    bool all = true;
    json_t *cause;

    FT_EACH_JSON (need, json_object_get(wait, "needs")) {
        all &= is_hopeless(need);
        if (!proof && is_hopeless(need))
            proof = need;
    }
    if (!proof || (ft_json_flag(wait, "any") && !all))
        return;
    cause = ft_ranks_cause(FT_CAUSE_DEADLOCK, (int)ft_json_number(proof, "culprit"),
                           ft_json_get(proof, "host"));
    json_object_set(cause, "waiting_rank", json_object_get(wait, "rank"));
    json_object_set(cause, "waiting_call", json_object_get(wait, "call"));
    /* The rank's own agent declares it, if the rank is still in that call. */
    ft_hub_broadcast(json_pack("{ss sO so}", "type", "proved", "ticket",
                               json_object_get(wait, "ticket"), "cause", cause));
}

void ft_deadlock_tell(const json_t *message)
{
    if (ft_json_number(message, "question") != question)
        return;
    FT_EACH_JSON (share, json_object_get(message, "shares")) {
        json_t *wait = json_array_get(asked, ft_json_number(share, "wait"));
        json_t *need =
            json_array_get(json_object_get(wait, "needs"), ft_json_number(share, "need"));

        if (need)
            add_share(need, share);
    }
}

void ft_deadlock_tick(void)
{
    const char *key;
    json_t *wait;
    void *next;

    if (ft_now() - asked_at < 2 * ft_guardian_beat())
        return;
    FT_EACH_JSON (answered, asked)
        judge(answered);
    json_decref(asked);
    asked = json_array();
    asked_at = ft_now();
    json_object_foreach_safe (queued, next, key, wait)
        if (json_array_size(asked) < MOST_WAITS) {
            json_array_append_new(asked, json_deep_copy(wait));
            json_object_del(queued, key);
        }
    FT_EACH_PEER (peer)
        if (json_array_size(asked) && ft_json_number(peer->beat, "left"))
            ft_link_send_new(&peer->link, json_pack("{ss sI sO}", "type", "ask", "question",
                                                    question + 1, "waits", asked));
    question++;
}

/* What the agent reads from its ranks' slots for the hub's hangs.c and deadlock.c. */
#include "tools/guardian/ranks.h"
#include "tools/run/process.h"

/* A proof needs no waiting, but a call that has lasted cannot be racing with the last message. */
#define LASTING (3 * FT_SECOND)

static json_t *describe_wait(const struct ft_local *rank)
{
    const struct ft_wait *shared = &rank->slot->wait;
    uint64_t ticket = shared->ticket;
    json_t *needs = json_array();
    bool any = shared->any_will_do;

    for (int i = 0; i < shared->count && i < FT_MOST_NEEDS; i++) {
        struct ft_need need = shared->needs[i];

        json_array_append_new(needs,
                              json_pack("{si si si si sI sI}", "kind", need.kind, "peer", need.peer,
                                        "class", need.tag_class, "size", need.group_size, "group",
                                        (json_int_t)need.group, "count", (json_int_t)need.count));
    }
    if (json_array_size(needs) && shared->ticket == ticket && ticket == rank->slot->activity.calls)
        return json_pack("{si sI so sb so}", "rank", rank->number, "ticket", (json_int_t)ticket,
                         "call", ft_json_text(ft_ranks_call(rank)), "any", any, "needs", needs);
    json_decref(needs);
    return NULL;
}

static void count(json_t *beat, const char *key, bool condition)
{
    json_object_set_new(beat, key, json_integer(ft_json_number(beat, key) + condition));
}

/* One MPI call can move data for hours, and so can a rank that writes with no MPI call at all. */
static bool does_io(struct ft_local *rank)
{
    const struct ft_settings *settings = &ft_guardian.job.settings;
    const int64_t chatter = 4096; /* of MPI's own threads */
    int64_t before = rank->traffic;
    int64_t now = settings->hang_timeout || settings->finalize_timeout
                      ? ft_process_traffic(rank->pid, (pid_t)rank->slot->sentinel)
                      : -1;

    if (now >= 0)
        rank->traffic = now;
    return now - before >= chatter;
}

static bool has_moved(struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;
    uint64_t activity = 2 * slot->activity.calls - (slot->activity.inside != FT_RETURNED) +
                        slot->writes + slot->phase;
    bool moved = activity != rank->activity;

    rank->activity = activity;
    if (moved)
        rank->same_call = (struct ft_stopwatch){0};
    return moved;
}

static void count_rank(json_t *beat, struct ft_local *rank)
{
    enum ft_phase phase = rank->slot->phase;
    bool blocked = rank->slot->activity.inside && !rank->dead;
    json_t *wait;

    if (has_moved(rank) | does_io(rank))
        json_object_set_new(beat, "active", json_true());
    if (phase == FT_PHASE_FINALIZING)
        json_object_set_new(beat, "lingering", json_integer(rank->number));
    count(beat, "ranks", true);
    count(beat, "sessions", rank->slot->has_session);
    count(beat, "joined", rank->slot->has_other_job);
    count(beat, "finalizing", phase >= FT_PHASE_FINALIZING);
    count(beat, "left", phase >= FT_PHASE_LEFT);
    count(beat, "finalized", phase >= FT_PHASE_FINALIZED);
    count(beat, "blocked", blocked && phase == FT_PHASE_RUNNING);
    if (ft_stopwatch_read(&rank->same_call) > LASTING && blocked && phase < FT_PHASE_LEFT &&
        (wait = describe_wait(rank)))
        json_array_append_new(ft_json_list(beat, "waits"), wait);
}

json_t *ft_census_beat(void)
{
    json_t *beat = json_pack("{ss}", "type", "beat");
    bool timed;

    FT_EACH_RANK (rank)
        count_rank(beat, rank);
    timed = ft_guardian.job.settings.hang_timeout || ft_json_number(beat, "finalizing") ||
            json_object_get(beat, "waits");
    FT_EACH_RANK (rank)
        if (timed && !rank->dead && rank->same_call.elapsed &&
            ft_process_examine(rank->pid).suspended) {
            json_object_set_new(beat, "suspended", json_true());
            json_object_del(beat, "waits");
            break;
        }
    return beat;
}

/* Whether RANK, which has left, is one of those that NEED depends on. *SUPPLIED is its part. */
static bool concerns(const struct ft_local *rank, const json_t *need, int waiter,
                     uint64_t *supplied)
{
    uint64_t key = (uint64_t)ft_json_number(need, "group");
    const struct ft_group *group = ft_slot_group(rank->slot, key);
    int64_t peer = ft_json_number(need, "peer");
    int64_t class = ft_json_number(need, "class");

    if (ft_json_number(need, "kind") == FT_NEED_NOTHING ||
        (peer == FT_ANY ? !group || group->key != key : peer != rank->number))
        return false;
    if (ft_json_number(need, "kind") == FT_NEED_COLLECTIVE)
        return group && group->collectives < (uint64_t)ft_json_number(need, "count");
    for (int i = 0; i < FT_TAG_CLASSES; i++)
        *supplied += class == FT_ANY || class == i ? rank->slot->sent[waiter][i] : 0;
    return true;
}

static json_t *share_of(const json_t *need, int waiter)
{
    const struct ft_local *first = NULL;
    uint64_t supplied = 0;
    int departed = 0;

    FT_EACH_RANK (rank)
        if (rank->slot->phase >= FT_PHASE_LEFT && !rank->slot->ledger_incomplete &&
            concerns(rank, need, waiter, &supplied)) {
            departed++;
            if (!first || rank->slot->left_at < first->slot->left_at)
                first = rank;
        }
    return first ? json_pack("{si sI si so sI}", "departed", departed, "supplied",
                             (json_int_t)supplied, "culprit", first->number, "host",
                             ft_json_text(ft_guardian.host), "left_at",
                             (json_int_t)first->slot->left_at)
                 : NULL;
}

json_t *ft_census_tell(const json_t *question)
{
    json_t *shares = json_array();

    FT_EACH_JSON (wait, json_object_get(question, "waits")) {
        int64_t waiter = ft_json_number(wait, "rank");

        FT_EACH_JSON (need, json_object_get(wait, "needs")) {
            json_t *share =
                waiter >= 0 && waiter < ft_guardian.job.ranks ? share_of(need, (int)waiter) : NULL;

            if (share) {
                json_object_update_new(
                    share, json_pack("{si si}", "wait", (int)wait_at, "need", (int)need_at));
                json_array_append_new(shares, share);
            }
        }
    }
    return json_pack("{ss sI so}", "type", "tell", "question",
                     (json_int_t)ft_json_number(question, "question"), "shares", shares);
}

bool ft_census_still_waits(const json_t *proved)
{
    FT_EACH_RANK (rank)
        if (rank->number == ft_json_number(json_object_get(proved, "cause"), "waiting_rank"))
            return rank->slot->activity.inside && !rank->slot->ledger_incomplete &&
                   rank->slot->activity.calls == (uint64_t)ft_json_number(proved, "ticket");
    return false;
}

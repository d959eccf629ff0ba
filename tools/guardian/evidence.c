#include "tools/guardian/evidence.h"

#include "store/cgroup.h"

/* The count of a second or two ago, since the kernel raises it just before the kill. */
static bool memory_kill_is_recent(void)
{
    static int64_t counts[2] = {-1, -1};
    static int64_t sampled;

    if (ft_now() - sampled > FT_SECOND) {
        counts[0] = counts[1];
        counts[1] = ft_cgroup_memory_kills();
        counts[0] = counts[0] < 0 ? counts[1] : counts[0];
        sampled = ft_now();
    }
    FT_EACH_RANK (rank)
        if (rank->dead && !rank->reported)
            return counts[0] >= 0 && ft_cgroup_memory_kills() > counts[0];
    return false;
}

static json_t *silent_death(const struct ft_local *rank, bool out_of_memory)
{
    json_t *cause = ft_ranks_cause(rank->replaced ? FT_CAUSE_EXIT : FT_CAUSE_KILLED,
                                   rank->first_to_die ? rank->number : -1, ft_guardian.host);

    json_object_set_new(cause, "seen_on", ft_json_text(ft_guardian.host));
    if (out_of_memory && !rank->replaced)
        json_object_set_new(cause, "out_of_memory", json_true());
    if (rank->slot->phase >= FT_PHASE_FINALIZED)
        json_object_set_new(cause, "finalized", json_true());
    return cause;
}

/* The first to die may be the slowest to be torn down, so its watcher is waited for. */
static bool is_still_dying(void)
{
    FT_EACH_RANK (rank)
        if (!rank->dead && rank->dying)
            return true;
    return false;
}

/* A rank that said why it fails comes before one that the launcher then killed. */
json_t *ft_evidence_next_failure(void)
{
    bool out_of_memory = memory_kill_is_recent();
    struct ft_local *vanished = NULL;

    FT_EACH_RANK (rank) {
        const struct ft_slot *slot = rank->slot;

        if (slot->relayed.ready && !rank->relay_reported) {
            rank->relay_reported = true;
            return ft_ranks_failure(&slot->relayed);
        }
        if (rank->reported)
            continue;
        if (slot->failure.ready && (!slot->failure.by_mailbox || rank->dying)) {
            rank->reported = true;
            return ft_ranks_failure(&slot->failure);
        }
        if (rank->dead && !ft_ranks_has_succeeded(rank) && (!vanished || rank->first_to_die))
            vanished = rank;
    }
    FT_EACH_RANK (rank)
        if (vanished && !rank->reported && rank->slot->failure.ready) {
            rank->reported = true;
            return ft_ranks_failure(&rank->slot->failure);
        }
    if (!vanished || (!vanished->first_to_die && is_still_dying()))
        return NULL;
    vanished->reported = true;
    return silent_death(vanished, out_of_memory);
}

bool ft_evidence_is_complete(void)
{
    FT_EACH_RANK (rank)
        if (!rank->dying && rank->slot->sentinel &&
            (!rank->slot->stack.ready ||
             (rank->slot->failure.ready && !rank->slot->failure.trace.ready)))
            return false;
    return true;
}

void ft_evidence_add_stacks(json_t *message)
{
    FT_EACH_RANK (rank) {
        const struct ft_slot *slot = rank->slot;
        bool finalizing = slot->phase == FT_PHASE_FINALIZING || slot->phase == FT_PHASE_LEFT;

        json_array_append_new(ft_json_list(message, "stacks"),
                              json_pack("{s[i] so sb so}", "ranks", rank->number, "call",
                                        ft_json_text(ft_ranks_call(rank)), "inside",
                                        slot->activity.inside || finalizing, "frames",
                                        ft_ranks_frames(&slot->stack)));
        if (slot->failure.trace.ready || slot->stack.ready)
            json_array_append_new(
                ft_json_list(message, "traces"),
                json_pack("{si so}", "rank", rank->number, "frames",
                          ft_ranks_frames(slot->failure.trace.text[0] ? &slot->failure.trace
                                                                      : &slot->stack)));
    }
}

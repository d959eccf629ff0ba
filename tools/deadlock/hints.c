#include "tools/deadlock/hints.h"

#include "tools/report/describe.h"

enum { MOST_CALLS = 4 };

const char *ft_hints_call(uint16_t name, const char *call_names)
{
    size_t size = sizeof((struct ft_slot *)0)->call_names;

    return name < size ? ft_format("%.*s", (int)(size - name), call_names + name) : "";
}

const char *ft_hints_context(const struct ft_group *group, const char *call_names)
{
    uint16_t name = 0; /* a member that has not made it has none */
    const char *maker;
    const char *kind;

    for (size_t i = 0; !name && i < group->members.count; i++)
        name = group->members.items[i].context.maker;
    maker = ft_hints_call(name, call_names);
    kind = strncmp(maker, "MPI_Win", strlen("MPI_Win")) == 0 ? "window" : "communicator";
    if (group->name)
        return ft_text_as_utf8(group->name);
    return ft_format("a %s from %s", strstr(maker, "_init") ? "request" : kind, maker);
}

static const char *context_of_key(const struct ft_graph *graph, uint64_t key,
                                  const char *call_names)
{
    FT_EACH (group, graph->groups)
        if (ft_key_is_on(key, group->id))
            return ft_hints_context(group, call_names);
    return "another communicator";
}

/* A message that has been sent to the rank, and differs from what it waits for in one thing. */
static const char *near_miss(const struct ft_graph *graph, const struct ft_need *need,
                             const char *call_names)
{
    const struct ft_operation *receive = &need->operation;

    FT_EACH (rest, graph->nodes[need->rank].unreceived) {
        uint64_t key = rest->key;
        bool has_source = receive->peer == FT_ANY || receive->peer == rest->from;
        bool has_tag = receive->tag == FT_ANY || receive->tag == ft_key_tag(key);
        bool has_context = ft_key_is_on(key, receive->context);

        if (rest->count == FT_UNTOLD || has_source + has_tag + has_context != 2)
            continue;
        if (!has_tag)
            return ft_format("rank %d waits for tag %d from rank %d, which has sent tag %d",
                             need->rank, receive->tag, rest->from, ft_key_tag(key));
        if (!has_source)
            return ft_format(
                "rank %d waits for a message from rank %d, and has been sent one by rank %d",
                need->rank, receive->peer, rest->from);
        return ft_format("rank %d waits for a message on %s from rank %d, which has sent it on %s",
                         need->rank, ft_hints_context(need->group, call_names), rest->from,
                         context_of_key(graph, key, call_names));
    }
    return NULL;
}

/* Ranks that have made one call at a meeting. */
struct party {
    struct ft_signature call;
    struct ft_numbers ranks;
};

static const char *describe_mismatch(const struct ft_meeting *meeting, const char *call_names)
{
    struct party parties[MOST_CALLS] = {0};
    bool has_one_name = true;
    const char *text = "";

    FT_EACH (member, meeting->group->members) {
        const struct ft_signature *call = ft_meeting_signature(meeting, &member->context);
        struct party *party = parties;

        while (call && party < parties + MOST_CALLS && party->ranks.count &&
               (party->call.name != call->name || party->call.root != call->root))
            party++;
        if (!call || party == parties + MOST_CALLS)
            continue;
        party->call = *call;
        FT_APPEND(party->ranks, member->rank);
        has_one_name &= call->name == parties->call.name;
    }
    for (struct party *party = parties; party < parties + MOST_CALLS && party->ranks.count;
         party++) {
        text = ft_format("%s%s%s in %s%s", text, *text ? "; " : "", ft_describe_ranks(party->ranks),
                         ft_hints_call(party->call.name, call_names),
                         has_one_name ? ft_format(" with root %d", party->call.root) : "");
        FT_CLEAR(party->ranks);
    }
    return ft_format("%s: %s", has_one_name ? "different roots" : "mismatched collectives", text);
}

/* One that NEED waits for is in a collective elsewhere, which NEED's rank has yet to come to. */
static const char *other_order(const struct ft_graph *graph, const struct ft_need *need,
                               const char *call_names)
{
    FT_EACH (rank, need->meeting->absent)
        FT_EACH (other, graph->nodes[*rank].needs) {
            const struct ft_context *own = other->meeting && other->is_awaited
                                               ? ft_group_member(other->group, need->rank)
                                               : NULL;

            if (own && own->collectives < other->meeting->number && need->rank < *rank)
                return ft_format("rank %d makes a collective on %s first, and rank %ld one on %s",
                                 need->rank, ft_hints_context(need->group, call_names), *rank,
                                 ft_hints_context(other->group, call_names));
        }
    return NULL;
}

static const char *both_send(const struct ft_graph *graph, const struct ft_need *need)
{
    FT_EACH (other, graph->nodes[need->operation.peer].needs)
        if (other->is_awaited && ft_need_is_send(other) && other->prospect == FT_UNMET)
            return "these ranks send before they receive, which works only while MPI buffers the "
                   "messages";
    return NULL;
}

const char *ft_hints_for(const struct ft_graph *graph, const struct ft_need *need,
                         const char *call_names)
{
    if (need->may_have_lost || (need->may_be_left_one && need->operation.peer != FT_ANY))
        return ft_format(
            "a receive with a wildcard on rank %d has taken another message than it was meant to",
            ft_need_is_send(need) ? need->operation.peer : need->rank);
    if (need->meeting && need->meeting->is_mismatched)
        return describe_mismatch(need->meeting, call_names);
    if (need->meeting)
        return other_order(graph, need, call_names);
    return ft_need_is_send(need) ? both_send(graph, need) : near_miss(graph, need, call_names);
}

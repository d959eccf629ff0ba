#include "tools/guardian/net/message.h"

#define COUNT(name) FT_MEMBER(name, COUNT, 0)
#define FLAG(name) FT_MEMBER(name, FLAG, 0)

/* clang-format off */
#define FT_SUBJECT struct ft_message
const struct ft_schema ft_message_schema = FT_SCHEMA(0,
    COUNT(type), COUNT(number), COUNT(after_rescue), COUNT(grace), FT_MEMBER(recorded, FLAG, 0),
    FT_MEMBER(active, FLAG, 0), COUNT(census.ranks), COUNT(census.blocked), COUNT(census.sessions),
    COUNT(census.joined), COUNT(census.finalizing), COUNT(census.left), COUNT(census.finalized),
    COUNT(census.waiting), COUNT(census.standstill), COUNT(census.lingering), FT_MEMBER(cause, OBJECT, 0, &ft_cause_schema),
    COUNT(sync.number), FLAG(sync.has_failed), COUNT(sync.estimate), COUNT(sync.spent), FLAG(sync.is_a_guess),
    FLAG(sync.has_new_point), COUNT(sync.bytes), COUNT(sync.period), COUNT(sync_order.number), COUNT(sync_order.hosts),
    COUNT(sync_order.window), COUNT(sync_order.bytes), FLAG(sync_order.has_point), FLAG(sync_order.is_urgent),
    COUNT(most), FT_MEMBER(is_deadlock, FLAG, 0),
    FT_MEMBER(results.files, OBJECT, FT_JSON_LIST, &ft_entry_schema),
    FT_MEMBER(results.companions, OBJECT, FT_JSON_LIST, &ft_entry_schema),
    FT_MEMBER(results.left_behind, OBJECT, FT_JSON_LIST, &ft_leftover_schema), FT_MEMBER(results.problems, TEXT, FT_JSON_LIST),
    FT_MEMBER(results.fast_path, PATH, FT_JSON_LIST),
    FT_MEMBER(results.stacks, OBJECT, FT_JSON_LIST, &ft_stack_schema),
    FT_MEMBER(results.modules, OBJECT, FT_JSON_LIST, &ft_module_schema),
    
    FT_MEMBER(exception, OBJECT, 0, &ft_exception_schema),
    FT_MEMBER(calm, FLAG, 0), COUNT(culprit), FT_MEMBER(in_handler, FLAG, 0), FT_MEMBER(beats_for_others, FLAG, 0), FT_MEMBER(needs_mailbox, FLAG, 0));
/* clang-format on */

void ft_message_free(struct ft_message *message)
{
    ft_json_free(&ft_message_schema, message);
    FT_CLEAR(message->packed);
}

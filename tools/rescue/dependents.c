#include "tools/rescue/dependents.h"

#include <string.h>

#include "tools/rescue/judge.h"
#include "tools/rescue/target.h"

/* Hosts may each have a file at the same path, and then the referrer's own host has the one meant.
 */
static bool leads_to(struct ft_entries files, const struct ft_entry *entry, const char *name,
                     const struct ft_entry *part)
{
    const struct ft_entry *nearest;

    if (!ft_target_may_be(entry->source, name, part->source))
        return false;
    nearest = ft_entries_find(files, entry->host, ft_target_resolve(entry->source, name));
    return !nearest ||
           (ft_same(nearest->host, part->host) && ft_same(nearest->source, part->source));
}

static bool refers_to(struct ft_entries files, const struct ft_entry *entry,
                      const struct ft_entry *part)
{
    const struct ft_texts lists[] = {entry->references, entry->storage};

    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH (name, lists[i])
            if (leads_to(files, entry, *name, part))
                return true;
    return false;
}

void ft_dependents_judge(struct ft_entries files, struct ft_entries *changed)
{
    struct ft_entries referrers = {0};
    struct ft_entries unsound = {0};

    FT_EACH (entry, files) {
        struct ft_entry own = *entry;

        ft_judge_without_parts(&own);

        if (ft_entry_is_sound(&own) && (own.references.count || own.storage.count))
            FT_APPEND(referrers, own);
        else if (!ft_entry_is_sound(&own) && !own.included)
            FT_APPEND(unsound, own);
    }
    for (size_t next = 0; next < unsound.count; next++) /* the list grows meanwhile */
        FT_EACH (entry, referrers) {
            struct ft_entry part = unsound.items[next];

            if (entry->own_state || !refers_to(files, entry, &part))
                continue;
            ft_judge_by_part(entry, &part);
            FT_APPEND(unsound, *entry);
        }
    FT_EACH (entry, referrers) {
        const struct ft_entry *stored = ft_entries_find(files, entry->host, entry->source);

        if (stored->state != entry->state || !ft_same(stored->reason, entry->reason))
            FT_APPEND(*changed, *entry);
    }
    FT_CLEAR(referrers);
    FT_CLEAR(unsound);
}

void ft_dependents_mark(struct ft_entries files)
{
    struct ft_entries changed = {0};

    ft_dependents_judge(files, &changed);
    FT_EACH (entry, changed)
        *ft_entries_find(files, entry->host, entry->source) = *entry;
    FT_CLEAR(changed);
}

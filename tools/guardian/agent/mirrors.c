#include "tools/guardian/agent/mirrors.h"

#include <sys/stat.h>

#include "store/journal.h"
#include "store/view.h"
#include "tools/guardian/core/guardian.h"
#include "tools/rescue/records.h"

struct pass {
    struct ft_rescue *rescue;
    bool with_closed;
    struct ft_mirror_sizes sizes;
    struct ft_map identities; /* of the files that still exist */
    struct ft_map unmirrored; /* the hashed paths of those that have no mirror yet */
    int result;
    struct ft_error *error;
};

static bool is_closed(const char *stem)
{
    struct ft_segment_header header;
    struct ft_error ignored;

    return ft_segment_find(stem, FT_VIEW_LATEST, &header, &ignored) >= 0 &&
           (header.commit.flags & FT_COMMIT_CLOSED);
}

/* By identity, one more than the bytes of each mirror. The work directory is not asked. */
static struct ft_map mirrored;

static bool is_wanted(const char *stem, const struct ft_record *record, bool with_closed)
{
    return !(record->flags & FT_RECORD_IN_PLACE) &&
           (with_closed || ft_map_get(&mirrored, record->identity) || !is_closed(stem));
}

static void measure(const char *stem, const struct ft_record *record, void *context)
{
    struct pass *pass = context;
    struct stat status;

    if (!is_wanted(stem, record, pass->with_closed) || stat(record->path, &status) < 0)
        return;
    pass->sizes.all += status.st_blocks * 512 + FT_BLOCK;
    pass->sizes.missing += status.st_blocks * 512 -
                           ft_min(status.st_blocks * 512, ft_map_get(&mirrored, record->identity));
}

struct ft_mirror_sizes ft_mirrors_measure(const struct ft_rescue *rescue, bool with_closed)
{
    struct pass pass = {.with_closed = with_closed};

    FT_EACH (state, rescue->host->states)
        ft_records_each(*state, ft_guardian.host, measure, &pass);
    return pass.sizes;
}

static void update(const char *stem, const struct ft_record *record, void *context)
{
    struct pass *pass = context;
    struct stat status;
    int result;

    if (!is_wanted(stem, record, pass->with_closed))
        return;
    ft_map_set(&pass->identities, record->identity, true);
    result =
        *pass->rescue->is_cancelled ? 0 : ft_rescue_sync(pass->rescue, stem, record, pass->error);
    pass->result |= result < 0 ? -1 : 0;
    if (result <= 0)
        ft_map_set(&pass->unmirrored, ft_hash_text(record->path, 0), true);
    else if (stat(record->path, &status) == 0)
        ft_map_set(&mirrored, record->identity, status.st_blocks * 512 + 1);
}

/* The mirror of a file that was replaced stays until its successor has one. */
static void remove_if_orphaned(const char *stem, const struct ft_record *record, void *context)
{
    const struct pass *pass = context;

    if (!ft_map_get(&pass->identities, record->identity) &&
        !ft_map_get(&pass->unmirrored, ft_hash_text(record->path, 0)))
        ft_record_remove(stem);
}

int ft_mirrors_update(struct ft_rescue *rescue, bool with_closed, struct ft_error *error)
{
    static bool has_begun;
    struct pass pass = {.rescue = rescue, .with_closed = with_closed, .error = error};
    bool has_state = false;

    if (!has_begun && ft_guardian_is_large())
        ft_records_set_mirrors_apart(ft_guardian.folder, ft_guardian.host);
    has_begun = true;
    FT_EACH (state, rescue->host->states) {
        has_state |= access(*state, F_OK) == 0;
        ft_records_each(*state, ft_guardian.host, update, &pass);
    }
    /* Without its state, it is the fast path that has gone, and not the program's file. */
    if (has_state)
        ft_records_each(ft_records_mirrors(ft_guardian.folder, ft_guardian.host), ft_guardian.host,
                        remove_if_orphaned, &pass);
    ft_map_clear(&pass.identities);
    ft_map_clear(&pass.unmirrored);
    return pass.result;
}

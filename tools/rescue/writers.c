#include "tools/rescue/writers.h"

#include <string.h>

#include "common/deadlines.h"
#include "common/path.h"
#include "tools/rescue/records.h"

/* A rank that lives says in its shard whether it has stopped. For a dead one, its host must tell.
 */
enum life { MAY_LIVE, HOST_IS_SILENT, IS_DEAD };

/* A manifest can be missing because it could not be written, or because this host does not see it
 * yet. So a host that has finished leaves word of that. */
static enum life life_by_host(const struct ft_attempt *attempt,
                              const struct ft_shard_header *header, struct ft_manifests hosts)
{
    FT_EACH (host, hosts) {
        if (host->error)
            return MAY_LIVE;
        if (strcmp(host->host, ft_text_as_utf8(header->host)) != 0)
            continue;
        if (!host->alive)
            return host->local || host->ended ? IS_DEAD : HOST_IS_SILENT;
        FT_EACH (process, host->processes)
            if (process->rank == header->rank && process->dead)
                return IS_DEAD;
        return MAY_LIVE;
    }
    return ft_records_host_has_finished(attempt->rescue->folder, header->host) ? IS_DEAD : MAY_LIVE;
}

/* Returns whether there is anything to wait for. Other hosts' ranks die only after a round ends. */
static bool look(struct ft_attempt *attempt, const char *directory)
{
    bool spans = attempt->record.flags & FT_RECORD_SPANS;
    bool in_round = ft_rescue_may(attempt->rescue)->ranks == FT_RANKS_STOPPED;
    struct ft_manifests hosts =
        spans ? ft_manifests_load(attempt->rescue->folder) : (struct ft_manifests){0};
    struct ft_shards shards = ft_shards_load(directory, attempt->record.identity);
    struct ft_writers *writers = &attempt->writers;
    bool awaited = false;
    bool any_is_heard = false; /* of those at large */

    ft_manifests_confirm(&hosts, attempt->rescue->folder);

    *writers = (struct ft_writers){.parallel = true};
    for (const struct ft_shard_member *member = shards.members;
         member < shards.members + shards.count; member++) {
        const struct ft_shard_header *header = &member->header;
        bool stopped = header->flags & FT_SHARD_STOPPED;
        enum life life = spans ? life_by_host(attempt, header, hosts) : IS_DEAD;
        bool dead = member->path && life != MAY_LIVE && !ft_shard_is_held(member->path);

        writers->doomed |= dead || (header->flags & FT_SHARD_ENDING);
        if (member->path && !dead && (!stopped || header->writing)) {
            writers->at_large =
                ft_format("rank %d on %s may still be writing it", header->rank, header->host);
            awaited |= !stopped || !in_round;
            any_is_heard |= life != HOST_IS_SILENT;
        }
    }
    writers->only_locks_remain = writers->at_large && !any_is_heard && shards.whole && !in_round;
    if (!shards.whole) /* its state says why */
        writers->at_large = "a rank may still be writing it";
    ft_shards_free(&shards);
    ft_manifests_free(&hosts);
    return awaited && spans && !writers->only_locks_remain;
}

void ft_writers_await(struct ft_attempt *attempt)
{
    struct ft_rescue *rescue = attempt->rescue;
    bool waits = ft_rescue_may(rescue)->changes_sources;
    struct ft_segment_header header;
    char directory[PATH_MAX];
    struct ft_error ignored;

    if (ft_segment_find(attempt->stem, FT_VIEW_LATEST, &header, &ignored) < 0 ||
        header.fault != FT_FAULT_SHARDS)
        return;
    ft_path_parent(directory, attempt->stem);
    rescue->waited.last = 0; /* the time since the last wait does not count */
    for (int64_t pause = FT_MILLISECOND;
         look(attempt, directory) && waits &&
         ft_stopwatch_read(&rescue->waited) < FT_WAIT_WRITERS(rescue->timeout);
         pause = (int64_t)ft_min(2 * pause, FT_SECOND / 5)) {
        if (rescue->on_wait && ft_rescue_may(rescue)->ranks == FT_RANKS_GONE &&
            rescue->waited.elapsed > FT_WAIT_OTHER_KILLS)
            rescue->on_wait();
        ft_sleep(pause);
    }
}

#include "tools/guardian/agent/mirroring.h"

#include <errno.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "common/sys.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/agent/keeper.h"
#include "tools/guardian/agent/mirrors.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/pacing.h"
#include "tools/rescue/point_copy.h"
#include "tools/rescue/records.h"
#include "tools/restart/copies.h"
#include "tools/support/room.h"

/* Unless the user has asked for them, mirrors take at most one part in ROOM_SHARE of the room. */
enum { ROOM_SHARE = 4, APPRAISING_SHARE = 100 };

#define ASSUMED_RATE (200 * FT_MEBIBYTE) /* bytes in a second */
#define LEAST_TO_MEASURE (16 * FT_MEBIBYTE)
#define LEAST_COST (20 * FT_MILLISECOND)

static pthread_mutex_t working = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int pauses;
static bool is_started;
static _Atomic bool is_cancelled, is_urgent;

/* What the agent's thread reads and writes too. */
static pthread_mutex_t telling = PTHREAD_MUTEX_INITIALIZER;
static struct ft_sync_state told;
static struct ft_sync_order ordered, completed;

static struct {
    struct ft_sync_state state;
    uint64_t rate;
    int64_t files_cost;          /* of the last pass, had the files not grown */
    uint64_t changes[2];         /* as the last two passes began; a commit follows its writes */
    uint64_t appraised;          /* the changes and the events as of the estimate */
    uint64_t point, point_bytes; /* the digest and size of the last whole copy */
    uint64_t draft, draft_bytes; /* and those of the last that this host made its part of */
    const char *whole;           /* the folder of the former */
    bool has_given_way;
} mirroring;

static bool is_auto(void)
{
    return ft_guardian.job.settings.sync_interval == FT_SYNC_AUTO;
}

struct ft_sync_state ft_mirroring_state(void)
{
    struct ft_sync_state state;

    pthread_mutex_lock(&telling);
    state = told;
    pthread_mutex_unlock(&telling);
    return state;
}

void ft_mirroring_obey(const struct ft_message *message)
{
    pthread_mutex_lock(&telling);
    *(message->type == FT_SAYS_SYNC ? &ordered : &completed) = message->sync_order;
    pthread_mutex_unlock(&telling);
    if (is_started)
        ft_futex_ring(&ft_keeper_files()->mirror.bell);
    else
        told = (struct ft_sync_state){.number = message->sync_order.number, .has_failed = true};
}

void ft_mirroring_pause(bool has_succeeded)
{
    pauses++;
    is_cancelled = has_succeeded || (is_auto() && !is_urgent);
    pthread_mutex_lock(&working);
    is_cancelled = false;
    pthread_mutex_unlock(&working);
}

void ft_mirroring_resume(void)
{
    pauses--;
}

static uint64_t count_changes(void)
{
    uint64_t changes = 0;

    FT_EACH_RANK (rank)
        changes += rank->slot->writes + rank->slot->own_writes + rank->slot->file_events;
    return changes;
}

struct occasion {
    struct ft_manifest host;
    struct ft_rescue rescue;
};

static void begin(struct occasion *occasion)
{
    occasion->host = ft_heartbeat_describe();
    occasion->rescue = (struct ft_rescue){.occasion = FT_ON_SYNC,
                                          .folder = ft_guardian.folder,
                                          .target = ft_guardian.job.settings.work_dir,
                                          .host = &occasion->host,
                                          .is_cancelled = &is_cancelled};
}

static void end(struct occasion *occasion)
{
    ft_rescue_end(&occasion->rescue);
    ft_manifest_free(&occasion->host);
}

static int64_t time_for(uint64_t bytes)
{
    return (int64_t)((double)bytes / (double)(mirroring.rate ? mirroring.rate : ASSUMED_RATE) *
                     FT_SECOND);
}

/* A numbered series adds to the point, and any other habit replaces it. */
static uint64_t new_bytes_of(const struct ft_point_plan *plan)
{
    return plan->bytes > mirroring.point_bytes + mirroring.point_bytes / 50
               ? plan->bytes - mirroring.point_bytes
               : plan->bytes;
}

static void appraise(void)
{
    struct ft_sync_state *state = &mirroring.state;
    uint64_t changes = count_changes();
    uint64_t news = changes + ft_keeper_files()->events;
    struct ft_mirror_sizes sizes = {0};
    struct occasion occasion;
    struct ft_point_plan plan;

    if (news == mirroring.appraised || mirroring.has_given_way)
        return;
    begin(&occasion);
    plan = ft_point_copy_plan(&occasion.rescue, is_auto());
    mirroring.appraised = plan.is_settled ? news : 0;
    if (is_auto())
        sizes = ft_mirrors_measure(&occasion.rescue, false);
    state->has_new_point = plan.digest != mirroring.point;
    state->estimate = sizes.all && changes != mirroring.changes[1]
                          ? LEAST_COST + mirroring.files_cost + time_for(sizes.missing)
                          : 0;
    state->estimate += state->has_new_point ? LEAST_COST + time_for(new_bytes_of(&plan)) : 0;
    state->bytes =
        (int64_t)(sizes.all + plan.bytes + (state->has_new_point ? mirroring.point_bytes : 0));
    state->period = plan.period;
    state->is_a_guess = !mirroring.rate;
    FT_CLEAR(plan.files);
    end(&occasion);
}

static void note_rate(uint64_t bytes, int64_t began)
{
    if (bytes >= LEAST_TO_MEASURE && !is_cancelled)
        mirroring.rate = (uint64_t)((double)bytes * FT_SECOND / (double)(ft_now() - began)) + 1;
}

static void update_files(void)
{
    static bool has_warned;
    int64_t began = ft_now();
    struct occasion occasion;
    struct ft_error error;
    uint64_t missing;
    int64_t took;

    mirroring.changes[1] = mirroring.changes[0];
    mirroring.changes[0] = count_changes();
    begin(&occasion);
    missing = is_auto() ? ft_mirrors_measure(&occasion.rescue, false).missing : 0;
    if (ft_mirrors_update(&occasion.rescue, !is_auto(), &error) < 0 && error.code != ECANCELED &&
        !has_warned) {
        ft_log_info("warning: the mirror is falling behind, and will be tried again: %s",
                    error.text);
        has_warned = true;
    }
    end(&occasion);
    note_rate(missing, began);
    took = ft_now() - began;
    mirroring.files_cost = took - (int64_t)ft_min(took, time_for(missing));
    mirroring.state.spent += took;
}

/* The program's own copy at its end must fit, and so must every other host's mirrors. */
static bool has_room(const struct ft_sync_order *order)
{
    static uint64_t tried;
    struct ft_host_files *files = ft_keeper_files();
    int fd = ft_sys_open(ft_guardian.folder, O_RDONLY | O_DIRECTORY, 0);
    uint64_t taken = ft_min(files->mirror.bytes * order->hosts, order->bytes);
    bool has =
        ft_room_at(fd) + taken >= ROOM_SHARE * (uint64_t)order->bytes &&
        ft_room_bears_as_much_again(
            fd, ft_format("%s/.room-%lx", ft_guardian.folder, ft_hash_text(ft_guardian.host, 0)),
            mirroring.state.bytes, &tried);

    ft_io_close(&fd);
    return has;
}

static void give_way(void)
{
    ft_log_debug("the work directory has no room for mirrors");
    ft_records_remove_mirrors(ft_guardian.folder, ft_guardian.host);
    ft_copies_remove(ft_guardian.folder, ft_guardian.host, NULL);
    ft_keeper_files()->mirror.bytes = 0;
    mirroring.has_given_way = true;
    mirroring.state.estimate = 0;
}

static bool is_undisturbed(void)
{
    return !pauses && !ft_keeper_files()->mirror.must_go;
}

/* The lock is let go meanwhile. Returns whether the job is still undisturbed. */
static bool wait_until(int64_t time)
{
    _Atomic uint32_t *bell = &ft_keeper_files()->mirror.bell;

    pthread_mutex_unlock(&working);
    for (uint32_t rung = *bell; ft_now() < time && is_undisturbed(); rung = *bell)
        ft_futex_wait(bell, rung, time - ft_now());
    pthread_mutex_lock(&working);
    return is_undisturbed();
}

/* The hosts take their versions at about one moment, between two checkpoints, and copy them later.
 */
static bool copy_point(const struct ft_sync_order *order, int64_t start)
{
    enum { MOST_TRIES = 8 };
    struct ft_point_plan plan = {0};
    struct occasion occasion;
    struct ft_error error = {.text = "a checkpoint is under way"};
    bool is_made = false;

    for (int tries = 0; !plan.is_settled && tries < MOST_TRIES &&
                        wait_until(ft_now() + (tries ? 25 * FT_MILLISECOND << tries : 0));
         tries++) {
        ft_keeper_pin(true);
        begin(&occasion);
        plan = ft_point_copy_plan(&occasion.rescue, is_auto());
        if (plan.is_settled && wait_until(start)) {
            int64_t began = ft_now();

            is_made = ft_point_copy_make(
                          &occasion.rescue, &plan,
                          ft_copies_folder(ft_guardian.folder, order->number, order->hosts),
                          mirroring.whole, &error) == 0;
            note_rate(is_made && plan.digest != mirroring.point ? new_bytes_of(&plan) : 0, began);
            mirroring.state.spent += ft_now() - began;
        }
        FT_CLEAR(plan.files);
        end(&occasion);
    }
    ft_keeper_pin(false);
    mirroring.draft = plan.digest;
    mirroring.draft_bytes = plan.bytes;
    if (!is_made)
        ft_log_debug("the restart point is not mirrored: %s", error.text);
    return is_made;
}

static void carry_out(const struct ft_sync_order *order)
{
    int64_t start = ft_now() + ft_pacing_delay(order, ft_guardian.host);
    bool has_work = order->has_point || mirroring.state.estimate;

    is_urgent = order->is_urgent;
    if (has_work && is_auto() && !mirroring.has_given_way && mirroring.state.bytes &&
        !has_room(order))
        give_way();
    if (is_auto() && !mirroring.has_given_way)
        ft_keeper_files()->mirror.bytes =
            ft_max(ft_keeper_files()->mirror.bytes, mirroring.state.bytes);
    if (order->has_point)
        ft_copies_remove(ft_guardian.folder, ft_guardian.host, mirroring.whole);
    mirroring.state.has_failed =
        order->has_point && (mirroring.has_given_way || !copy_point(order, start));
    if (is_auto() && mirroring.state.estimate && wait_until(start))
        update_files();
    mirroring.state.number = order->number;
    mirroring.state.estimate = 0;
    mirroring.state.has_new_point = false;
    mirroring.appraised = 0;
    is_urgent = false;
}

static void note_whole(const struct ft_sync_order *order)
{
    const char *folder = ft_copies_folder(ft_guardian.folder, order->number, order->hosts);

    if (!order->number || ft_same(folder, mirroring.whole))
        return;
    ft_log_debug("mirrored the restart point");
    mirroring.whole = folder;
    mirroring.point = mirroring.draft;
    mirroring.point_bytes = mirroring.draft_bytes;
    mirroring.appraised = 0;
    ft_copies_remove(ft_guardian.folder, ft_guardian.host, folder);
}

static void tell_hub(void)
{
    pthread_mutex_lock(&telling);
    if (told.number != mirroring.state.number || !told.estimate != !mirroring.state.estimate)
        ft_guardian_wake();
    told = mirroring.state;
    pthread_mutex_unlock(&telling);
}

/* Returns when it is next due. An interval that the user has set needs no hub for the files. */
static int64_t take_turn(void)
{
    static int64_t next_pass, next_appraisal;
    int64_t interval = ft_guardian.job.settings.sync_interval;
    struct ft_sync_order orders[2];
    int64_t now;

    pthread_mutex_lock(&telling);
    orders[0] = completed;
    orders[1] = ordered;
    pthread_mutex_unlock(&telling);
    note_whole(&orders[0]);
    if (orders[1].number != mirroring.state.number)
        carry_out(&orders[1]);
    if (ft_keeper_files()->mirror.must_go && !mirroring.has_given_way)
        give_way();
    now = ft_now();
    next_pass = next_pass ? next_pass : now + interval;
    if (!is_auto() && now >= next_pass && !pauses) {
        update_files();
        next_pass = (int64_t)ft_max(next_pass + interval, ft_now() + FT_MILLISECOND);
    }
    if (now >= next_appraisal && !pauses) {
        now = ft_now();
        appraise();
        next_appraisal =
            now + (int64_t)ft_max(mirroring.state.number ? FT_HEARTBEAT : FT_HEARTBEAT / 2,
                                  APPRAISING_SHARE * (ft_now() - now));
    }
    tell_hub();
    return is_auto() ? next_appraisal : (int64_t)ft_min(next_appraisal, next_pass);
}

static void *keep_mirrors(void *unused)
{
    _Atomic uint32_t *bell = &ft_keeper_files()->mirror.bell;

    for (int64_t due = ft_now() + (is_auto() ? FT_SECOND : 0), rung = *bell;;) {
        if (due > ft_now())
            ft_futex_wait(bell, rung, due - ft_now());
        rung = *bell;
        pthread_mutex_lock(&working);
        due = pauses ? ft_now() + FT_SECOND / 10 : take_turn();
        pthread_mutex_unlock(&working);
    }
    return unused;
}

void ft_mirroring_start(void)
{
    bool has_no_use = is_auto() && ft_guardian.base.in_scratch;

    is_started = ft_guardian.job.settings.sync_interval && ft_keeper_files() && !has_no_use;
    if (is_started)
        ft_guardian_thread(keep_mirrors, NULL);
}

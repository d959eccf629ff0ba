#include "shim/files/states.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include "common/cgroup.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/core/rank.h"
#include "shim/files/headroom.h"
#include "shim/signal/shortage.h"
#include "store/record.h"

#define BUDGET_SHARE 4
#define RECORD_BYTES ((int64_t)(2 * FT_BLOCK)) /* a record and an empty journal */
#define MEASURE_LASTS (100 * FT_MILLISECOND)

static struct ft_places places;
static struct ft_state states[FT_COUNT(places.directories) + 1];

#define SPANNING (&states[FT_COUNT(states) - 1])

#define EACH_STATE(state)                                                                          \
    for (struct ft_state *state = states; state < states + FT_COUNT(states); state++)              \
        if (state->path)

static void name_state(struct ft_state *state, const char *path)
{
    struct ft_slot *slot = ft_rank.slot;

    if (slot->states_length + strlen(path) >= sizeof slot->states)
        return;
    state->path = memcpy(slot->states + slot->states_length, path, strlen(path) + 1);
    slot->states_length += strlen(path) + 1;
}

void ft_states_start(void)
{
    char path[PATH_MAX];
    struct ft_error ignored;

    ft_places_init(&places, &ft_rank.job->settings);
    for (int i = 0; i < places.count; i++)
        if (ft_place_state(path, places.directories[i], ft_rank.job->run, &ignored) == 0)
            name_state(&states[i], path);
}

struct ft_place ft_states_place(const char *path)
{
    return ft_place_of(&places, path);
}

size_t ft_states_tree_offset(const char *path, struct ft_place place)
{
    const char *below = place.fast < 0 ? NULL : ft_path_below(path, places.directories[place.fast]);
    char current[PATH_MAX];

    if (!below)
        return 0;
    if (getcwd(current, sizeof current) && ft_path_below(path, current) > below)
        below = ft_path_below(path, current);
    return below - path;
}

/* The host's tmpfs mounts are disks of their own, but share its memory. */
static uint64_t memory_budget(const struct ft_disk *own, uint64_t own_bytes)
{
    uint64_t others = 0;
    uint64_t budget;

    for (const struct ft_disk *disk = ft_rank.disks->all;
         disk < ft_rank.disks->all + FT_COUNT(ft_rank.disks->all); disk++)
        if (disk != own && disk->is_memory)
            others += disk->entries + disk->records;
    budget = (ft_min(ft_cgroup_memory_room(), INT64_MAX) + own_bytes + others) / BUDGET_SHARE;
    return budget - ft_min(budget, others);
}

bool ft_state_has_room(struct ft_state *state, uint64_t more)
{
    uint64_t taken = state->disk->entries + state->disk->records;
    struct statfs disk;

    if (ft_now() - state->measured > MEASURE_LASTS ||
        taken + more > state->taken + state->budget / 16) {
        bool known = statfs(state->path, &disk) == 0;
        uint64_t room = known && disk.f_blocks ? disk.f_bavail * disk.f_bsize : INT64_MAX;

        state->budget = (room + taken) / BUDGET_SHARE;
        if (state->disk->is_memory)
            state->budget = ft_min(state->budget, memory_budget(state->disk, taken));
        state->taken = taken;
        state->measured = ft_now();
    }
    return taken + more <= state->budget;
}

/* The lock, which is never released, tells `ftshim recover` that the run is alive. */
static int occupy(struct ft_state *state, struct ft_error *error)
{
    int fd;

    if (state->disk && ft_io_check_private(state->path, error) == 0)
        return 0;
    if (ft_io_make_private(state->path, error) < 0)
        return -1;
    if (state->disk)
        return 0;
    fd = ft_sys_open(state->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    state->disk = ft_shortage_disk(fd);
    if (!state->disk) {
        ft_io_close(&fd);
        return ft_error_set(error, errno, "cannot use %s", state->path);
    }
    state->shortages = state->disk->shortages;
    ft_headroom_lift(&fd);
    ft_sys_flock(fd, LOCK_SH | LOCK_NB);
    return 0;
}

static struct ft_state *find(char *stem, const struct stat *status)
{
    struct ft_error ignored;
    char record[PATH_MAX];

    EACH_STATE (state)
        if (ft_record_stem(stem, state->path, status, &ignored) == 0 &&
            ft_path_format(record, &ignored, "%s.record", stem) == 0 && access(record, F_OK) == 0)
            return state;
    return NULL;
}

bool ft_states_find(char *stem, const struct stat *status)
{
    return find(stem, status) != NULL;
}

/* The journal lies in the STATE where its record was found, or else on the file's own fast-path
 * directory, or else on the first that will take it. */
static struct ft_state *choose_home(struct ft_state *state, struct ft_place place,
                                    const struct stat *status, struct ft_error *error)
{
    char stem[PATH_MAX];

    if (state && state != SPANNING)
        return occupy(state, error) == 0 ? state : NULL;
    ft_error_set(error, 0, "there is no directory to keep a journal in");
    for (int step = place.fast < 0 ? 0 : -1; step < places.count; step++) {
        state = &states[step < 0 ? place.fast : step];
        if (!state->path || ft_record_stem(stem, state->path, status, error) < 0 ||
            occupy(state, error) < 0)
            continue;
        if (ft_state_has_room(state, RECORD_BYTES))
            return state;
        ft_error_set(error, 0, "%s", ft_fault_explain(FT_FAULT_BUDGET));
    }
    return NULL;
}

struct ft_state *ft_states_home(struct ft_place place, const struct stat *status,
                                struct ft_error *error)
{
    char stem[PATH_MAX];

    return choose_home(find(stem, status), place, status, error);
}

struct ft_state *ft_states_admit(char *stem, struct ft_state *wanted, struct ft_place place,
                                 const struct stat *status, struct ft_error *error)
{
    struct ft_state *found = find(stem, status);
    struct ft_state *state = wanted ? wanted : choose_home(found, place, status, error);

    if (!state || state == found)
        return state;
    if (found)
        ft_states_remove(stem);
    state->disk->records += RECORD_BYTES;
    return ft_record_stem(stem, state->path, status, error) == 0 ? state : NULL;
}

uint64_t ft_state_key(const struct ft_state *state)
{
    return XXH3_64bits(state->path, strlen(state->path)) | 1;
}

/* Another rank of the host may have a TMPDIR of its own. */
struct ft_state *ft_states_with_key(uint64_t key)
{
    struct ft_error ignored;

    EACH_STATE (state)
        if (ft_state_key(state) == key && occupy(state, &ignored) == 0)
            return state;
    return NULL;
}

struct ft_state *ft_states_spanning(void)
{
    const struct ft_job *job = ft_rank.job;
    struct ft_state *state = SPANNING;
    struct ft_error ignored;
    char path[PATH_MAX];

    if (!state->path &&
        ft_path_format(path, &ignored, FT_FOLDER "/" FT_SPANNING, FT_FOLDER_OF(job)) == 0)
        name_state(state, path);
    return state->path && occupy(state, &ignored) == 0 ? state : NULL;
}

void ft_states_remove(const char *stem)
{
    ft_record_remove(stem);
    EACH_STATE (state)
        if (state->disk && ft_path_below(stem, state->path))
            state->disk->records -= RECORD_BYTES;
}

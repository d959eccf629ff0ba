#include "tools/rescue/lanes.h"

#include <pthread.h>

#include "common/io.h"
#include "common/path.h"

/* Each lane starts a verifier, which a few files do not repay. */
enum { LANES = 4, FEWEST_FILES = 8 };

struct road {
    pthread_mutex_t lock;
    struct ft_rescue *rescue;
    size_t next, count;
    void (*work)(struct ft_lane *lane, size_t number, void *context);
    void *context;
    struct ft_texts unsynced; /* a path in each such folder */
};

struct ft_lane {
    struct road *road;
    pthread_t thread;
    struct ft_verifier verifier;
    int hangs; /* as it left */
};

void ft_lane_leave(struct ft_lane *lane)
{
    if (!lane)
        return;
    lane->hangs = lane->verifier.hangs = lane->road->rescue->verifier.hangs;
    pthread_mutex_unlock(&lane->road->lock);
}

void ft_lane_return(struct ft_lane *lane)
{
    if (!lane)
        return;
    pthread_mutex_lock(&lane->road->lock);
    lane->road->rescue->verifier.hangs += lane->verifier.hangs - lane->hangs;
}

struct ft_verifier *ft_lane_verifier(struct ft_lane *lane, struct ft_rescue *rescue)
{
    return lane ? &lane->verifier : &rescue->verifier;
}

void ft_lane_sync_later(struct ft_lane *lane, const char *path)
{
    if (lane)
        ft_texts_add(&lane->road->unsynced,
                     ft_format("%.*s.", (int)(ft_path_base(path) - path), path));
}

static void *drive(void *argument)
{
    struct ft_lane *lane = argument;
    struct road *road = lane->road;

    for (ft_lane_return(lane); road->next < road->count;)
        road->work(lane, road->next++, road->context);
    ft_lane_leave(lane);
    ft_verifier_stop(&lane->verifier);
    return NULL;
}

/* The journals stay unless the names are sure to last. */
static void sync_folders(struct road *road)
{
    struct ft_error error;

    FT_EACH (path, road->unsynced)
        if (ft_io_sync_parent(*path, &error) < 0) {
            ft_texts_add(&road->rescue->problems, error.text);
            road->rescue->unfinished = true;
        }
    FT_CLEAR(road->unsynced);
}

void ft_lanes_run(struct ft_rescue *rescue, size_t count,
                  void (*work)(struct ft_lane *lane, size_t number, void *context), void *context)
{
    struct road road = {PTHREAD_MUTEX_INITIALIZER, rescue, 0, count, work, context, {0}};
    struct ft_lane lanes[LANES] = {{0}};
    size_t started = 0;

    for (; count >= FEWEST_FILES && started < LANES; started++) {
        lanes[started].road = &road;
        if (pthread_create(&lanes[started].thread, NULL, drive, &lanes[started]) != 0)
            break;
    }
    while (started)
        pthread_join(lanes[--started].thread, NULL);
    while (road.next < count)
        work(NULL, road.next++, context);
    sync_folders(&road);
}

/* server HOSTS MEGABYTES: what that many hosts ask of one file server in a day, by the hub's own
 * pacing. Each writes a checkpoint of that size every ten minutes. The server takes 10 GB a second,
 * which the hosts share equally, and a host's link takes 1 GB. */
#include "tools/guardian/hub/pacing.h"

#define STEP (FT_SECOND / 20)
#define DAY (86400 * FT_SECOND)
#define PERIOD (600 * FT_SECOND)
#define SERVER 10e9
#define LINK 1e9

struct host {
    int64_t start, spent, last;
    double left;
};

static struct {
    int syncs, most_at_once;
    int64_t busy, most_spent;
} load;

/* Returns when the last host has finished. */
static int64_t sync_all(struct host *hosts, int count, double bytes, int64_t now,
                        const struct ft_sync_order *order)
{
    for (int i = 0; i < count; i++)
        hosts[i] = (struct host){now + ft_pacing_delay(order, ft_format("node%d", i)),
                                 hosts[i].spent, 0, bytes};
    for (int unfinished = count; unfinished; now += STEP) {
        int active = 0;

        for (int i = 0; i < count; i++)
            active += hosts[i].start <= now && hosts[i].left > 0;
        load.most_at_once = (int)ft_max(load.most_at_once, active);
        load.busy += (int64_t)(STEP * (active * LINK < SERVER ? active * LINK / SERVER : 1));
        for (struct host *host = hosts; host < hosts + count; host++)
            if (host->start <= now && host->left > 0) {
                host->left -= (SERVER / active < LINK ? SERVER / active : LINK) * STEP / FT_SECOND;
                host->spent += STEP;
                host->last += STEP;
                unfinished -= host->left <= 0;
            }
    }
    load.syncs++;
    return now;
}

int main(int argc, char **argv)
{
    int count = argc == 3 ? atoi(argv[1]) : 1;
    double bytes = argc == 3 ? atof(argv[2]) * 1e6 : 0;
    struct host *hosts = calloc(count, sizeof *hosts);
    int64_t ordered = 0;

    for (int64_t now = PERIOD; now < DAY; now += FT_SECOND) {
        struct ft_pacing pacing = {.interval = FT_SYNC_AUTO,
                                   .hosts = count,
                                   .elapsed = now,
                                   .since_last = now - ordered,
                                   .left = FT_NONE};
        struct ft_sync_order order = {.number = now};

        for (const struct host *host = hosts;
             now / PERIOD > ordered / PERIOD && host < hosts + count; host++)
            ft_pacing_add(&pacing, &(struct ft_sync_state){
                                       .estimate = host->last ? host->last
                                                              : (int64_t)(bytes / 2e8 * FT_SECOND),
                                       .spent = host->spent,
                                       .is_a_guess = !host->last,
                                       .has_new_point = true});
        if (ft_pacing_decide(&pacing, &order))
            now = sync_all(hosts, count, bytes, ordered = now, &order);
    }
    for (int i = 0; i < count; i++)
        load.most_spent = (int64_t)ft_max(load.most_spent, hosts[i].spent);
    printf("%d %d %f %f\n", load.syncs, load.most_at_once, (double)load.busy / DAY,
           (double)load.most_spent / DAY);
    free(hosts);
    return 0;
}

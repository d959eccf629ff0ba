#include "common/cgroup.h"

#include <limits.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"

#define ROOT "/sys/fs/cgroup"

static const struct layout {
    const char *line; /* in /proc/self/cgroup */
    const char *mount, *events, *limit, *usage, *cache[2];
} layouts[] = {
    {":memory:",
     "/memory",
     "memory.oom_control",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_inactive_file ", "\ntotal_active_file "}},
    {"0::",
     "",
     "memory.events",
     "memory.max",
     "memory.current",
     {"\ninactive_file ", "\nactive_file "}},
};

static const struct layout *find_group(char *folder)
{
    char groups[4096];

    ft_io_read_text("/proc/self/cgroup", groups, sizeof groups);
    for (const struct layout *layout = layouts; layout < layouts + FT_COUNT(layouts); layout++) {
        const char *group = strstr(groups, layout->line);

        if (group) {
            group += strlen(layout->line);
            snprintf(folder, PATH_MAX, ROOT "%s%.*s", layout->mount, (int)strcspn(group, "\n"),
                     group);
            return layout;
        }
    }
    return NULL;
}

static int64_t number_in(const char *folder, const char *file, const char *key)
{
    char path[PATH_MAX + 32];

    snprintf(path, sizeof path, "%s/%s", folder, file);
    return ft_io_read_number(path, key);
}

uint64_t ft_cgroup_memory_room(void)
{
    uint64_t room = (uint64_t)number_in("/proc", "meminfo", "MemAvailable:") * 1024;
    char folder[PATH_MAX];

    /* Slurm sets the limit on the job, some levels above the task. */
    for (const struct layout *layout = find_group(folder); layout && strlen(folder) >= strlen(ROOT);
         *strrchr(folder, '/') = '\0') {
        int64_t left = number_in(folder, layout->limit, "");

        if (left < 0 || left > INT64_MAX / 2)
            continue;
        left -= number_in(folder, layout->usage, "");
        for (size_t i = 0; i < FT_COUNT(layout->cache); i++)
            left += number_in(folder, "memory.stat", layout->cache[i]);
        room = ft_min(room, left < 0 ? 0 : left);
    }
    return room;
}

int64_t ft_cgroup_memory_kills(void)
{
    char folder[PATH_MAX];
    const struct layout *layout = find_group(folder);

    return layout ? number_in(folder, layout->events, "oom_kill ") : -1;
}

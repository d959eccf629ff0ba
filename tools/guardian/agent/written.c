#include "tools/guardian/agent/written.h"

#include <string.h>

#include "common/hash.h"
#include "common/path.h"
#include "tools/guardian/agent/ranks.h"

/* The text decides first, since asking the work directory about each path would load its servers.
 */
static bool may_be_fast(const struct ft_places *places, const char *path)
{
    const char *temporary = getenv("TMPDIR");

    return ft_place_of(places, path).fast >= 0 ||
           (temporary && *temporary && strncmp(path, temporary, strlen(temporary)) == 0);
}

static void each_file(const struct ft_places *places,
                      void (*visit)(const char *path, struct ft_listed file, void *context),
                      void *context)
{
    FT_EACH_RANK (rank)
        for (size_t i = 0; rank->slot->written.changes && i < FT_COUNT(rank->slot->written.all);
             i++) {
            struct ft_written_file file = rank->slot->written.all[i];

            file.path[sizeof file.path - 1] = '\0';
            if (file.path[0] == '/' && may_be_fast(places, file.path))
                visit(file.path, (struct ft_listed){.rank = rank->number, .open = file.openings},
                      context);
        }
}

static void add_to_list(const char *path, struct ft_listed file, void *files)
{
    char resolved[PATH_MAX];

    if (!realpath(path, resolved))
        return;
    file.source = ft_text(resolved);
    FT_APPEND(*(struct ft_listed_files *)files, file);
}

void ft_written_list(struct ft_listed_files *files, const struct ft_places *places)
{
    each_file(places, add_to_list, files);
}

static void add_to_digest(const char *path, struct ft_listed file, void *digest)
{
    *(uint64_t *)digest += XXH3_64bits_withSeed(path, strlen(path), file.open);
}

uint64_t ft_written_digest(const struct ft_places *places)
{
    static uint64_t digest;
    static uint64_t seen;
    uint64_t changes = 0;

    FT_EACH_RANK (rank)
        changes += rank->slot->written.changes;
    if (changes != seen) {
        seen = changes;
        digest = 0;
        each_file(places, add_to_digest, &digest);
    }
    return digest;
}

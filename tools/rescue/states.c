/* Finding and deleting what a host has stored for a run. */
#include <string.h>
#include <unistd.h>

#include "store/io.h"
#include "store/path.h"
#include "tools/rescue/rescue.h"

struct visitor {
    const char *host;
    void (*visit)(const char *stem, const struct ft_record *record, void *context);
    void *context;
};

static void visit_if_ours(const char *stem, void *context)
{
    const struct visitor *visitor = context;
    struct ft_record record;
    struct ft_error ignored;

    if (ft_record_load(stem, &record, &ignored) == 0 && strcmp(record.host, visitor->host) == 0)
        visitor->visit(stem, &record, visitor->context);
}

void ft_rescue_each(const char *directory, const char *host,
                    void (*visit)(const char *stem, const struct ft_record *record, void *context),
                    void *context)
{
    ft_record_each(directory, visit_if_ours, &(struct visitor){host, visit, context});
}

int ft_rescue_mirror_stem(char *stem, const char *folder, const struct ft_record *record,
                          struct ft_error *error)
{
    return ft_path_format(stem, error, "%s/mirror/%016lx", folder, record->identity);
}

static void remove_record(const char *stem, const struct ft_record *record, void *context)
{
    (void)record;
    (void)context;
    ft_record_remove(stem);
    ft_progress++;
}

void ft_rescue_clean(const char *folder, const char *host, const json_t *directories)
{
    char mirrors[PATH_MAX];
    struct ft_error ignored;

    FT_EACH_JSON (directory, (json_t *)directories) {
        const char *path = json_string_value(directory);

        if (path && ft_io_check_private(path, &ignored) == 0) {
            ft_rescue_each(path, host, remove_record, NULL);
            rmdir(path);
        }
    }
    if (ft_path_format(mirrors, &ignored, "%s/mirror", folder) == 0) {
        ft_rescue_each(mirrors, host, remove_record, NULL);
        rmdir(mirrors);
    }
}

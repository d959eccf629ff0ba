#include "common/settings.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file_log.h"
#include "common/log.h"
#include "common/path.h"

#define PREFIX "FTSHIM_"

static const struct setting {
    const char *variable;
    size_t offset;
    ft_parser *parse;
    const char *form;
    const char *fallback;
} table[] = {
#define SETTING(field, variable, type, form, fallback, help)                                       \
    {PREFIX variable, offsetof(struct ft_settings, field), ft_parse_##type, form, fallback},
#include "common/settings.def"
#undef SETTING
};

static int take(const struct setting *setting, struct ft_settings *settings, const char *raw,
                const char *start, struct ft_error *error)
{
    char *field = (char *)settings + setting->offset;
    char text[PATH_MAX];
    struct ft_input input = {setting->fallback, setting->form, start};

    if (strlen(raw) >= PATH_MAX)
        return ft_error_set(error, 0, "%s=%.60s...: longer than %d bytes", setting->variable, raw,
                            PATH_MAX - 1);
    if (ft_list_next(&raw, "", text))
        input.text = text;
    *field = '\0';
    if (setting->parse(input, field, error) == 0)
        return 0;
    return ft_error_set(error, 0, "%s=%.900s: %s", setting->variable, input.text, error->text);
}

/* A command's variables are its shell's to expand. */
static int take_line(const struct setting *setting, struct ft_settings *settings,
                     const struct ft_config_line *line, const char *start, struct ft_error *error)
{
    char text[PATH_MAX];

    if (setting->offset == offsetof(struct ft_settings, config) ||
        setting->offset == offsetof(struct ft_settings, restore_from))
        return ft_error_set(error, 0, "%s cannot be set in a file", line->name);
    if (setting->offset == offsetof(struct ft_settings, exec))
        return take(setting, settings, line->value, start, error);
    return ft_config_expand(text, line, error) < 0 ? -1
                                                   : take(setting, settings, text, start, error);
}

/* The last good line holds. */
static int read_one(const struct setting *setting, struct ft_settings *settings,
                    struct ft_config *config, const char *start, struct ft_error *error)
{
    const char *raw = getenv(setting->variable);

    for (int i = raw || !config ? 0 : config->count; i-- > 0;) {
        struct ft_config_line *line = &config->lines[i];

        if (strcmp(line->name, setting->variable) != 0)
            continue;
        line->is_used = take_line(setting, settings, line, start, error) == 0;
        if (line->is_used)
            return 0;
        ft_config_fault(config, line->number, error->text);
    }
    return take(setting, settings, raw ? raw : "", start, error);
}

bool ft_settings_skips(const struct ft_settings *settings, const char *program)
{
    char glob[PATH_MAX];

    for (const char *list = settings->skip; program && ft_list_next(&list, ",:", glob);) {
        if (glob[1] && glob[strlen(glob) - 1] == '/')
            glob[strlen(glob) - 1] = '\0';
        if (fnmatch(glob, strchr(glob, '/') ? program : ft_path_base(program), FNM_LEADING_DIR) ==
            0)
            return true;
    }
    return false;
}

bool ft_settings_missing_fast_path(const struct ft_settings *settings, char *missing)
{
    for (const char *list = settings->fast_path; ft_list_next(&list, ":", missing);)
        if (access(missing, F_OK) < 0)
            return true;
    return false;
}

bool ft_settings_has_policy(const struct ft_settings *settings, enum ft_policy_index policy)
{
    return ft_policies_include(&settings->policies, policy);
}

static bool is_scratch(const struct ft_settings *settings, const char *directory)
{
    const char *temporary = getenv("TMPDIR");
    struct ft_error ignored;
    char path[PATH_MAX];

    for (const char *list = settings->fast_path; ft_list_next(&list, ":", path);)
        if (strcmp(directory, path) == 0 || ft_path_below(directory, path))
            return true;
    return temporary && temporary[0] == '/' && ft_path_resolve(path, temporary, &ignored) == 0 &&
           (strcmp(directory, path) == 0 || ft_path_below(directory, path));
}

/* A job that starts in scratch has its results go to where it was submitted. */
static void choose_work_dir(struct ft_settings *settings, const char *start)
{
    static const char *const variables[] = {"SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "LS_SUBCWD",
                                            "SGE_O_WORKDIR"};
    char submitted[PATH_MAX];

    snprintf(settings->work_dir, sizeof settings->work_dir, "%s", start);
    settings->work_dir_is_scratch = is_scratch(settings, start);
    for (size_t i = 0; settings->work_dir_is_scratch && i < FT_COUNT(variables); i++)
        if (getenv(variables[i]) && realpath(getenv(variables[i]), submitted) &&
            !is_scratch(settings, submitted) && access(submitted, W_OK | X_OK) == 0) {
            memcpy(settings->scratch_start, settings->work_dir, PATH_MAX);
            memcpy(settings->work_dir, submitted, PATH_MAX);
            settings->work_dir_is_scratch = false;
        }
}

static size_t edit_distance(const char *typed, size_t length, const char *known)
{
    size_t row[64];
    size_t width = strlen(known);

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (toupper((unsigned char)typed[i]) != known[j - 1]);

            diagonal = row[j];
            row[j] = ft_min(replaced, ft_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

static bool is_known(const char *name, size_t length)
{
    /* ftshim itself sets these. */
    static const char *const provided[] = {FT_FILE_LOG_VARIABLE, PREFIX "REPORT", PREFIX "ATTEMPT",
                                           PREFIX "LAUNCH", PREFIX "PREVIOUS_REPORT"};

    for (size_t i = 0; i < FT_COUNT(table) + FT_COUNT(provided); i++) {
        const char *known = i < FT_COUNT(table) ? table[i].variable : provided[i - FT_COUNT(table)];

        if (strlen(known) == length && memcmp(known, name, length) == 0)
            return true;
    }
    return false;
}

static const char *nearest_to(const char *name, size_t length)
{
    size_t skipped = strncasecmp(name, PREFIX, 2) == 0 ? 0 : strlen(PREFIX);
    const char *nearest = table[0].variable;

    for (size_t i = 1; i < FT_COUNT(table); i++)
        if (edit_distance(name, length, table[i].variable + skipped) <
            edit_distance(name, length, nearest + skipped))
            nearest = table[i].variable;
    return nearest;
}

int ft_settings_warn_unknown(void)
{
    int count = 0;

    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = ft_min(strcspn(*entry, "="), 200);

        if (strncasecmp(*entry, PREFIX, strlen(PREFIX)) != 0 || is_known(*entry, length))
            continue;
        ft_log_info("warning: %.*s is not a setting; did you mean %s?", (int)length, *entry,
                    nearest_to(*entry, length));
        count++;
    }
    return count;
}

/* What is wrong with the file beyond any one value. */
static void check_lines(struct ft_settings *settings, struct ft_config *config)
{
    struct ft_error error;

    for (struct ft_config_line *line = config->lines; line < config->lines + config->count;
         line++) {
        size_t length = ft_min(strlen(line->name), 200);

        if (!is_known(line->name, length)) {
            ft_error_set(&error, 0, "%.200s is not a setting; did you mean %s?", line->name,
                         nearest_to(line->name, length));
            ft_config_fault(config, line->number, error.text);
        } else if (line->is_used && strcmp(line->name, PREFIX "POLICY") == 0 &&
                   ft_settings_has_policy(settings, FT_POLICY_exec) && !settings->exec[0]) {
            ft_config_fault(config, line->number, "exec needs a command in " PREFIX "EXEC");
            ft_parse_POLICIES((struct ft_input){.text = "rescue"}, &settings->policies, &error);
            line->is_used = false;
        }
    }
}

int ft_settings_read(struct ft_settings *settings, struct ft_config *config, const char *start,
                     struct ft_error *error)
{
    char report[PATH_MAX];

    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; i < FT_COUNT(table); i++)
        if (read_one(&table[i], settings, config, start, error) < 0)
            return -1;
    if (config)
        check_lines(settings, config);
    settings->work_dir_is_default = !settings->work_dir[0] || !getenv(PREFIX "WORK_DIR");
    if (!settings->work_dir[0])
        choose_work_dir(settings, start);
    if (settings->restore_from[0] &&
        (ft_path_format(report, error, "%s/report.json", settings->restore_from) < 0 ||
         access(report, R_OK) < 0))
        return ft_error_set(error, errno, PREFIX "RESTORE_FROM=%s is not a run's folder",
                            settings->restore_from);
    if (ft_settings_has_policy(settings, FT_POLICY_exec) && !settings->exec[0])
        return ft_error_set(error, 0, PREFIX "POLICY=%s: exec needs a command in " PREFIX "EXEC",
                            getenv(PREFIX "POLICY"));
    return 0;
}

#include "common/settings.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_log.h"
#include "common/kernel.h"
#include "common/log.h"
#include "common/path.h"

#define PREFIX "FTSHIM_"

struct input {
    const char *text; /* without the spaces around it */
    const char *form;
    const char *start;
};

struct unit {
    const char *names;
    uint64_t factor;
};

static int keyword_index(const char *keywords, const char *word)
{
    char keyword[PATH_MAX];

    for (int index = 0; ft_list_next(&keywords, "|", keyword); index++)
        if (strcasecmp(keyword, word) == 0)
            return index;
    return -1;
}

/* strtod would follow the program's locale, and take "nan" and "0x10". */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
    double number = 0;
    double place = 1;
    int digits = 0;

    for (; isdigit((unsigned char)*text); text++, digits++)
        number = number * 10 + (*text - '0');
    if (*text == '.')
        for (text++; isdigit((unsigned char)*text); text++, digits++)
            number += (*text - '0') * (place /= 10);
    text += strspn(text, " \t");
    while (*text && units->names && keyword_index(units->names, text) < 0)
        units++;
    number = number * (double)units->factor + 0.5;
    if (!digits || !units->names || number > 1e18)
        return false;
    *value = (uint64_t)number;
    return true;
}

static int parse_TIME(struct input input, void *field, struct ft_error *error)
{
    static const struct unit units[] = {{"s|sec", FT_SECOND},
                                        {"m|min", 60 * FT_SECOND},
                                        {"h", 3600 * FT_SECOND},
                                        {"d", 86400 * FT_SECOND},
                                        {NULL, 0}};

    if (parse_quantity(input.text, units, field))
        return 0;
    return ft_error_set(error, 0, "not a time of up to 30 years, such as 30, 1.5s, 10m or 2h");
}

int ft_settings_parse_time(const char *text, int64_t *time, struct ft_error *error)
{
    char bare[PATH_MAX] = "";

    ft_list_next(&text, "", bare);
    return parse_TIME((struct input){.text = bare}, time, error);
}

static int parse_PATIENCE(struct input input, void *field, struct ft_error *error)
{
    if (parse_TIME(input, field, error) < 0)
        return -1;
    if (*(int64_t *)field < FT_SECOND / 10)
        return ft_error_set(error, 0, "no rescue could finish; give at least 0.1 seconds");
    return 0;
}

static int parse_SIZE(struct input input, void *field, struct ft_error *error)
{
    static const struct unit units[] = {{"b", 1},
                                        {"k|kb|kib", 1UL << 10},
                                        {"m|mb|mib", 1UL << 20},
                                        {"g|gb|gib", 1UL << 30},
                                        {"t|tb|tib", 1UL << 40},
                                        {NULL, 0}};

    if (parse_quantity(input.text, units, field))
        return 0;
    return ft_error_set(error, 0, "not a size such as 4096, 512M or 1.5G");
}

static int parse_PORTS(struct input input, void *field, struct ft_error *error)
{
    char *end;
    long first = strtol(input.text, &end, 10);
    long last = end[strspn(end, " \t")] == '-' ? strtol(strchr(end, '-') + 1, &end, 10) : first;

    if (*input.text && (*end || first < 1024 || last < first || last > UINT16_MAX))
        return ft_error_set(error, 0,
                            "not a range of ports from 1024 to 65535, such as 50000-50099");
    *(struct ft_ports *)field = (struct ft_ports){first, last};
    return 0;
}

static int parse_KEYWORD(struct input input, void *field, struct ft_error *error)
{
    static const struct {
        const char *word;
        int value;
    } keywords[] = {{"auto", FT_CHANNEL_AUTO},      {"mailbox", FT_CHANNEL_MAILBOX},
                    {"quiet", FT_LOG_QUIET},        {"info", FT_LOG_INFO},
                    {"debug", FT_LOG_DEBUG},        {"all", FT_COMMITS_ALL},
                    {"program", FT_COMMITS_PROGRAM}};

    for (size_t i = 0; i < FT_COUNT(keywords); i++)
        if (strcasecmp(keywords[i].word, input.text) == 0 &&
            keyword_index(input.form, input.text) >= 0) {
            *(int *)field = keywords[i].value;
            return 0;
        }
    return ft_error_set(error, 0, "not one of %s", input.form);
}

static int parse_TEXT(struct input input, void *field, struct ft_error *error)
{
    return ft_path_format(field, error, "%s", input.text);
}

static int parse_RELATIVE_GLOBS(struct input input, void *field, struct ft_error *error)
{
    char glob[PATH_MAX];

    for (const char *list = input.text; ft_list_next(&list, ",:", glob);)
        if (glob[0] == '/' || strncmp(glob, "../", 3) == 0 || strstr(glob, "/../"))
            return ft_error_set(error, 0, "%s is not a glob inside a fast-path directory", glob);
    return parse_TEXT(input, field, error);
}

static int parse_DIRECTORY(struct input input, void *field, struct ft_error *error)
{
    const char *text = input.text;
    const char *base = text[0] == '/' ? "" : input.start;
    char absolute[PATH_MAX];
    struct stat status;

    if (!*text)
        return 0;
    if (text[0] == '~' && (!text[1] || text[1] == '/') && getenv("HOME")) {
        base = getenv("HOME");
        text++;
    }
    if (ft_path_format(absolute, error, "%s/%s", base, text) < 0 ||
        ft_path_resolve(field, absolute + (absolute[1] == '/'), error) < 0)
        return -1;
    if (ft_kernel_stat(AT_FDCWD, field, &status, 0) == 0 && !S_ISDIR(status.st_mode))
        return ft_error_set(error, ENOTDIR, "cannot use %s", (char *)field);
    return 0;
}

static int parse_DIRECTORIES(struct input input, void *field, struct ft_error *error)
{
    char item[PATH_MAX];
    char resolved[PATH_MAX];
    char *joined = field;
    const char *list = input.text;

    input.text = item;
    for (int count = 0; ft_list_next(&list, ":", item); count++) {
        if (parse_DIRECTORY(input, resolved, error) < 0)
            return -1;
        if (strchr(resolved, ':'))
            return ft_error_set(error, 0, "%s has a colon in its name", resolved);
        if (count == FT_MOST_FAST_PATHS || strlen(joined) + strlen(resolved) + 2 > PATH_MAX)
            return ft_error_set(error, 0, "more than %d directories or %d bytes",
                                FT_MOST_FAST_PATHS, PATH_MAX - 1);
        snprintf(joined + strlen(joined), PATH_MAX - strlen(joined), count ? ":%s" : "%s",
                 resolved);
    }
    return 0;
}

static bool listed(const struct ft_policies *policies, int policy)
{
    for (int i = 0; i < policies->count; i++)
        if (policies->list[i] == policy)
            return true;
    return false;
}

static int parse_POLICIES(struct input input, void *field, struct ft_error *error)
{
#define POLICY(symbol, name) name "|"
    static const char known[] =
#include "common/policies.def"
        "abort";
#undef POLICY
    struct ft_policies *policies = field;
    char name[PATH_MAX];
    int count = 0;
    bool stand_aside = false;

    *policies = (struct ft_policies){1, {FT_POLICY_rescue}};
    for (const char *list = input.text; ft_list_next(&list, ",", name); count++) {
        int policy = keyword_index(known, name);

        if (policy < 0)
            return ft_error_set(error, 0, "unknown policy \"%s\"; known are %s", name, known);
        if (policy == FT_POLICY_COUNT)
            stand_aside = true;
        else if (!listed(policies, policy))
            policies->list[policies->count++] = policy;
    }
    if (stand_aside && count > 1)
        return ft_error_set(error, 0, "abort cannot be combined with another policy");
    if (stand_aside)
        policies->count = 0;
    return 0;
}

static const struct setting {
    const char *variable;
    size_t offset;
    int (*parse)(struct input input, void *field, struct ft_error *error);
    const char *form;
    const char *fallback;
} table[] = {
#define SETTING(field, variable, type, form, fallback, help)                                       \
    {PREFIX variable, offsetof(struct ft_settings, field), parse_##type, form, fallback},
#include "common/settings.def"
#undef SETTING
};

static int take(const struct setting *setting, struct ft_settings *settings, const char *raw,
                const char *start, struct ft_error *error)
{
    char *field = (char *)settings + setting->offset;
    char text[PATH_MAX];
    struct input input = {setting->fallback, setting->form, start};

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
    return listed(&settings->policies, policy);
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
            parse_POLICIES((struct input){.text = "rescue"}, &settings->policies, &error);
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

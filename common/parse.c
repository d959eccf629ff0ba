#include "common/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base.h"
#include "common/kernel.h"
#include "common/log.h"
#include "common/path.h"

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

int ft_parse_TIME(struct ft_input input, void *field, struct ft_error *error)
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

int ft_parse_PACE(struct ft_input input, void *field, struct ft_error *error)
{
    *(int64_t *)field = FT_SYNC_AUTO;
    if (strcasecmp(input.text, "auto") == 0 || ft_parse_TIME(input, field, error) == 0)
        return 0;
    return ft_error_set(error, 0,
                        "not auto, or a time of up to 30 years, such as 30, 1.5s, 10m or 2h");
}

int ft_parse_time(const char *text, int64_t *time, struct ft_error *error)
{
    char bare[PATH_MAX] = "";

    ft_list_next(&text, "", bare);
    return ft_parse_TIME((struct ft_input){.text = bare}, time, error);
}

int ft_parse_PATIENCE(struct ft_input input, void *field, struct ft_error *error)
{
    if (ft_parse_TIME(input, field, error) < 0)
        return -1;
    if (*(int64_t *)field < FT_SECOND / 10)
        return ft_error_set(error, 0, "no rescue could finish; give at least 0.1 seconds");
    return 0;
}

int ft_parse_SIZE(struct ft_input input, void *field, struct ft_error *error)
{
    static const struct unit units[] = {{"b", 1},
                                        {"k|kb|kib", 1UL << 10},
                                        {"m|mb|mib", 1UL << 20},
                                        {"g|gb|gib", 1UL << 30},
                                        {"t|tb|tib", 1UL << 40},
                                        {NULL, 0}};

    *(uint64_t *)field = UINT64_C(1) << 53; /* the most that every reader of JSON keeps exact */
    if (!*input.text || strcasecmp(input.text, "none") == 0 ||
        parse_quantity(input.text, units, field))
        return 0;
    return ft_error_set(error, 0, "not a size such as 4096, 512M or 1.5G");
}

int ft_parse_PORTS(struct ft_input input, void *field, struct ft_error *error)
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

int ft_parse_KEYWORD(struct ft_input input, void *field, struct ft_error *error)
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

int ft_parse_TEXT(struct ft_input input, void *field, struct ft_error *error)
{
    return ft_path_format(field, error, "%s", input.text);
}

int ft_parse_RELATIVE_GLOBS(struct ft_input input, void *field, struct ft_error *error)
{
    char glob[PATH_MAX];

    for (const char *list = input.text; ft_list_next(&list, ",:", glob);)
        if (glob[0] == '/' || strncmp(glob, "../", 3) == 0 || strstr(glob, "/../"))
            return ft_error_set(error, 0, "%s is not a glob inside a fast-path directory", glob);
    return ft_parse_TEXT(input, field, error);
}

int ft_parse_DIRECTORY(struct ft_input input, void *field, struct ft_error *error)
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

int ft_parse_DIRECTORIES(struct ft_input input, void *field, struct ft_error *error)
{
    char item[PATH_MAX];
    char resolved[PATH_MAX];
    char *joined = field;
    const char *list = input.text;

    input.text = item;
    for (int count = 0; ft_list_next(&list, ":", item); count++) {
        if (ft_parse_DIRECTORY(input, resolved, error) < 0)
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

bool ft_policies_include(const struct ft_policies *policies, int policy)
{
    for (int i = 0; i < policies->count; i++)
        if (policies->list[i] == policy)
            return true;
    return false;
}

int ft_parse_POLICIES(struct ft_input input, void *field, struct ft_error *error)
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
        else if (!ft_policies_include(policies, policy))
            policies->list[policies->count++] = policy;
    }
    if (stand_aside && count > 1)
        return ft_error_set(error, 0, "abort cannot be combined with another policy");
    if (stand_aside)
        policies->count = 0;
    return 0;
}

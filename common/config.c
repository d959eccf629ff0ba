#include "common/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"

#define BLANKS " \t\v\f"
#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

void ft_config_fault(struct ft_config *config, int number, const char *text)
{
    size_t used = strlen(config->faults);
    char line[32] = "";

    if (number)
        snprintf(line, sizeof line, ", line %d", number);
    if (used + 1200 < sizeof config->faults)
        snprintf(config->faults + used, sizeof config->faults - used,
                 "%.500s%s is ignored: %.600s\n", config->path, line, text);
}

int ft_config_expand(char *out, const struct ft_config_line *line, struct ft_error *error)
{
    const char *text = line->value;
    size_t used = 0;

    for (*out = '\0'; *text && used < PATH_MAX;) {
        bool braced = text[0] == '$' && text[1] == '{';
        size_t length = text[0] == '$' && !line->is_literal ? strspn(text + 1 + braced, WORD) : 0;
        char name[128] = {*text};
        const char *value = name;

        if (!line->is_literal &&
            (braced ? !length || text[2 + length] != '}' : strncmp(text, "$(", 2) == 0))
            return ft_error_set(error, 0, "of the shell's forms, only $NAME and ${NAME} work here");
        if (length) {
            snprintf(name, sizeof name, "%.*s", (int)length, text + 1 + braced);
            value = getenv(name);
        }
        if (!value || !*value)
            return ft_error_set(error, 0, "%s is not set", name);
        used += snprintf(out + used, PATH_MAX - used, "%s", value);
        text += 1 + length + (braced && length ? 2 : 0);
    }
    return used < PATH_MAX ? 0 : ft_error_set(error, 0, "longer than %d bytes", PATH_MAX - 1);
}

/* Cuts off a comment, and the blanks before it. */
static void trim(char *text)
{
    char *end = text;

    while (*end && !(*end == '#' && strchr(BLANKS, end[-1])))
        end++;
    while (end > text && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
}

/* These return what is wrong, or NULL. */
static const char *take_value(char *text, struct ft_config_line *line)
{
    char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;

    line->value = text + (close != NULL);
    line->is_literal = *text == '\'';
    if (strncmp(text, "\xe2\x80", 2) == 0)
        return "it has typographic quotes; use plain ones";
    if (!close && (*text == '"' || *text == '\''))
        return "its quote is not closed";
    trim(close ? close + 1 : text);
    if (close && close[1])
        return "something follows its closing quote";
    if (close)
        *close = '\0';
    return !close && *text && text[strlen(text) - 1] == '\\'
               ? "a value cannot go on in the next line"
               : NULL;
}

static const char *take_line(struct ft_config *config, char *text, int number)
{
    struct ft_config_line line = {.number = number};
    const char *fault;
    char *equals;
    char *end;

    text += strspn(text, BLANKS);
    if (!*text || *text == '#')
        return NULL;
    if (strncmp(text, "export", 6) == 0 && strspn(text + 6, BLANKS))
        text += 6 + strspn(text + 6, BLANKS);
    line.name = text;
    end = text + strspn(text, WORD);
    equals = end + strspn(end, BLANKS);
    if (end == text || *equals != '=')
        return "it is not of the form FTSHIM_NAME = value";
    if (config->count == FT_COUNT(config->lines))
        return "the file has more than 256 settings";
    fault = take_value(equals + 1 + strspn(equals + 1, BLANKS), &line);
    for (*end = '\0'; text < end; text++)
        *text = (char)(*text >= 'a' ? *text - 'a' + 'A' : *text);
    if (!fault)
        config->lines[config->count++] = line;
    return fault;
}

/* As a web page has in place of a space: the no-break space, and its narrow form. */
static void replace_odd_spaces(char *line)
{
    static const char *const spaces[] = {"\xc2\xa0", "\xe2\x80\xaf"};
    char quote = '\0';

    for (char *at = line; *at; at++) {
        if (*at == quote || (!quote && (*at == '"' || *at == '\'')))
            quote = (char)(quote ? '\0' : *at);
        for (size_t i = 0; !quote && i < FT_COUNT(spaces); i++)
            if (strncmp(at, spaces[i], strlen(spaces[i])) == 0) {
                *at = ' ';
                memmove(at + 1, at + strlen(spaces[i]), strlen(at + strlen(spaces[i])) + 1);
            }
    }
}

static void take_lines(struct ft_config *config)
{
    char *line = config->text + (strncmp(config->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);

    for (int number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end ? 1 + (end[0] == '\r' && end[1] == '\n') : 0);
        const char *fault;

        *end = '\0';
        replace_odd_spaces(line);
        fault = take_line(config, line, number);
        if (fault)
            ft_config_fault(config, number, fault);
        line = next;
    }
}

static int read_file(struct ft_config *config, struct ft_error *error)
{
    int fd = ft_sys_open(config->path, O_RDONLY | O_NONBLOCK, 0);
    ssize_t length = fd < 0 ? -1 : ft_io_read(fd, config->text, FT_CONFIG_SIZE + 1, 0);

    ft_io_close(&fd);
    if (length < 0)
        return ft_error_set(error, errno, "cannot read it");
    config->text[length] = '\0';
    if (length > FT_CONFIG_SIZE)
        return ft_error_set(error, 0, "it is larger than 64 KiB");
    return strlen(config->text) == (size_t)length
               ? 0
               : ft_error_set(error, 0, "it is not plain text; save it as UTF-8");
}

void ft_config_load(struct ft_config *config, const char *installed)
{
    const char *named = getenv("FTSHIM_CONFIG");
    struct ft_error error;

    config->count = 0;
    config->faults[0] = '\0';
    if (!named || !ft_list_next(&named, "", config->path))
        snprintf(config->path, sizeof config->path, "%s", installed ? installed : "");
    if (*config->path && read_file(config, &error) < 0)
        ft_config_fault(config, 0, error.text);
    else if (*config->path)
        take_lines(config);
}

#include "tools/run/json.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "store/io.h"
#include "store/log.h"

#define TIME_FORM "%Y-%m-%dT%H:%M:%SZ"
#define LARGEST_FILE (1024 * FT_MEBIBYTE)

json_t *ft_json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    char *escaped = value ? NULL : malloc(4 * strlen(text) + 8);

    if (escaped)
        value = json_string(ft_text_escape(escaped, 4 * strlen(text) + 8, text));
    free(escaped);
    return value;
}

json_t *ft_json_format(const char *format, ...)
{
    char text[8192];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return ft_json_text(text);
}

json_t *ft_json_time(int64_t wall_time)
{
    time_t seconds = wall_time / FT_SECOND;
    char text[FT_TIME_TEXT];
    struct tm date;

    if (!wall_time || !gmtime_r(&seconds, &date) || !strftime(text, sizeof text, TIME_FORM, &date))
        return json_null();
    return json_string(text);
}

int64_t ft_json_get_time(const json_t *object, const char *key)
{
    struct tm date = {0};

    if (!strptime(ft_json_get(object, key), TIME_FORM, &date) || date.tm_year < 70 ||
        date.tm_year > 350)
        return 0;
    return timegm(&date) * FT_SECOND;
}

const char *ft_json_get(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

bool ft_json_is(const json_t *object, const char *key, const char *value)
{
    return strcmp(ft_json_get(object, key), value) == 0;
}

int64_t ft_json_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool ft_json_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

json_t *ft_json_list(json_t *object, const char *key)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

void ft_json_add_once(json_t *list, json_t *value)
{
    FT_EACH_JSON (item, list)
        if (json_equal(item, value)) {
            json_decref(value);
            return;
        }
    json_array_append_new(list, value);
}

static json_t *parse(int fd, const char *path, size_t size, struct ft_error *error)
{
    char *text = malloc(size + 1);
    ssize_t count = text ? ft_io_read(fd, text, size, 0) : -1;
    json_error_t problem = {.text = "it is not an object"};
    json_t *value = count < 0 ? NULL : json_loadb(text, count, 0, &problem);

    if (count < 0)
        ft_error_set(error, errno, "cannot read %s", path);
    else if (!json_is_object(value))
        ft_error_set(error, 0, "%s is %s%s", path, count ? "corrupt: " : "empty",
                     !count  ? ""
                     : value ? "it is not an object"
                             : problem.text);
    free(text);
    if (json_is_object(value))
        return value;
    json_decref(value);
    return NULL;
}

json_t *ft_json_load(const char *path, struct ft_error *error)
{
    int fd = ft_sys_open(path, O_RDONLY | O_NONBLOCK, 0);
    json_t *value = NULL;
    struct stat status;

    if (fd < 0 || ft_sys_fstat(fd, &status) < 0)
        ft_error_set(error, errno, "cannot open %s", path);
    else if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size > LARGEST_FILE)
        ft_error_set(error, 0, "%s is not a regular file of at most 1 GiB", path);
    else
        value = parse(fd, path, status.st_size, error);
    ft_io_close(&fd);
    return value;
}

char *ft_json_print(const json_t *value)
{
    char *bare = json_dumps(value, JSON_INDENT(1));
    char *text = NULL;

    if (bare && asprintf(&text, "%s\n", bare) < 0)
        text = NULL;
    free(bare);
    return text;
}

int ft_json_save(const char *path, const json_t *value, struct ft_error *error)
{
    char *text = ft_json_print(value);
    int fd = text ? ft_io_replace(path, text, strlen(text), 0666, false, error)
                  : ft_error_set(error, ENOMEM, "cannot write %s", path);

    free(text);
    return fd < 0                 ? -1
           : ft_sys_close(fd) < 0 ? ft_error_set(error, errno, "cannot write %s", path)
                                  : 0;
}

#include "tools/report/json.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/sys.h"
#include "tools/report/escape.h"
#include "tools/support/values.h"

#define LONG_TEXT 32768
#define TIME_FORM "%Y-%m-%dT%H:%M:%SZ"
#define LARGEST_FILE (1024 * FT_MEBIBYTE)

FT_LIST(list, char);

static json_t *write_object(const struct ft_schema *schema, const char *value);
static void read_object(const struct ft_schema *schema, char *value, json_t *object);

const char *ft_json_time(int64_t wall_time)
{
    time_t seconds = wall_time / FT_SECOND;
    char text[32];
    struct tm date;

    return wall_time && gmtime_r(&seconds, &date) && strftime(text, sizeof text, TIME_FORM, &date)
               ? ft_text(text)
               : "";
}

/* Lists hold texts, numbers or structs. */
static size_t item_size(const struct ft_member *member)
{
    return member->type == FT_JSON_OBJECT ? ((const struct ft_schema *)member->detail)->size
                                          : sizeof(int64_t);
}

static json_t *write_text(const char *text)
{
    json_t *valid = text && *text ? json_string(text) : NULL;

    return valid || !text || !*text ? valid : json_string(ft_text_as_utf8(text));
}

/* Returns NULL for an empty one. */
static json_t *write_item(const struct ft_member *member, const void *field)
{
    const int64_t *number = field;

    switch (member->type) {
    case FT_JSON_TEXT:
        return write_text(*(const char *const *)field);
    case FT_JSON_PATH:
        return write_text(ft_escape_path(*(const char *const *)field));
    case FT_JSON_COUNT:
        return *number ? json_integer(*number) : NULL;
    case FT_JSON_NUMBER:
        return *number != FT_NONE ? json_integer(*number) : NULL;
    case FT_JSON_TIME:
        return write_text(ft_json_time(*number));
    case FT_JSON_FLAG:
        return *(const bool *)field ? json_true() : NULL;
    case FT_JSON_ANSWER:
        return *number != FT_NONE ? json_boolean(*number) : NULL;
    case FT_JSON_WORD:
        return write_text(((const char *const *)member->detail)[*(const int *)field]);
    case FT_JSON_OBJECT:
        field = member->form & FT_JSON_LIST ? field : *(const void *const *)field;
        return field ? write_object(member->detail, field) : NULL;
    }
    return NULL;
}

static json_t *write_list(const struct ft_member *member, struct list list)
{
    json_t *array = list.count || (member->form & FT_JSON_ALWAYS) ? json_array() : NULL;

    for (size_t i = 0; i < list.count; i++) {
        json_t *item = write_item(member, list.items + i * item_size(member));

        json_array_append_new(array, item ? item : json_string(""));
    }
    return array;
}

/* A list that the struct owns can be long, and so can only its items. */
static bool is_long(const struct ft_member *member)
{
    return member->type == FT_JSON_OBJECT && (member->form & FT_JSON_KEPT_LIST) == FT_JSON_LIST;
}

/* With LEAVES_LONG, such lists are empty, and only hold their place. */
static json_t *write_members(const struct ft_schema *schema, const char *value, bool leaves_long)
{
    const char *rest = schema->rest ? *(const char *const *)(value + schema->rest) : NULL;
    json_t *unknown = rest ? json_loads(rest, 0, NULL) : NULL;
    json_t *object = json_object();

    for (const struct ft_member *member = schema->members; member->key; member++) {
        const void *field = value + member->offset;
        json_t *written;

        if (!(member->form & FT_JSON_LIST))
            written = write_item(member, field);
        else if (leaves_long && is_long(member) && ((const struct list *)field)->count)
            written = json_array();
        else
            written = write_list(member, *(const struct list *)field);
        if (!written && (member->form & FT_JSON_ALWAYS) && !json_object_get(unknown, member->key))
            written = member->type == FT_JSON_FLAG ? json_false() : json_null();
        if (written)
            json_object_set_new_nocheck(object, member->key, written);
    }
    json_object_update_missing(object, unknown);
    json_decref(unknown);
    return object;
}

static json_t *write_object(const struct ft_schema *schema, const char *value)
{
    return write_members(schema, value, false);
}

/* Returns whether ITEM, which may be NULL, is what the member should be. */
static bool read_item(const struct ft_member *member, void *field, json_t *item)
{
    const char *text = json_is_string(item) ? json_string_value(item) : "";
    const char *const *words = member->detail;
    int64_t *number = field;
    struct tm date = {0};
    char *inner;

    switch (member->type) {
    case FT_JSON_TEXT:
        *(const char **)field = ft_text(text);
        return json_is_string(item);
    case FT_JSON_PATH:
        *(const char **)field = ft_unescape_path(text);
        return json_is_string(item);
    case FT_JSON_COUNT:
    case FT_JSON_NUMBER:
        *number = json_is_integer(item) || member->type == FT_JSON_COUNT ? json_integer_value(item)
                                                                         : FT_NONE;
        return json_is_integer(item);
    case FT_JSON_TIME:
        *number = strptime(text, TIME_FORM, &date) && date.tm_year >= 70 && date.tm_year <= 350
                      ? timegm(&date) * FT_SECOND
                      : 0;
        return *number;
    case FT_JSON_FLAG:
        *(bool *)field = json_is_true(item);
        return json_is_boolean(item);
    case FT_JSON_ANSWER:
        *number = json_is_boolean(item) ? json_is_true(item) : FT_NONE;
        return json_is_boolean(item);
    case FT_JSON_WORD:
        for (int i = 1; words[i]; i++)
            *(int *)field = strcmp(words[i], text) == 0 ? i : *(int *)field;
        return *(int *)field;
    case FT_JSON_OBJECT:
        if (member->form & FT_JSON_LIST) {
            read_object(member->detail, field, item);
        } else if (json_is_object(item)) {
            inner = ft_list_grow(NULL, 0, item_size(member));
            read_object(member->detail, inner, item);
            *(void **)field = ft_list_keep(inner, item_size(member));
        }
        return json_is_object(item);
    }
    return false;
}

static bool read_list(const struct ft_member *member, struct list *list, json_t *array)
{
    size_t size = item_size(member);

    for (; list->count < json_array_size(array); list->count++) {
        list->items = ft_list_grow(list->items, list->count, size);
        read_item(member, list->items + list->count * size, json_array_get(array, list->count));
    }
    if ((member->form & FT_JSON_KEPT_LIST) == FT_JSON_KEPT_LIST)
        list->items = ft_list_keep(list->items, list->count * size);
    return json_is_array(array);
}

static void read_object(const struct ft_schema *schema, char *value, json_t *object)
{
    char *rest;

    memset(value, 0, schema->size);
    for (const struct ft_member *member = schema->members; member->key; member++) {
        json_t *item = json_object_get(object, member->key);
        void *field = value + member->offset;

        if ((member->form & FT_JSON_LIST ? read_list(member, field, item)
                                         : read_item(member, field, item)) ||
            json_is_null(item))
            json_object_del(object, member->key);
    }
    if (schema->rest && json_object_size(object) && (rest = json_dumps(object, JSON_COMPACT))) {
        *(const char **)(value + schema->rest) = ft_text(rest);
        free(rest);
    }
}

void ft_json_blank(const struct ft_schema *schema, void *value)
{
    read_object(schema, value, NULL);
}

void ft_json_free(const struct ft_schema *schema, void *value)
{
    for (const struct ft_member *member = schema->members; member->key; member++)
        if ((member->form & FT_JSON_KEPT_LIST) == FT_JSON_LIST)
            FT_CLEAR(*(struct list *)((char *)value + member->offset));
}

static const struct ft_member *long_list(const struct ft_schema *schema, const char *key)
{
    for (const struct ft_member *member = schema->members; key && member->key; member++)
        if (is_long(member) && strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

/* Jansson's tree takes ten times the struct, so a long list is taken an item at a time. */
struct scan {
    const char *at, *end;
};

static bool skip(struct scan *scan, char mark)
{
    while (scan->at < scan->end && *scan->at && strchr(" \t\r\n", *scan->at))
        scan->at++;
    return scan->at < scan->end && *scan->at == mark && ++scan->at;
}

static json_t *next_value(struct scan *scan)
{
    json_error_t place;
    json_t *value = json_loadb(scan->at, scan->end - scan->at,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &place);

    scan->at += value ? place.position : 0;
    return value;
}

static bool scan_list(struct scan *scan, const struct ft_member *member, struct list *list)
{
    for (json_t *item; (!list->count || skip(scan, ',')) && (item = next_value(scan));
         json_decref(item)) {
        list->items = ft_list_grow(list->items, list->count, item_size(member));
        read_item(member, list->items + list->count++ * item_size(member), item);
    }
    return skip(scan, ']');
}

/* Returns false, with nothing to free, if the text is not plainly an object. */
static bool parse_in_parts(const struct ft_schema *schema, char *value, struct scan scan)
{
    char *lists = memset(ft_list_grow(NULL, 0, schema->size), 0, schema->size);
    json_t *others = json_object();
    bool well = skip(&scan, '{');

    do {
        json_t *key = well ? next_value(&scan) : NULL;
        const struct ft_member *member = long_list(schema, json_string_value(key));

        well = json_is_string(key) && skip(&scan, ':');
        if (well && member && skip(&scan, '['))
            well = scan_list(&scan, member, (struct list *)(lists + member->offset));
        else if (well)
            well = json_object_set_new(others, json_string_value(key), next_value(&scan)) == 0;
        json_decref(key);
    } while (well && skip(&scan, ','));
    well = well && skip(&scan, '}') && !skip(&scan, '\0') && scan.at == scan.end;
    if (well)
        read_object(schema, value, others);
    for (const struct ft_member *member = schema->members; well && member->key; member++)
        if (is_long(member))
            memcpy(value + member->offset, lists + member->offset, sizeof(struct list));
    if (!well)
        ft_json_free(schema, lists);
    json_decref(others);
    free(lists);
    return well;
}

static bool parse(const struct ft_schema *schema, void *value, const char *text, size_t length,
                  json_error_t *problem)
{
    json_t *document = json_loadb(text, length, 0, problem);
    bool is_object = json_is_object(document);

    if (document && !is_object)
        snprintf(problem->text, sizeof problem->text, "it is not an object");
    read_object(schema, value, document);
    json_decref(document);
    return is_object;
}

bool ft_json_parse(const struct ft_schema *schema, void *value, const char *text, size_t length)
{
    return parse(schema, value, text, length, &(json_error_t){0});
}

int ft_json_load(const struct ft_schema *schema, void *value, const char *path,
                 struct ft_error *error)
{
    int fd = ft_sys_open(path, O_RDONLY | O_NONBLOCK, 0);
    json_error_t problem;
    struct stat status;
    char *text = NULL;
    ssize_t count;
    int result = 0;

    if (fd < 0 || ft_sys_fstat(fd, &status) < 0)
        result = ft_error_set(error, errno, "cannot open %s", path);
    else if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size > LARGEST_FILE)
        result = ft_error_set(error, 0, "%s is not a regular file of at most 1 GiB", path);
    else if (!(text = malloc(status.st_size + 1)) ||
             (count = ft_io_read(fd, text, status.st_size, 0)) < 0)
        result = ft_error_set(error, errno, "cannot read %s", path);
    else if (!(count > LONG_TEXT &&
               parse_in_parts(schema, value, (struct scan){text, text + count})) &&
             !parse(schema, value, text, count, &problem))
        result = ft_error_set(error, 0, "%s is %s%s", path, count ? "corrupt: " : "empty",
                              count ? problem.text : "");
    if (result < 0)
        ft_json_blank(schema, value);
    free(text);
    ft_io_close(&fd);
    return result;
}

static char *print(json_t *document, size_t flags)
{
    char *text = json_dumps(document, flags);
    size_t length = text ? strlen(text) : 0;

    json_decref(document);
    text = ft_list_grow(text, 0, length + 2);
    memcpy(text + length, "\n", 2);
    return text;
}

/* It frees VALUE. In JSON, a newline is never part of a text. */
static void print_indented(FILE *stream, json_t *value, const char *before, const char *indent)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_INDENT(1));
    char *rest = text;

    fputs(before, stream);
    for (const char *line; (line = strsep(&rest, "\n"));)
        fprintf(stream, "%s%s", line, rest ? indent : "");
    json_decref(value);
    free(text);
}

static void print_in_parts(FILE *stream, const struct ft_schema *schema, const char *value)
{
    json_t *object = write_members(schema, value, true);
    const char *before = "{\n ";
    const char *key;
    json_t *part;

    json_object_foreach(object, key, part)
    {
        const struct ft_member *member = long_list(schema, key);
        struct list list =
            member ? *(const struct list *)(value + member->offset) : (struct list){0};

        print_indented(stream, json_string(key), before, "");
        if (!list.count)
            print_indented(stream, json_incref(part), ": ", "\n ");
        for (size_t i = 0; i < list.count; i++)
            print_indented(stream, write_item(member, list.items + i * item_size(member)),
                           i ? ",\n  " : ": [\n  ", "\n  ");
        fputs(list.count ? "\n ]" : "", stream);
        before = ",\n ";
    }
    fputs(json_object_size(object) ? "\n}\n" : "{}\n", stream);
    json_decref(object);
}

char *ft_json_print(const struct ft_schema *schema, const void *value, bool one_line)
{
    char *text = NULL;
    size_t size;
    FILE *stream = one_line ? NULL : open_memstream(&text, &size);

    if (!stream)
        return print(write_object(schema, value), JSON_COMPACT);
    print_in_parts(stream, schema, value);
    return fclose(stream) == 0 ? text : print(write_object(schema, value), JSON_COMPACT);
}

char *ft_json_print_list(const struct ft_schema *schema, const void *items, size_t count)
{
    struct ft_member member = {
        .type = FT_JSON_OBJECT, .form = FT_JSON_LIST | FT_JSON_ALWAYS, .detail = schema};

    return print(write_list(&member, (struct list){(char *)items, count}), JSON_INDENT(1));
}

int ft_json_save(const struct ft_schema *schema, const void *value, const char *path,
                 struct ft_error *error)
{
    char *text = ft_json_print(schema, value, false);
    int result = ft_io_save(path, text, error);

    free(text);
    return result;
}

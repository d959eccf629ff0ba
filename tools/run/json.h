/* Shorthand over Jansson. The getters take a missing or mistyped member as empty, so that a report
 * from another release, or a damaged one, cannot crash its reader. */
#pragma once

#include <jansson.h>

#include "store/base.h"
#include "store/error.h"

#define FT_TIME_TEXT 24

/* Any bytes as a JSON string: those that are not UTF-8 become \xNN. NULL becomes null. */
json_t *ft_json_text(const char *text);
json_t *ft_json_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As "2026-12-25T17:00:00Z", and back. A time that is missing or malformed is 0. */
json_t *ft_json_time(int64_t wall_time);
int64_t ft_json_get_time(const json_t *object, const char *key);

const char *ft_json_get(const json_t *object, const char *key); /* never NULL */
bool ft_json_is(const json_t *object, const char *key, const char *value);
int64_t ft_json_number(const json_t *object, const char *key);
bool ft_json_flag(const json_t *object, const char *key);

/* The array under KEY, made if need be. */
json_t *ft_json_list(json_t *object, const char *key);

/* Appends VALUE, which it takes, unless LIST has its equal. */
void ft_json_add_once(json_t *list, json_t *value);

/* The object in the file PATH, or NULL. */
json_t *ft_json_load(const char *path, struct ft_error *error);
int ft_json_save(const char *path, const json_t *value, struct ft_error *error);

/* VALUE as a file has it. The caller frees the text. */
char *ft_json_print(const json_t *value);

#define FT_EACH_JSON(item, array)                                                                  \
    for (json_t *item##_all = (array), *item = NULL; item##_all; item##_all = NULL)                \
        for (size_t item##_at = 0; ((item) = json_array_get(item##_all, item##_at)); item##_at++)

/* The only code that knows JSON. A schema lists a struct's members, under their own names.
 *
 * A member that is missing reads as empty, so a damaged file cannot crash its reader. Those that
 * the schema does not know, or cannot read, wait in the struct's `rest` and are written back. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum ft_json_type {
    FT_JSON_TEXT,   /* a kept text; NULL is written as empty */
    FT_JSON_PATH,   /* one that reads back exactly, even where it is not UTF-8 */
    FT_JSON_COUNT,  /* an int64_t, which is 0 when empty */
    FT_JSON_NUMBER, /* one that is FT_NONE when empty */
    FT_JSON_TIME,   /* a count of nanoseconds, written as "2026-12-25T17:00:00Z" */
    FT_JSON_FLAG,   /* a bool */
    FT_JSON_ANSWER, /* an int64_t that is true, false or FT_NONE */
    FT_JSON_WORD,   /* an enum whose 0 is empty; `detail` has its words, and then NULL */
    FT_JSON_OBJECT, /* a pointer to a kept struct, or in a list the struct; `detail` is its schema
                     */
};

enum ft_json_form {
    FT_JSON_OPTIONAL = 0, /* left out when empty */
    FT_JSON_ALWAYS = 1,   /* null, or [], when empty */
    FT_JSON_LIST = 2,
    FT_JSON_KEPT_LIST = 2 | 4,
};

struct ft_member {
    const char *key;
    size_t offset;
    enum ft_json_type type;
    unsigned form;
    const void *detail;
};

struct ft_schema {
    size_t size;
    size_t rest;                     /* its offset, or 0 in a struct that is never rewritten */
    const struct ft_member *members; /* the last has no key */
};

/* These take the struct from the macro FT_SUBJECT. */
/* clang-format off */
#define FT_MEMBER_AS(key, name, type, ...) {key, offsetof(FT_SUBJECT, name), FT_JSON_##type, .form = __VA_ARGS__}
#define FT_MEMBER(name, ...) FT_MEMBER_AS(#name, name, __VA_ARGS__)
#define FT_SCHEMA(rest, ...) {sizeof(FT_SUBJECT), rest, (const struct ft_member[]){__VA_ARGS__, {0}}}
/* clang-format on */

/* Makes every member of VALUE empty, or frees the lists that it owns. */
void ft_json_blank(const struct ft_schema *schema, void *value);
void ft_json_free(const struct ft_schema *schema, void *value);

/* These fill VALUE, with empty members if they fail. */
bool ft_json_parse(const struct ft_schema *schema, void *value, const char *text, size_t length);
int ft_json_load(const struct ft_schema *schema, void *value, const char *path,
                 struct ft_error *error);

/* The caller frees these, which end in a newline. With ONE_LINE, that is their only one. */
char *ft_json_print(const struct ft_schema *schema, const void *value, bool one_line);
char *ft_json_print_list(const struct ft_schema *schema, const void *items, size_t count);

int ft_json_save(const struct ft_schema *schema, const void *value, const char *path,
                 struct ft_error *error);

/* A time as it is written. It is empty for 0. */
const char *ft_json_time(int64_t wall_time);

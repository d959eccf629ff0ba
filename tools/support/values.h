/* Texts, lists and maps for the tools. They end the process if memory runs out.
 *
 * What is "kept" is stored once however often it is asked for, and lasts as long as the process. So
 * a struct of kept things is a plain value, and equal kept texts have one address. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FT_NONE INT64_MIN /* a number that is not known */

const void *ft_keep(const void *bytes, size_t size);
const char *ft_text(const char *text); /* NULL becomes empty */
const char *ft_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As JSON can hold it: bytes that are not UTF-8 become \xNN. */
const char *ft_text_as_utf8(const char *text);

/* TEXT as one word for a shell. */
const char *ft_text_for_shell(const char *text);

/* A zeroed list is empty. It owns its items until FT_KEEP_LIST, after which it must not change. */
#define FT_LIST(name, type)                                                                        \
    struct name {                                                                                  \
        type *items;                                                                               \
        size_t count;                                                                              \
    }
#define FT_EACH(item, list)                                                                        \
    for (__typeof__(*(list).items) *item = (list).items;                                           \
         item && item < (list).items + (list).count; item++)
#define FT_APPEND(list, ...)                                                                       \
    ((list).items = ft_list_grow((list).items, (list).count, sizeof *(list).items),                \
     (list).items[(list).count++] = (__VA_ARGS__))
#define FT_EXTEND(list, more)                                                                      \
    FT_EACH (added, more)                                                                          \
    FT_APPEND(list, *added)
#define FT_CLEAR(list) (free((list).items), (list).items = NULL, (list).count = 0)
#define FT_SORT(list, compare)                                                                     \
    ((list).count ? qsort((list).items, (list).count, sizeof *(list).items, compare) : (void)0)

#define FT_KEEP_LIST(list)                                                                         \
    ((list).items = ft_list_keep((list).items, (list).count * sizeof *(list).items))

void *ft_list_grow(void *items, size_t count, size_t size);
void *ft_list_keep(void *items, size_t size);

FT_LIST(ft_texts, const char *);

/* Adds TEXT unless it is there: to a list that owns its items, or to a copy of a kept one. */
void ft_texts_add(struct ft_texts *texts, const char *text);
struct ft_texts ft_texts_with(struct ft_texts kept, const char *text);

/* From numbers, such as the addresses of kept texts, to numbers. Zeroed, it is empty. */
struct ft_map {
    void *root;
};

uint64_t ft_map_get(const struct ft_map *map, uint64_t key); /* 0 if it has none */
void ft_map_set(struct ft_map *map, uint64_t key, uint64_t value);
void ft_map_clear(struct ft_map *map);

/* Either may be NULL. */
static inline bool ft_same(const char *text, const char *other)
{
    return text && other ? strcmp(text, other) == 0 : !text && !other;
}

/* For a key of a text that is not to be kept. */
uint64_t ft_hash_text(const char *text, uint64_t seed);

/* For a key of two numbers. */
uint64_t ft_hash_pair(uint64_t a, uint64_t b);

static inline uint64_t ft_key(const char *text)
{
    return (uintptr_t)ft_text(text);
}

#include "tools/support/values.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <string.h>

#include "common/base.h"
#include "common/hash.h"
#include "common/log.h"

struct kept {
    uint64_t hash;
    size_t size;
    const void *bytes;
};

struct pair {
    uint64_t key, value;
};

static void *must(void *memory)
{
    if (memory)
        return memory;
    ft_log_always("%s is out of memory", program_invocation_name);
    _exit(1);
}

static int compare_kept(const void *left, const void *right)
{
    const struct kept *a = left;
    const struct kept *b = right;

    if (a->hash != b->hash || a->size != b->size)
        return (a->hash != b->hash ? a->hash < b->hash : a->size < b->size) ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->size);
}

const void *ft_keep(const void *bytes, size_t size)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *trees[1024];
    struct kept wanted = {XXH3_64bits(bytes, size), size, bytes};
    struct kept **found;

    pthread_mutex_lock(&lock);
    found = must(tsearch(&wanted, &trees[wanted.hash % FT_COUNT(trees)], compare_kept));
    if (*found == &wanted) {
        *found = must(malloc(sizeof wanted + size));
        **found = (struct kept){wanted.hash, size, memcpy(*found + 1, bytes, size)};
    }
    bytes = (*found)->bytes;
    pthread_mutex_unlock(&lock);
    return bytes;
}

const char *ft_text(const char *text)
{
    return text ? ft_keep(text, strlen(text) + 1) : ft_text("");
}

static const char *keep_and_free(char *text)
{
    const char *kept = ft_text(text);

    free(text);
    return kept;
}

const char *ft_format(const char *format, ...)
{
    va_list arguments;
    char *text;
    int length;

    va_start(arguments, format);
    length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return keep_and_free(must(length < 0 ? NULL : text));
}

const char *ft_text_as_utf8(const char *text)
{
    size_t size = 4 * strlen(text) + 8;
    const char *end = text;

    for (size_t length; (length = ft_text_character(end));)
        end += length;
    return *end ? keep_and_free(ft_text_escape(must(malloc(size)), size, text)) : ft_text(text);
}

uint64_t ft_hash_pair(uint64_t a, uint64_t b)
{
    return XXH3_64bits_withSeed(&a, sizeof a, b);
}

uint64_t ft_hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

void *ft_list_grow(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : must(realloc(items, (2 * count + 1) * size));
}

void *ft_list_keep(void *items, size_t size)
{
    void *kept = size ? (void *)ft_keep(items, size) : NULL;

    free(items);
    return kept;
}

void ft_texts_add(struct ft_texts *texts, const char *text)
{
    text = ft_text(text);
    FT_EACH (item, *texts)
        if (*item == text)
            return;
    FT_APPEND(*texts, text);
}

struct ft_texts ft_texts_with(struct ft_texts kept, const char *text)
{
    struct ft_texts texts = {0};

    FT_EXTEND(texts, kept);
    ft_texts_add(&texts, text);
    FT_KEEP_LIST(texts);
    return texts;
}

static int compare_pairs(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

uint64_t ft_map_get(const struct ft_map *map, uint64_t key)
{
    struct pair **found = tfind(&key, &map->root, compare_pairs);

    return found ? (*found)->value : 0;
}

void ft_map_set(struct ft_map *map, uint64_t key, uint64_t value)
{
    struct pair **found = must(tsearch(&key, &map->root, compare_pairs));

    if ((void *)*found == &key)
        *found = must(malloc(sizeof **found));
    **found = (struct pair){key, value};
}

void ft_map_clear(struct ft_map *map)
{
    tdestroy(map->root, free);
    map->root = NULL;
}

/* What a terminal would act on is written in the form $'\xNN'. */
const char *ft_text_for_shell(const char *text)
{
    const char *quoted = "'";

    if (*text &&
        !text[strspn(text,
                     "+,-./:=@_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")])
        return text;
    for (size_t length; *text; text += length) {
        char shown[32];
        char one[8];

        length = ft_max(ft_text_character(text), 1);
        snprintf(one, sizeof one, "%.*s", (int)length, text);
        ft_text_escape(shown, sizeof shown, one);
        if (*one == '\'')
            quoted = ft_format("%s'\\%s'", quoted, shown);
        else if (strcmp(shown, one) != 0)
            quoted = ft_format("%s'$'%s''", quoted, shown);
        else
            quoted = ft_format("%s%s", quoted, shown);
    }
    return ft_format("%s'", quoted);
}

/* How every stored header begins, so that all are refused for the same reasons and in the same
 * words. A header is at most one page and is written with one call, which a kill cannot tear. */
#pragma once

#include <stdint.h>

#include "common/error.h"

#define FT_STORE_FORMAT 3

struct ft_stored {
    char magic[8];
    uint32_t format;
    uint32_t size;     /* of the whole header */
    uint64_t checksum; /* XXH3-64 of the header's bytes after this field */
};

/* XXH3-64, for the old bytes in an entry. A program may put a faster one here as it starts. */
extern uint64_t (*ft_stored_hash)(const void *bytes, size_t length);

/* Fills in the start of a header of SIZE bytes. */
void ft_stored_seal(struct ft_stored *header, const char *magic, size_t size);

/* Reads and checks a header of SMALLEST to LARGEST bytes. PATH is for messages. */
int ft_stored_read(int fd, const char *path, const char *magic, struct ft_stored *header,
                   size_t smallest, size_t largest, struct ft_error *error);

#include "store/stored.h"

#include <errno.h>
#include <string.h>

#include "common/base.h"
#include "common/hash.h"
#include "common/io.h"

static uint64_t hash(const void *bytes, size_t length)
{
    return XXH3_64bits(bytes, length);
}

uint64_t (*ft_stored_hash)(const void *bytes, size_t length) = hash;

static uint64_t checksum(const struct ft_stored *header)
{
    return hash(header + 1, header->size - sizeof *header);
}

void ft_stored_seal(struct ft_stored *header, const char *magic, size_t size)
{
    memcpy(header->magic, magic, sizeof header->magic);
    header->format = FT_STORE_FORMAT;
    header->size = (uint32_t)size;
    header->checksum = checksum(header);
}

static const char *flaw(const struct ft_stored *header, size_t count, const char *magic,
                        size_t smallest, size_t largest)
{
    if (count == 0)
        return "is empty";
    if (count < sizeof *header)
        return "is truncated";
    if (memcmp(header->magic, magic, sizeof header->magic) != 0 || header->format == 0)
        return "is corrupt: it does not begin as it should";
    if (header->format > FT_STORE_FORMAT)
        return "has a newer format than this ftshim reads";
    if (header->size < smallest || header->size > largest)
        return "is corrupt: its header has the wrong size";
    if (count < header->size)
        return "is truncated";
    return header->checksum == checksum(header) ? NULL : "is corrupt: its checksum is wrong";
}

int ft_stored_read(int fd, const char *path, const char *magic, struct ft_stored *header,
                   size_t smallest, size_t largest, struct ft_error *error)
{
    const char *problem = NULL;

    /* A read can overlap the owner's rewrite of the header, and then comes right at once. */
    for (int attempt = 0; attempt < 20; attempt++) {
        ssize_t count;

        memset(header, 0, largest);
        count = ft_io_read(fd, header, largest, 0);
        if (count < 0)
            return ft_error_set(error, errno, "cannot read %s", path);
        problem = flaw(header, count, magic, smallest, largest);
        if (!problem)
            return 0;
        ft_sleep(attempt * FT_MILLISECOND / 20);
    }
    return ft_error_set(error, 0, "%s %s", path, problem);
}

#include "store/formats/free_space.h"

#include <string.h>

#include "common/base.h"

/* The layouts are those of the HDF5 file format: object headers of versions 1 and 2, and the
 * messages for a continuation and for file space. */
enum { CONTINUATION = 0x10, FILE_SPACE = 0x17, CHECKSUM = 4, SIGNATURE = 4, MOST_CHUNKS = 16 };
enum { TRACKS_ORDER = 4, HAS_LIMITS = 0x10, HAS_TIMES = 0x20 };

struct chunk {
    uint64_t address, length;
    size_t first_message;
};

struct header {
    const struct ft_superblock *superblock;
    bool is_modern; /* of version 2, whose chunks have a signature and a checksum */
    size_t message_prefix;
    struct chunk chunks[MOST_CHUNKS];
    int chunk_count;
};

static struct chunk first_chunk(struct header *header, const uint8_t *start, uint64_t address)
{
    uint8_t flags = start[5];
    size_t width = (size_t)1 << (flags & 3);
    size_t at = 6 + (flags & HAS_TIMES ? 16 : 0) + (flags & HAS_LIMITS ? 4 : 0);

    header->is_modern = memcmp(start, "OHDR", SIGNATURE) == 0;
    header->message_prefix = 8;
    if (!header->is_modern)
        return (struct chunk){address, 16 + ft_little_endian(start + 8, 4), 16};
    header->message_prefix = flags & TRACKS_ORDER ? 6 : 4;
    return (struct chunk){address, at + width + ft_little_endian(start + at, width) + CHECKSUM,
                          at + width};
}

/* An address of all ones is none. Returns whether the MESSAGE had any. */
static bool forget_addresses(uint8_t *message, size_t size, const struct ft_superblock *superblock)
{
    enum { OLD_STRATEGY_PERSISTS = 1 };
    size_t lengths = superblock->length_size;
    bool is_old = message[0] == 0;
    bool persists = is_old ? message[1] == OLD_STRATEGY_PERSISTS : message[0] == 1 && message[2];
    size_t start = is_old ? 2 + lengths : 3 + 2 * lengths + 2;
    size_t end = start + (is_old ? 6 : 13) * superblock->address_size;
    bool had_any = false;

    for (size_t at = start; persists && end <= size && at < end; at++) {
        had_any |= message[at] != 0xff;
        message[at] = 0xff;
    }
    return had_any;
}

static void add_chunk(struct header *header, const uint8_t *message, size_t size)
{
    size_t addresses = header->superblock->address_size;
    size_t lengths = header->superblock->length_size;

    if (header->chunk_count < MOST_CHUNKS && addresses + lengths <= size)
        header->chunks[header->chunk_count++] = (struct chunk){
            ft_little_endian(message, addresses), ft_little_endian(message + addresses, lengths),
            header->is_modern ? SIGNATURE : 0};
}

/* Returns whether it changed BYTES, which are CHUNK's. */
static bool go_through(struct header *header, struct chunk chunk, uint8_t *bytes)
{
    size_t end = chunk.length - (header->is_modern ? CHECKSUM : 0);
    size_t type_width = header->is_modern ? 1 : 2;
    bool changed = false;

    if (header->is_modern &&
        ft_superblock_checksum(bytes, end) != ft_little_endian(bytes + end, CHECKSUM))
        return false;
    for (size_t at = chunk.first_message, size; at + header->message_prefix < end;
         at += header->message_prefix + size) {
        uint64_t type = ft_little_endian(bytes + at, type_width);
        uint8_t *message = bytes + at + header->message_prefix;

        size = ft_little_endian(bytes + at + type_width, 2);
        if (message + size > bytes + end)
            break;
        if (type == CONTINUATION)
            add_chunk(header, message, size);
        if (type == FILE_SPACE && size > 2)
            changed |= forget_addresses(message, size, header->superblock);
    }
    for (size_t i = 0; changed && header->is_modern && i < CHECKSUM; i++)
        bytes[end + i] = (uint8_t)(ft_superblock_checksum(bytes, end) >> 8 * i);
    return changed;
}

int ft_free_space_forget(struct ft_bytes file, const struct ft_superblock *superblock,
                         struct ft_patch *patch)
{
    struct header header = {.superblock = superblock};
    uint64_t room = file.length - superblock->offset; /* addresses count from the superblock */
    uint8_t start[40];

    patch->length = 0;
    if (!superblock->extension || superblock->extension >= room ||
        room - superblock->extension < sizeof start)
        return 0;
    if (file.read(file.source, start, sizeof start, superblock->offset + superblock->extension) < 0)
        return -1;
    header.chunks[header.chunk_count++] = first_chunk(&header, start, superblock->extension);
    for (int i = 0; i < header.chunk_count && !patch->length; i++) {
        struct chunk chunk = header.chunks[i];

        if (chunk.length <= CHECKSUM || chunk.length > sizeof patch->bytes ||
            chunk.address >= room || chunk.length > room - chunk.address)
            continue;
        patch->offset = superblock->offset + chunk.address;
        if (file.read(file.source, patch->bytes, chunk.length, patch->offset) < 0)
            return -1;
        if (go_through(&header, chunk, patch->bytes))
            patch->length = chunk.length;
    }
    return 0;
}

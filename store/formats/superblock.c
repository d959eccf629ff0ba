#include "store/formats/superblock.h"

#include <string.h>

#include "common/base.h"

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

uint32_t ft_superblock_checksum(const uint8_t *bytes, size_t length)
{
    static const int mixing[] = {4, 6, 8, 16, 19, 4};
    static const int finishing[] = {14, 11, 25, 16, 4, 14, 24};
    uint32_t start = 0xdeadbeef + (uint32_t)length;
    uint32_t state[3] = {start, start, start};

    for (;; bytes += 12, length -= 12) {
        for (size_t i = 0; i < 3 && 4 * i < length; i++)
            state[i] += (uint32_t)ft_little_endian(bytes + 4 * i, ft_min(4, length - 4 * i));
        if (length <= 12)
            break;
        for (size_t i = 0; i < FT_COUNT(mixing); i++) {
            uint32_t *behind = &state[(i + 2) % 3];

            state[i % 3] = (state[i % 3] - *behind) ^ rotate(*behind, mixing[i]);
            *behind += state[(i + 1) % 3];
        }
    }
    for (size_t i = 0; i < FT_COUNT(finishing); i++) {
        uint32_t behind = state[(i + 1) % 3];

        state[(i + 2) % 3] = (state[(i + 2) % 3] ^ behind) - rotate(behind, finishing[i]);
    }
    return state[2];
}

static void parse(struct ft_superblock *superblock, size_t count, uint64_t file_length)
{
    uint8_t *bytes = superblock->cleared;
    int version = count > 8 ? bytes[8] : 0;
    bool modern = version >= 2;
    size_t width = bytes[modern ? 9 : 13];
    size_t base = modern ? 12 : 24 + 4 * (size_t)version;
    size_t length = base + 4 * width + (modern ? 4 : 0);
    uint8_t *flags = bytes + (modern ? 11 : 20);
    uint32_t checksum;

    superblock->version = version;
    superblock->complete = version <= 3 && width >= 2 && width <= 16 && count >= length;
    if (!superblock->complete)
        return;
    superblock->end = ft_little_endian(bytes + base + 2 * width, ft_min(width, 8));
    superblock->intact = !modern || ft_superblock_checksum(bytes, length - 4) ==
                                        ft_little_endian(bytes + length - 4, 4);
    if (modern && superblock->intact) {
        superblock->address_size = width;
        superblock->length_size = bytes[10];
        superblock->extension = ft_little_endian(bytes + base + width, width);
    }
    if (!superblock->intact || !(*flags & 5))
        return;
    superblock->left_open = version == 3;
    superblock->cleared_length = length;
    /* A SWMR writer lets the stored end fall behind, and only SWMR readers overlook that. */
    for (size_t i = 0; (*flags & 4) && file_length > superblock->end && i < ft_min(width, 8); i++)
        bytes[base + 2 * width + i] = (uint8_t)(file_length >> 8 * i);
    *flags = 0;
    checksum = ft_superblock_checksum(bytes, length - 4);
    for (size_t i = 0; modern && i < 4; i++)
        bytes[length - 4 + i] = (uint8_t)(checksum >> 8 * i);
}

int ft_superblock_find(struct ft_bytes file, struct ft_superblock *superblock)
{
    for (uint64_t offset = 0; offset + FT_HDF5_SIGNATURE_LENGTH <= file.length;
         offset = offset ? 2 * offset : 512) {
        ssize_t count;

        *superblock = (struct ft_superblock){.offset = offset};
        count = file.read(file.source, superblock->cleared,
                          ft_min(sizeof superblock->cleared, file.length - offset), offset);
        if (count < 0)
            return -1;
        if (memcmp(superblock->cleared, FT_HDF5_SIGNATURE, FT_HDF5_SIGNATURE_LENGTH) == 0) {
            parse(superblock, count, file.length);
            return 1;
        }
    }
    *superblock = (struct ft_superblock){0};
    return 0;
}

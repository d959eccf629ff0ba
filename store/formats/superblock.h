/* HDF5's superblock: finding it, and clearing the flags that mark a file as open for writing. */
#pragma once

#include "store/formats/format.h"
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define FT_HDF5_SIGNATURE "\211HDF\r\n\032\n"
#define FT_HDF5_SIGNATURE_LENGTH 8
#define FT_SUPERBLOCK_START 48 /* has the flags in every version, and any checksum */

struct ft_superblock {
    uint64_t offset; /* of the signature: the size of the user block */
    int version;
    bool complete;  /* of a known version, and all there */
    bool intact;    /* complete, and its checksum, if it has one, is right */
    bool left_open; /* has a flag that makes HDF5 refuse the file */
    uint64_t end;   /* the length that the file should have, at least */
    /* From version 2 on: the address of its extension, and the bytes in each address and length. */
    uint64_t extension;
    size_t address_size, length_size;
    /* The superblock's first bytes with no flag set. The length is 0 if none was. */
    uint8_t cleared[FT_LONGEST_MARK];
    size_t cleared_length;
};

/* Returns 1 if there is a superblock, 0 if not, and -1 if a read failed. */
int ft_superblock_find(struct ft_bytes file, struct ft_superblock *superblock);

/* Jenkins's lookup3 with a seed of 0, as the HDF5 file format prescribes. */
uint32_t ft_superblock_checksum(const uint8_t *bytes, size_t length);

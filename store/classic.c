#include "store/classic.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"

enum { DIMENSIONS = 10, VARIABLES = 11, ATTRIBUTES = 12, MOST_DIMENSIONS = 1 << 24 };

struct reader {
    int fd, version;
    uint64_t at;
    bool broken;
};

int ft_classic_version(int fd)
{
    char magic[4] = "";

    ft_io_read(fd, magic, sizeof magic, 0);
    return memcmp(magic, "CDF", 3) == 0 && (magic[3] == 1 || magic[3] == 2 || magic[3] == 5)
               ? magic[3]
               : 0;
}

static uint64_t number(struct reader *reader, size_t size)
{
    uint8_t bytes[8] = {0};
    uint64_t value = 0;

    reader->broken =
        reader->broken || ft_io_read(reader->fd, bytes, size, reader->at) != (ssize_t)size;
    reader->at += size;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static uint64_t count(struct reader *reader)
{
    return number(reader, reader->version == 5 ? 8 : 4);
}

static uint64_t times(struct reader *reader, uint64_t a, uint64_t b)
{
    reader->broken |= __builtin_mul_overflow(a, b, &a) || a >> 60;
    return a;
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) / 4 * 4;
}

static void skip_values(struct reader *reader, uint64_t size)
{
    size = times(reader, size, count(reader));
    reader->at += padded(size);
}

static uint64_t size_of_type(struct reader *reader)
{
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    uint64_t type = number(reader, 4);

    reader->broken |= !type || type >= FT_COUNT(sizes);
    return reader->broken ? 0 : sizes[type];
}

static uint64_t list_length(struct reader *reader, uint64_t tag)
{
    uint64_t found = number(reader, 4);
    uint64_t length = count(reader);

    reader->broken |= found != tag && (found || length);
    return length;
}

static void skip_attributes(struct reader *reader)
{
    for (uint64_t left = list_length(reader, ATTRIBUTES); left && !reader->broken; left--) {
        skip_values(reader, 1);
        skip_values(reader, size_of_type(reader));
    }
}

/* The length of the records' dimension is 0. A lone variable's records are not padded. */
static uint64_t measure_variables(struct reader *reader, const uint64_t *lengths,
                                  uint64_t dimensions, uint64_t records)
{
    uint64_t ends[2] = {0}; /* of the fixed variables, and of the first record */
    uint64_t record_size = 0;

    for (uint64_t left = list_length(reader, VARIABLES); left && !reader->broken; left--) {
        bool has_records = false;
        uint64_t size = 1;
        uint64_t start;

        skip_values(reader, 1);
        for (uint64_t rank = count(reader); rank && !reader->broken; rank--) {
            uint64_t index = count(reader);

            reader->broken |= index >= dimensions;
            if (!reader->broken && lengths[index])
                size = times(reader, size, lengths[index]);
            else
                has_records = true;
        }
        skip_attributes(reader);
        size = times(reader, size, size_of_type(reader));
        count(reader);
        start = number(reader, reader->version == 1 ? 4 : 8);
        ends[has_records] = ft_max(ends[has_records], start + size);
        if (has_records)
            record_size = record_size ? padded(record_size) + padded(size) : size;
    }
    return ft_max(ends[0],
                  records && ends[1] ? ends[1] + times(reader, records - 1, record_size) : 0);
}

bool ft_classic_measure(int fd, uint64_t *end)
{
    struct reader reader = {fd, ft_classic_version(fd), 4, false};
    uint64_t records = count(&reader);
    uint64_t dimensions = list_length(&reader, DIMENSIONS);
    uint64_t *lengths =
        dimensions < MOST_DIMENSIONS ? calloc(dimensions + 1, sizeof *lengths) : NULL;

    if (!lengths)
        return false;
    for (uint64_t i = 0; i < dimensions && !reader.broken; i++) {
        skip_values(&reader, 1);
        lengths[i] = count(&reader);
    }
    skip_attributes(&reader);
    *end = measure_variables(&reader, lengths, dimensions, records);
    free(lengths);
    return !reader.broken;
}

/* Classic netCDF files (CDF-1, 2 and 5). Only the header and the length can be checked. */

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "store/formats/format.h"

enum { DIMENSIONS = 10, VARIABLES = 11, ATTRIBUTES = 12, MOST_DIMENSIONS = 1 << 24 };

struct reader {
    struct ft_bytes file;
    int version;
    uint64_t at;
    bool broken;
};

/* 1, 2 or 5; 0 if it is no classic file, and -1 if it cannot be read. */
static int version_of(struct ft_bytes file)
{
    char magic[4] = "";

    if (file.length >= sizeof magic && file.read(file.source, magic, sizeof magic, 0) < 0)
        return -1;
    if (memcmp(magic, "CDF", 3) != 0)
        return 0;
    return magic[3] == 1 || magic[3] == 2 || magic[3] == 5 ? magic[3] : 0;
}

static int recognise(struct ft_bytes file)
{
    int version = version_of(file);

    return version < 0 ? -1 : version > 0;
}

static uint64_t number(struct reader *reader, size_t size)
{
    uint8_t bytes[8] = {0};
    uint64_t value = 0;

    reader->broken =
        reader->broken || reader->at + size > reader->file.length ||
        reader->file.read(reader->file.source, bytes, size, reader->at) != (ssize_t)size;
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

/* Walks the header. False if it is broken. Otherwise *END is the length that its variables need. */
static bool measure(struct ft_bytes file, uint64_t *end)
{
    struct reader reader = {file, version_of(file), 4, false};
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

/* Without fill values, libnetcdf gives a file its full length only as it closes it. */
static struct ft_inspection inspect(struct ft_bytes file)
{
    uint64_t end;

    if (!measure(file, &end))
        return (struct ft_inspection){FT_FLAW_CORRUPT, "its netCDF header is broken"};
    if (file.length < end)
        return (struct ft_inspection){
            FT_FLAW_LACKS_LAST_VALUES,
            "it is shorter than its netCDF header says, so its last values read as zeros"};
    return (struct ft_inspection){FT_FLAW_NONE, ""};
}

const struct ft_format ft_format_netcdf = {
    .kind = FT_KIND_NETCDF,
    .recognise = recognise,
    .inspect = inspect,
};

#include "store/formats/table.h"

#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/sys.h"

#define LIBRARY(name)
#define FORMAT(NAME, name, number) extern const struct ft_format ft_format_##name;
#include "store/formats/formats.def"
#undef FORMAT

#define FORMAT(NAME, name, number) &ft_format_##name,
static const struct ft_format *const formats[] = {
#include "store/formats/formats.def"
};

const struct ft_format *ft_format_of_kind(unsigned kind)
{
    for (size_t i = 0; i < FT_COUNT(formats); i++)
        if (formats[i]->kind == kind)
            return formats[i];
    return NULL;
}

static ssize_t read_descriptor(void *fd, void *buffer, size_t length, uint64_t offset)
{
    return ft_io_read(*(int *)fd, buffer, length, offset);
}

struct ft_bytes ft_bytes_of_file(int *fd)
{
    struct stat status;

    return (struct ft_bytes){read_descriptor, fd,
                             ft_sys_fstat(*fd, &status) < 0 ? 0 : status.st_size};
}

int ft_format_recognise(struct ft_bytes file, const struct ft_format **format)
{
    *format = NULL;
    for (size_t i = 0; i < FT_COUNT(formats) && !*format; i++) {
        int found = formats[i]->recognise ? formats[i]->recognise(file) : 0;

        if (found < 0)
            return -1;
        if (found)
            *format = formats[i];
    }
    return 0;
}

const struct ft_format *ft_format_of_file(int fd)
{
    const struct ft_format *format;

    ft_format_recognise(ft_bytes_of_file(&fd), &format);
    return format;
}

int ft_format_find_marks(int fd, struct ft_corrections *corrections)
{
    struct ft_bytes file = ft_bytes_of_file(&fd);
    const struct ft_format *format;

    *corrections = (struct ft_corrections){0};
    if (ft_format_recognise(file, &format) < 0)
        return -1;
    return format && format->correct ? format->correct(file, false, corrections) : 0;
}

const struct ft_format *ft_format_with_signature(const void *bytes, size_t length)
{
    for (size_t i = 0; i < FT_COUNT(formats); i++) {
        const struct ft_format *format = formats[i];

        if (format->signature && length >= format->signature_length &&
            memcmp(bytes, format->signature, format->signature_length) == 0)
            return format;
    }
    return NULL;
}

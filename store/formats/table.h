/* Finding a file's format among those of formats.def. */
#pragma once

#include "store/formats/format.h"

/* NULL for a number that no format has. */
const struct ft_format *ft_format_of_kind(unsigned kind);

/* The bytes of the open file *FD, which must outlive them. */
struct ft_bytes ft_bytes_of_file(int *fd);

/* Sets *FORMAT to the first that recognises FILE, or to NULL. It fails if a read does. */
int ft_format_recognise(struct ft_bytes file, const struct ft_format **format);

/* The same for FD's file, which is of no format if it cannot be read. */
const struct ft_format *ft_format_of_file(int fd);

/* What FD's file needs for readers to open it as it is. */
int ft_format_find_marks(int fd, struct ft_corrections *corrections);

/* The format whose signature BYTES begin with, or NULL. It is safe in a signal handler. */
const struct ft_format *ft_format_with_signature(const void *bytes, size_t length);

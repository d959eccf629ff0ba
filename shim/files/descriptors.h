/* Which descriptors are those of protected files. Changing that needs the lock of file.h. */
#pragma once

#include "shim/files/track.h"

#define FT_MOST_DESCRIPTORS (1 << 20)

void ft_descriptors_start(void);

/* FD's file, or NULL if it is not protected. A forked child sees those that it inherited. */
struct ft_file *ft_descriptors_file(int fd);

/* As ft_track_open. NAME is the one that HDF5 knows the file by, or NULL. */
struct ft_file *ft_descriptors_attach(int fd, struct ft_opener opener, const char *name);

/* Closes FD, or its STREAM if that is not NULL. It takes the lock itself. */
int ft_descriptors_close(int fd, FILE *stream);

/* For a forked child, before it changes FD's file. It needs no lock. */
void ft_descriptors_note_child_write(int fd);

/* Which descriptors are those of protected files. Changing that needs the lock of track.h. */
#pragma once

#include "shim/files/track.h"

#define FT_MOST_DESCRIPTORS (1 << 20)

void ft_descriptors_start(void);

/* FD's file, or NULL if it is not protected. A forked child sees those that it inherited. */
struct ft_file *ft_descriptors_file(int fd);

/* As ft_track_open. NAME is the one that HDF5 knows the file by, or NULL. */
struct ft_file *ft_descriptors_attach(int fd, struct ft_hdf5 *library, enum ft_fault fault,
                                      const char *name);

/* Forgets FD, which is about to be closed, and returns its file. */
struct ft_file *ft_descriptors_detach(int fd);

/* For a forked child, before it changes FD's file. It needs no lock. */
void ft_descriptors_note_child_write(int fd);

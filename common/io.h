/* Whole reads and writes, and small operations on files. Failure is -1, with errno or ERROR. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h>

#include "common/error.h"

/* Rises whenever this process gets work done on a file. It tells a slow rescue from a stuck one. */
extern _Atomic uint64_t ft_progress;

/* Returns the count read, which is short only at the end of the file. */
ssize_t ft_io_read(int fd, void *buffer, size_t length, uint64_t offset);
/* Whether the disk says that those bytes lie in a hole. It moves the descriptor's position. */
bool ft_io_is_hole(int fd, uint64_t length, uint64_t offset);
int ft_io_write(int fd, const void *buffer, size_t length, uint64_t offset);

/* The start of a small file as a string, which is empty if it cannot be read. Returns its length.
 */
size_t ft_io_read_text(const char *path, char *text, size_t size);

/* The number that follows KEY in one of the kernel's files, or -1. */
int64_t ft_io_read_number(const char *path, const char *key);

/* One packet with a descriptor, on a Unix socket. *FD is -1 if none came. */
ssize_t ft_io_send(int socket, const void *bytes, size_t length, int fd);
ssize_t ft_io_receive(int socket, void *bytes, size_t length, int flags, int *fd);

/* Closes *FD if it is open, and sets it to -1. Leaves errno alone. */
void ft_io_close(int *fd);

/* Closes every descriptor from FIRST on. */
void ft_io_close_from(int first);

/* Opens a user's file to read it. It waits for a rescue that has the file, but not for a FIFO. */
int ft_io_open_when_free(const char *path);

/* Opens one of ftshim's own files: a regular file of this user's, not behind a symbolic link. */
int ft_io_open_own(const char *path, int flags, struct ft_error *error);

/* Gives PATH this content in one step, and returns a descriptor open for reading and writing. */
int ft_io_replace(const char *path, const void *content, size_t length, mode_t mode, bool durable,
                  struct ft_error *error);

/* The same for a text that others may read, and only this user write. A file server may refuse it
 * as late as at the close, so that comes before the name is taken. */
int ft_io_save(const char *path, const char *text, struct ft_error *error);

/* Makes PATH's directory entry durable, on file systems that can. */
int ft_io_sync_parent(const char *path, struct ft_error *error);

/* Makes the missing directories above PATH, durably if asked. Only this user can write those that
 * are ftshim's own. It refuses a way through another user's symbolic link. */
int ft_io_make_parents(const char *path, bool durable, struct ft_error *error);

/* Makes a directory that only this user can enter, or checks that the existing one is such. */
int ft_io_make_private(const char *path, struct ft_error *error);
int ft_io_check_private(const char *path, struct ft_error *error);

/* Keeps the disk busy behind a long run of writes, so the last fsync has little left to do. */
struct ft_writeback {
    bool never_waits;   /* waiting takes a second descriptor */
    uint64_t unstarted; /* bytes written since write-back was last started */
    uint64_t marks[4];  /* where the latest starts ended, oldest first */
};

void ft_io_write_back(int fd, struct ft_writeback *state, uint64_t length, uint64_t end);

/* The MPI-IO calls that change a parallel file. They are journalled here and not in libc, since MPI
 * may write on another rank, with AIO, or over bytes that are not the caller's. Each function takes
 * any file, and leaves errno as MPI does. NEXT makes the call. */
#pragma once

#include <stdbool.h>

#include "shim/arch/processor.h"

struct ft_write {
    ft_word file, offset, buffer;
    int64_t count;
    ft_word type, status;
    bool collective;
};

int ft_writing_write(int (*next)(ft_word, ft_word, ft_word, ft_word, ft_word, ft_word),
                     const struct ft_write *write);
int ft_writing_resize(int (*next)(ft_word, ft_word), ft_word file, ft_word size);

/* Call once the file has this view. */
void ft_writing_note_view(ft_word file, ft_word start, ft_word unit, ft_word layout,
                          const char *representation, uintptr_t caller);

/* Call before any other call that writes. HDF5 makes none. */
void ft_writing_unseen(ft_word file);

/* For the sentinel, with the lock: shows that long writes are still going on. Returns whether any
 * is. */
bool ft_writing_stamp(void);

/* Periodic flushes of parallel files, by all their members. Clocks disagree, so they go by count:
 * after every so many of the program's collectives that cover a file, its members ask member 0
 * whether a flush is due, and each other whether they can. */
#pragma once

#include "shim/core/threads.h"

/* What a collective does for its ranks. */
enum ft_gathering {
    FT_PASSES,  /* one may return before another has come */
    FT_GATHERS, /* none does */
    FT_BARRIER, /* and it is no more than that */
};

/* Call around a blocking collective while a parallel file is open; the second once the thread has
 * left it, if it succeeded. */
void ft_pace_before(ft_word comm, enum ft_gathering gathering);
void ft_pace_after(ft_word comm, enum ft_gathering gathering);

/* Call after an H5Dwrite that made a collective write to FILE. It stands in for a collective of the
 * program's where those have stopped coming, though it is less likely to end a step. */
void ft_pace_after_write(ft_word file);

/* For the sentinel, with the files' lock: notes in a record that the members do not gather. */
void ft_pace_watch(void);

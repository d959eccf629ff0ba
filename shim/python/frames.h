/* Reading the Python frames of a thread that is standing still, without the interpreter's lock. */
#pragma once

#include "common/protocol.h"

/* STATE is the thread's, or NULL. FRAMES stays empty for a Python whose layout is unknown. */
void ft_frames_read(const void *state, struct ft_fields *frames);

/* The address of the exception that the calling thread is handling, or NULL. */
const void *ft_frames_exception_in_hand(void);

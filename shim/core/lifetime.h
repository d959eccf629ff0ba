/* Following threads from start to end, and giving each a stack on which to survive an overflow. */
#pragma once

#include "shim/core/threads.h"

/* Registers the calling thread as the main one. */
void ft_lifetime_start(void);

/* The calling thread's record, which is freed when the thread ends. NULL as for ft_threads_self. */
struct ft_thread *ft_lifetime_register(void);

/* pthread_create. Without IS_MPI_PROGRAM, only the threads of known runtimes are followed. */
int ft_lifetime_create(pthread_t *thread, const pthread_attr_t *attributes,
                       void *(*routine)(void *), void *argument, bool is_mpi_program);

/* Whether, by the kernel's list, no thread but THREAD can run the program's code. With POOLS_IDLE,
 * OpenMP's cannot. THREAD must be standing still, or the answer is out of date at once. */
bool ft_lifetime_is_alone(const struct ft_thread *thread, bool pools_idle);

/* The wrapped calls that start threads, so that the shim knows every thread of the program's. */
#include "shim/core/lifetime.h"

/* Not wrapped, so it is null unless the program is linked with an MPI library. */
extern int PMPI_Initialized(int *flag) __attribute__((weak));

FT_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*routine)(void *), void *argument)
{
    return ft_lifetime_create(thread, attributes, routine, argument,
                              ft_rank.active || PMPI_Initialized);
}

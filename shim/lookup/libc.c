#include "shim/lookup/libc.h"

#include <dlfcn.h>
#include <errno.h>

struct ft_libc ft_libc;

void ft_libc_resolve(void)
{
    int saved = errno;

#define RESOLVE(name) ft_libc.name = dlsym(RTLD_NEXT, #name);
    FT_LIBC_FUNCTIONS(RESOLVE)
    errno = saved;
}

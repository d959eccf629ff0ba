#include "shim/core/peek.h"

#include <sys/uio.h>
#include <unistd.h>

static void copy(void *to, uintptr_t from, size_t size)
{
    process_vm_readv(getpid(), &(struct iovec){to, size}, 1, &(struct iovec){(void *)from, size}, 1,
                     0);
}

uintptr_t ft_peek(uintptr_t address, int offset)
{
    uintptr_t word = 0;

    copy(&word, address + offset, sizeof word);
    return word;
}

char *ft_peek_text(char *out, uintptr_t address, size_t longest)
{
    for (size_t i = 0;; i++) {
        out[i] = '\0';
        if (i < longest)
            copy(out + i, address + i, 1);
        if (!out[i])
            return out + i + 1;
    }
}

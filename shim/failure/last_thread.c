#include "shim/failure/last_thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/io.h"
#include "shim/core/threads.h"
#include "shim/lookup/libc.h"

/* It is not the sentinel that exits, because a failure in an exit handler needs that. */
static void *leave(void *unused)
{
    sigset_t none;

    (void)unused;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    exit(0);
}

/* The kernel keeps a main thread that has ended as a zombie, and goes on counting it. */
bool ft_last_thread_watch(void)
{
    enum { STATE = 3, THREADS = 20, ZOMBIE_AND_SENTINEL = 2 };
    char text[512];
    const char *field =
        ft_io_read_text("/proc/self/stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    pthread_t thread;

    if (!field || strncmp(field, ") Z", 3) != 0)
        return ft_threads.main && !ft_threads.main->id;
    for (int number = STATE; field && number <= THREADS; number++)
        field = strchr(field + 1, ' ');
    if (field && strtol(field, NULL, 10) == ZOMBIE_AND_SENTINEL &&
        FT_LIBC(pthread_create)(&thread, NULL, leave, NULL) == 0)
        pthread_detach(thread);
    return true;
}

#include "shim/failure/takeover.h"

#include <dlfcn.h>
#include <string.h>

#include "common/base.h"
#include "shim/lookup/libc.h"
#include "shim/lookup/objects.h"
#include "shim/signal/dispositions.h"
#include "shim/signal/words.h"

/* These runtimes print a trace and raise the signal again, but on the thread's own stack. After an
 * overflow they could not run at all, and the kernel would kill the rank unannounced. */
static bool only_prints_a_trace(int signal)
{
    static const char *const runtimes[] = {"libgfortran", "libopen-pal"};
    struct sigaction action;
    struct ft_object object;

    if (FT_LIBC(sigaction)(signal, NULL, &action) == 0 &&
        ft_object_at((uintptr_t)action.sa_handler, &object))
        for (size_t i = 0; i < FT_COUNT(runtimes); i++)
            if (strstr(object.path, runtimes[i]))
                return true;
    return false;
}

void ft_takeover_signals(void)
{
    const Elf64_Sym *symbol = NULL;
    Dl_info place;

    if (dladdr1(ft_objects_next_symbol("abort"), &place, (void **)&symbol, RTLD_DL_SYMENT) &&
        symbol)
        ft_dispositions_locate_abort((uintptr_t)place.dli_saddr, symbol->st_size);
    ft_words_locate_abort_message(ft_objects_next_symbol("__abort_msg"));
    for (int signal = 1; signal < NSIG; signal++)
        ft_dispositions_install(signal,
                                signal == SIGSEGV && only_prints_a_trace(signal) ? SA_ONSTACK : 0);
}

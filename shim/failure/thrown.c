#include "shim/failure/thrown.h"

#include <stdlib.h>
#include <string.h>

#include "shim/core/peek.h"

/* Null unless the program is linked with a C++ runtime. */
extern struct exceptions {
    void *caught;
    unsigned uncaught;
} * __cxa_get_globals(void) __attribute__((weak));
extern char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status)
    __attribute__((weak));

/* GCC's runtime has these around the address, by the Itanium ABI. */
#define MARK UINT64_C(0x474e5543432b2b00)
enum { TYPE = -80, REFERENCES = -96, OBJECT = 32 };
enum { TYPE_NAME = 8, ONLY_BASE = 16, MESSAGE = 8 };

enum { LONGEST_TEXT = 500, MOST_BASES = 8, WITHIN_MPI = 4096, MOST_SEARCHED = 1 << 20 };

static const struct exceptions *of_main_thread;

void ft_thrown_watch(void)
{
    of_main_thread = __cxa_get_globals ? __cxa_get_globals() : NULL;
}

/* A register that holds it has been saved by the wrapper, or by MPI just below. */
static uintptr_t find_on_stack(const struct ft_thread *thread)
{
    ucontext_t context = ft_registers_context(&thread->registers);
    uintptr_t start = (uintptr_t)ft_arch_stack(&context) - WITHIN_MPI;

    for (uintptr_t at = start; at < thread->stack_top && at < start + MOST_SEARCHED;
         at += sizeof at) {
        uintptr_t address = ft_peek(at, 0);

        if (address % 16 == 0 && ft_peek(address, 0) == MARK &&
            (int)ft_peek(address, REFERENCES) == 1)
            return address;
    }
    return 0;
}

/* These two keep their message in the same place. */
static bool has_message(uintptr_t type)
{
    char name[LONGEST_TEXT + 1];

    for (int i = 0; type && i < MOST_BASES; i++, type = ft_peek(type, ONLY_BASE)) {
        ft_peek_text(name, ft_peek(type, TYPE_NAME), LONGEST_TEXT);
        if (strcmp(name, "St13runtime_error") == 0 || strcmp(name, "St11logic_error") == 0)
            return true;
    }
    return false;
}

void ft_thrown_read(const struct ft_thread *thread, struct ft_fields *exception)
{
    char name[LONGEST_TEXT + 1];
    char *out = exception->text;
    uintptr_t address;
    char *plain;

    if (exception->length || !of_main_thread || !of_main_thread->uncaught)
        return;
    address = find_on_stack(thread);
    ft_peek_text(name, ft_peek(ft_peek(address, TYPE), TYPE_NAME), LONGEST_TEXT);
    plain = __cxa_demangle ? __cxa_demangle(name + (*name == '*'), NULL, NULL, NULL) : NULL;
    out += sprintf(out, "%.*s", LONGEST_TEXT, plain ? plain : "a C++ exception") + 1;
    out = ft_peek_text(out,
                       has_message(ft_peek(address, TYPE)) ? ft_peek(address + OBJECT, MESSAGE) : 0,
                       LONGEST_TEXT);
    exception->length = out - exception->text;
    free(plain);
}

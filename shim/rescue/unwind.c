#include "shim/rescue/unwind.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <stdio.h>
#include <string.h>

#include "shim/hdf5/library.h"

#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)

enum { MOST_FRAMES = 2000000, TRACED_FRAMES = 64 };

static __typeof__(unw_init_local2) *begin;
static __typeof__(unw_step) *step;
static __typeof__(unw_get_reg) *get_register;
static __typeof__(unw_is_signal_frame) *is_signal_frame;
static char program[PATH_MAX];

/* Linking libunwind could displace the unwinder that C++ exceptions use. */
bool ft_unwind_load(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);

    if (library) {
        step = dlsym(library, SYMBOL(unw_step));
        get_register = dlsym(library, SYMBOL(unw_get_reg));
        is_signal_frame = dlsym(library, SYMBOL(unw_is_signal_frame));
        begin = dlsym(library, SYMBOL(unw_init_local2));
    }
    dlerror();
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        snprintf(program, sizeof program, "?");
    return begin != NULL;
}

/* What is known of the object that the last frame was in. */
struct module {
    struct ft_object object;
    bool is_hdf5;
    bool is_libc;
    bool is_locking; /* all through */
    bool is_shim;
};

static void enter_module(struct module *module, uintptr_t address)
{
    const struct ft_object *object = &module->object;

    if (ft_object_holds(object, address))
        return;
    ft_object_at(address, &module->object);
    module->is_hdf5 = object->path[0] && ft_object_symbol(object, FT_HDF5_MARK);
    module->is_libc = strstr(object->path, "/libc.so");
    module->is_locking =
        strstr(object->path, "/ld-linux") || strstr(object->path, "/libucm.") ||
        (object->path[0] && !module->is_libc && ft_object_symbol(object, "malloc"));
    module->is_shim = ft_object_holds(object, (uintptr_t)ft_unwind);
}

static bool is_locking(const struct module *module, uintptr_t address)
{
    static const char *const names[] = {"malloc", "calloc",         "realloc",
                                        "free",   "posix_memalign", "malloc_trim",
                                        "fork",   "dl_iterate_phdr"};

    for (size_t i = 0; module->is_libc && i < FT_COUNT(names); i++)
        if (ft_object_function_holds(&module->object, names[i], address))
            return true;
    return module->is_locking;
}

static void add_frame(struct ft_trace *trace, const struct module *module, uintptr_t address)
{
    const struct ft_object *object = &module->object;
    const char *path = !object->end ? "?" : object->path[0] ? object->path : program;
    size_t used = strlen(trace->text);

    if (!strchr(path, '\n') && used + strlen(path) + 24 < sizeof trace->text)
        snprintf(trace->text + used, sizeof trace->text - used, "%s+0x%lx\n", path,
                 address - object->base);
}

static ucontext_t context_from(const struct ft_registers *registers)
{
    ucontext_t context = {0};
    greg_t *saved = context.uc_mcontext.gregs;

    saved[REG_RIP] = (greg_t)registers->rip;
    saved[REG_RSP] = (greg_t)registers->rsp;
    saved[REG_RBP] = (greg_t)registers->rbp;
    saved[REG_RBX] = (greg_t)registers->rbx;
    return context;
}

struct ft_stack ft_unwind(const ucontext_t *context, const struct ft_registers *registers,
                          struct ft_trace *trace)
{
    ucontext_t start = context ? *context : context_from(registers);
    struct ft_stack stack = {0};
    struct module module = {0};
    bool exact = true; /* the address is an instruction's own, and not one to return to */
    unw_cursor_t cursor;
    int traced = 0;

    if (!begin || begin(&cursor, &start, UNW_INIT_SIGNAL_FRAME) < 0)
        return (struct ft_stack){.in_hdf5 = true};
    for (int frame = 0, stepped = 1; stepped > 0 && frame < MOST_FRAMES; frame++) {
        unw_word_t address = 0;

        get_register(&cursor, UNW_REG_IP, &address);
        address -= !exact;
        enter_module(&module, address);
        stack.in_hdf5 |= module.is_hdf5;
        stack.in_locks |= is_locking(&module, address);
        if (trace && !module.is_shim && traced++ < TRACED_FRAMES)
            add_frame(trace, &module, address);
        if (trace && traced >= TRACED_FRAMES)
            break;
        stepped = step(&cursor);
        exact = stepped > 0 && is_signal_frame(&cursor) > 0;
        stack.whole = stepped == 0;
    }
    return stack;
}

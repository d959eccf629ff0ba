#include "shim/flush/unwind.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include "common/hdf5_calls.h"
#include "common/layout.h"
#include "common/path.h"
#include "shim/formats/library.h"

enum { MOST_FRAMES = 2000000, TRACED_FRAMES = 64 };

enum { UNWIND_FROM_SIGNAL = 1 };
struct cursor {
    uintptr_t opaque[FT_ARCH_UNWIND_CURSOR_WORDS];
};
struct procedure {
    uintptr_t start, end, rest[14];
};

static int (*begin)(struct cursor *, ucontext_t *, int flags);
static int (*step)(struct cursor *);
static int (*get_register)(struct cursor *, int number, uintptr_t *value);
static int (*get_procedure)(struct cursor *, struct procedure *);
static int (*is_signal_frame)(struct cursor *);
static char program[PATH_MAX];

/* A bundle has it, and the one library that it needs, where the loader does not look. */
static void *open_bundled(void)
{
    struct ft_error ignored;
    char path[PATH_MAX];
    char needed[PATH_MAX];

    if (ft_layout_find_from_library(path, FT_UNWINDER, FT_LIBRARY, &ignored) < 0)
        return NULL;
    if (!dlopen("liblzma.so.5", RTLD_NOW | RTLD_LOCAL) &&
        ft_path_format(needed, &ignored, "%.*sliblzma.so.5", (int)(ft_path_base(path) - path),
                       path) == 0)
        dlopen(needed, RTLD_NOW | RTLD_LOCAL);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Linking libunwind could displace the unwinder that C++ exceptions use. */
bool ft_unwind_load(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    library = library ? library : open_bundled();

    if (library) {
        step = dlsym(library, FT_ARCH_UNWIND "step");
        get_register = dlsym(library, FT_ARCH_UNWIND "get_reg");
        get_procedure = dlsym(library, FT_ARCH_UNWIND "get_proc_info");
        is_signal_frame = dlsym(library, FT_ARCH_UNWIND "is_signal_frame");
        begin = dlsym(library, FT_ARCH_UNWIND "init_local2");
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
    bool is_traced;
};

static void enter_module(struct module *module, uintptr_t address)
{
    const struct ft_object *object = &module->object;

    if (ft_object_holds(object, address))
        return;
    ft_object_at(address, &module->object);
    module->is_hdf5 = object->path[0] && ft_object_symbol(object, FT_HDF5_MARK);
    module->is_traced = false;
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

static const char *path_of(const struct ft_object *object)
{
    if (!object->end)
        return "?";
    return object->path[0] ? object->path : program;
}

static void add_frame(struct ft_trace *trace, struct module *module, uintptr_t address)
{
    const struct ft_object *object = &module->object;
    const char *path = path_of(object);
    size_t used = strlen(trace->text);
    char id[FT_BUILD_ID_SIZE] = "";

    if (!module->is_traced)
        ft_object_build_id(object, id);
    module->is_traced = true;
    if (!strpbrk(path, "\t\n") && used + strlen(path) + sizeof id + 24 < sizeof trace->text)
        snprintf(trace->text + used, sizeof trace->text - used, "%s+0x%lx%s%s\n", path,
                 address - object->base, *id ? "\t" : "", id);
}

/* The kernel's frame lies at the stack pointer of the trampoline. */
static void note_signal(struct ft_stack *stack, uintptr_t trampoline, uintptr_t address)
{
    const ucontext_t *context = (const ucontext_t *)(trampoline + FT_ARCH_SIGNAL_CONTEXT);

    if (ft_arch_place(context) != address)
        return;
    stack->interrupted = context;
    stack->signal = (const siginfo_t *)(trampoline + FT_ARCH_SIGNAL_INFO);
}

/* Without tables libunwind guesses, and may then skip frames or stop as if it had finished. */
static bool has_tables(struct cursor *cursor)
{
    struct procedure procedure;

    return get_procedure(cursor, &procedure) == 0 && procedure.end - procedure.start > 1;
}

/* No frame of HDF5's can lie above START if no word there could be its return address. */
static bool is_free_of_hdf5(uintptr_t start)
{
    uintptr_t top = UINTPTR_MAX;
    uintptr_t words[512];

    FT_EACH_THREAD (thread)
        if (thread->stack_top > start)
            top = ft_min(top, thread->stack_top);
    for (start &= -sizeof *words; start < top; start += sizeof words) {
        size_t length = ft_min(sizeof words, top - start);

        if (top - start > 1024 * FT_MEBIBYTE ||
            process_vm_readv(getpid(), &(struct iovec){words, length}, 1,
                             &(struct iovec){(void *)start, length}, 1, 0) != (ssize_t)length)
            return false;
        for (size_t i = 0; i < length / sizeof *words; i++)
            if (ft_library_known_at(words[i]))
                return false;
    }
    return true;
}

struct ft_stack ft_unwind(const ucontext_t *context, const struct ft_registers *registers,
                          struct ft_trace *trace)
{
    ucontext_t start = context ? *context : ft_registers_context(registers);
    struct ft_stack stack = {0};
    struct module module = {0};
    bool exact = true; /* the address is an instruction's own, and not one to return to */
    bool smashed = false;
    uintptr_t guessed_from = 0;
    uintptr_t address = 0;
    uintptr_t pointer = 0;
    struct cursor cursor;
    int stepped = 1;
    int traced = 0;

    if (!begin || begin(&cursor, &start, UNWIND_FROM_SIGNAL) < 0)
        return stack;
    for (int frame = 0; stepped > 0 && frame < MOST_FRAMES && traced < TRACED_FRAMES; frame++) {
        uintptr_t before = address;

        get_register(&cursor, FT_ARCH_UNWIND_IP, &address);
        if (trace && frame && exact)
            note_signal(&stack, pointer, address);
        if (trace)
            get_register(&cursor, FT_ARCH_UNWIND_SP, &pointer);
        address -= !exact;
        enter_module(&module, address);
        if (!stack.hdf5_frame && (module.is_hdf5 || ft_library_known_at(address)))
            stack.hdf5_frame = address;
        stack.in_locks |= is_locking(&module, address);
        if (!guessed_from && (address != before || !frame) && !has_tables(&cursor)) {
            get_register(&cursor, FT_ARCH_UNWIND_SP, &guessed_from);
            smashed = !exact && !module.object.end; /* it returns to where there is no code */
        }
        if (trace && !module.is_shim && ++traced)
            add_frame(trace, &module, address);
        stepped = step(&cursor);
        exact = stepped > 0 && is_signal_frame(&cursor) > 0;
    }
    if (trace || stack.hdf5_frame || smashed)
        return stack;
    /* Every thread begins in libc, or at the program's entry. */
    stack.outside_hdf5 =
        guessed_from ? is_free_of_hdf5(guessed_from)
                     : stepped == 0 && (module.is_libc || address - getauxval(AT_ENTRY) < 64);
    return stack;
}

struct ft_stack ft_unwind_here(void)
{
    struct ft_registers here;

    ft_registers_capture(&here);
    return ft_unwind(NULL, &here, NULL);
}

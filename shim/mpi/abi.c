#include "shim/mpi/abi.h"

#include <dlfcn.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "shim/lookup/objects.h"

struct ft_abi ft_abi;
struct ft_mpi ft_mpi;

static const struct ft_abi mpich = {
    .family = FT_ABI_MPICH,
    .handle_size = sizeof(int),
    .world = 0x44000000,
    .self = 0x44000001,
    .comm_null = 0x04000000,
    .request_null = 0x2c000000,
    .type_null = 0x0c000000,
    .byte = 0x4c00010d,
    .bitwise_or = 0x58000008,
    .errors_are_fatal = 0x54000000,
    .errors_return = 0x54000001,
    .errors_abort = 0x54000003,
    .status_ignore = 1,
    .status_size = 20,
    .source_offset = 8,
    .any_source = -2,
    .any_tag = -1,
    .thread_multiple = 3,
    .mode_read_only = 2,
    .identical = 0,
    .congruent = 1,
    .unequal = 3,
    .mode_append = 128,
    .mode_exclusive = 64,
    .combiners = {1, 2, 3, 4, 6, 7, 9, 10, 19, 12, 18},
};

static const struct ft_abi standard = {
    .family = FT_ABI_STANDARD,
    .handle_size = sizeof(void *),
    .world = 0x101,
    .self = 0x102,
    .comm_null = 0x100,
    .request_null = 0x180,
    .type_null = 0x200,
    .byte = 0x247,
    .bitwise_or = 0x29,
    .errors_are_fatal = 0x141,
    .errors_return = 0x143,
    .errors_abort = 0x142,
    .status_size = 32,
    .any_source = -1,
    .any_tag = -2,
    .thread_multiple = 0x1000,
    .mode_read_only = 0x10,
    .mode_append = 0x1,
    .mode_exclusive = 0x8,
    .identical = 201,
    .congruent = 202,
    .unequal = 204,
    .combiners = {101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 116},
};

/* A program that names one of Open MPI's objects holds the only live copy of it. */
static ft_word object_address(const char *name)
{
    void *in_library = ft_objects_next_symbol(name);
    void *global = in_library ? dlsym(RTLD_DEFAULT, name) : NULL;

    if (in_library && !global)
        dlerror();
    return (ft_word)(global ? global : in_library);
}

static struct ft_abi open_mpi(void)
{
    return (struct ft_abi){
        .family = FT_ABI_OPEN_MPI,
        .handle_size = sizeof(void *),
        .world = object_address("ompi_mpi_comm_world"),
        .self = object_address("ompi_mpi_comm_self"),
        .comm_null = object_address("ompi_mpi_comm_null"),
        .request_null = object_address("ompi_request_null"),
        .type_null = object_address("ompi_mpi_datatype_null"),
        .byte = object_address("ompi_mpi_byte"),
        .bitwise_or = object_address("ompi_mpi_op_bor"),
        .errors_are_fatal = object_address("ompi_mpi_errors_are_fatal"),
        .errors_return = object_address("ompi_mpi_errors_return"),
        .errors_abort = object_address("ompi_mpi_errors_abort"),
        .status_size = 24,
        .any_source = -1,
        .any_tag = -1,
        .thread_multiple = 3,
        .mode_read_only = 2,
        .identical = 0,
        .congruent = 1,
        .unequal = 3,
        .mode_append = 128,
        .mode_exclusive = 64,
        .combiners = {0, 1, 2, 3, 5, 6, 8, 9, 18, 11, 17},
    };
}

static bool is_standard(void)
{
    int (*get_version)(int *, int *) = ft_objects_next_symbol("PMPI_Abi_get_version");
    int major = 0;
    int minor = 0;

    return get_version && get_version(&major, &minor) == 0 && major == 1;
}

/* A library that translates handles for another does not itself define that one's own names. */
static bool is_marked(const char *name)
{
    struct ft_object library;

    return ft_object_at((uintptr_t)ft_mpi.Comm_rank, &library) && ft_object_symbol(&library, name);
}

static bool is_open_mpi(void)
{
    struct ft_object library;

    if (is_marked("ompi_mpi_comm_world"))
        return true;
    return !is_marked("MPIR_Dup_fn") && ft_object_at((uintptr_t)ft_mpi.Comm_rank, &library) &&
           ft_object_uses(&library, "ompi_mpi_comm_world");
}

bool ft_abi_detect(void)
{
    bool complete = true;

#define RESOLVE(name) complete &= (ft_mpi.name = ft_objects_next_symbol("PMPI_" #name)) != NULL;
    FT_MPI_CALLS(RESOLVE)
    if (!complete)
        return false;
    FT_MPI_FILE_CALLS(RESOLVE)
    ft_mpi.has_file_calls = complete;
    ft_mpi.Type_get_envelope_c = ft_objects_next_symbol("PMPI_Type_get_envelope_c");
    if (is_standard())
        ft_abi = standard;
    else if (is_open_mpi())
        ft_abi = open_mpi();
    else if (is_marked("MPIR_Dup_fn")) /* which MPI_COMM_DUP_FN stands for */
        ft_abi = mpich;
    return ft_abi.world != 0;
}

/* MPICH 5 only sends the abort, so the launcher's kill is waited for. */
void ft_abi_abort(int (*next)(ft_word, int), ft_word comm, int code)
{
    ft_log_drain();
    ft_sleep(2 * FT_MILLISECOND);
    next(comm, code);
    ft_sleep(FT_WAIT_KILL);
    syscall(SYS_exit_group, code);
    __builtin_unreachable();
}

/* The program's MPI: the few constants and calls that the shim itself needs, for each ABI. */
#pragma once

#include "shim/arch/processor.h"
#include "shim/core/rank.h"

enum ft_abi_family { FT_ABI_MPICH, FT_ABI_STANDARD, FT_ABI_OPEN_MPI };

/* The ways of making a datatype that HDF5 uses, and their close kin. */
enum ft_combiner {
    FT_TYPE_NAMED,
    FT_TYPE_DUP,
    FT_TYPE_CONTIGUOUS,
    FT_TYPE_VECTOR,
    FT_TYPE_HVECTOR,
    FT_TYPE_INDEXED,
    FT_TYPE_HINDEXED,
    FT_TYPE_INDEXED_BLOCK,
    FT_TYPE_HINDEXED_BLOCK,
    FT_TYPE_STRUCT,
    FT_TYPE_RESIZED,
    FT_TYPE_UNKNOWN,
};

struct ft_abi {
    enum ft_abi_family family;
    size_t handle_size;
    ft_word world, self, comm_null, request_null, type_null, byte, bitwise_or;
    ft_word errors_are_fatal, errors_return, errors_abort;
    /* ftshim's duplicate of `world`, which no receive of the program's can see. 0 without MPI_Init.
     */
    ft_word private_comm;
    ft_word status_ignore;
    size_t status_size;
    size_t source_offset; /* of MPI_SOURCE in a status; MPI_TAG follows it */
    int any_source, any_tag, thread_multiple, mode_read_only, mode_append, mode_exclusive,
        congruent, identical, unequal;
    int combiners[FT_TYPE_UNKNOWN];
};

/* Enough for all three ABIs. */
enum { FT_MPI_ERROR_STRING = 512, FT_MPI_LARGEST_STATUS = 32, FT_MPI_DATAREP_STRING = 128 };

/* ftshim's own messages, on the private communicator. */
enum { FT_TAG_FAILURE = 32767, FT_TAG_ANSWER = 32766, FT_TAG_MEETING = 32765 };

/* clang-format off */
#define FT_MPI_CALLS(X) \
    X(Abort) X(Comm_call_errhandler) X(Comm_compare) X(Comm_create_errhandler) \
    X(Comm_create_keyval) X(Comm_free_keyval) X(Comm_get_errhandler) X(Comm_group) X(Comm_idup) \
    X(Comm_rank) X(Comm_set_attr) X(Comm_set_errhandler) X(Comm_size) X(Comm_test_inter) \
    X(Errhandler_free) X(Error_string) X(Group_free) X(Group_translate_ranks) X(Iallreduce) \
    X(Igather) X(Iprobe) X(Isend) X(Query_thread) X(Recv) X(Request_free) X(Test) \
    X(Cancel) X(Comm_get_parent) X(Irecv) X(Comm_free) X(Group_rank) X(Group_size)
/* Only parallel files need these. */
#define FT_MPI_FILE_CALLS(X) \
    X(File_get_view) X(Get_count) X(Group_compare) X(Send) X(Type_free) \
    X(Type_get_contents) X(Type_get_envelope) X(Type_get_extent_x) X(Type_get_true_extent_x) \
    X(Type_size_x) X(Wait)
/* clang-format on */

/* The real PMPI_ functions. They are declared without parameters: pass handles as ft_word. */
struct ft_mpi {
#define FT_MPI_FIELD(name) int (*name)();
    FT_MPI_CALLS(FT_MPI_FIELD)
    FT_MPI_FILE_CALLS(FT_MPI_FIELD)
    FT_MPI_FIELD(Type_get_envelope_c) /* or NULL */
    bool has_file_calls;
};

extern FT_HIDDEN struct ft_abi ft_abi;
extern struct ft_mpi ft_mpi;

/* Fills in both. False if the program's MPI is of an unknown kind. */
bool ft_abi_detect(void);

/* Whether this rank's threads may be in MPI at the same time. */
static inline bool ft_abi_calls_may_overlap(void)
{
    int level = ft_abi.thread_multiple;

    ft_mpi.Query_thread(&level);
    return level == ft_abi.thread_multiple;
}

static inline ft_word ft_abi_handle(ft_word argument)
{
    return ft_abi.handle_size == sizeof(uint32_t) ? (uint32_t)argument : argument;
}

/* Element INDEX of the array of handles at ADDRESS. */
static inline ft_word ft_abi_handle_at(ft_word address, size_t index)
{
    return ft_abi.handle_size == sizeof(uint32_t) ? ((const uint32_t *)address)[index]
                                                  : ((const ft_word *)address)[index];
}

/* The source, then the tag, of the status at ADDRESS. */
static inline const int *ft_abi_envelope(ft_word address)
{
    return (const int *)(address + ft_abi.source_offset);
}

/* MPI_Abort, by the function NEXT and with no rescue. It ends the process even where MPI's returns.
 */
void ft_abi_abort(int (*next)(ft_word, int), ft_word comm, int code) __attribute__((noreturn));

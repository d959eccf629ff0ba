/* Compares the shim's idea of this MPI with its real header. */
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>

#include "shim/mpi/abi.h"

static int wrong;

#define SAME(ours, theirs)                                                                         \
    (wrong += (ft_word)(ours) != (ft_word)(theirs) && puts(#theirs " differs") >= 0)

int main(void)
{
    if (!ft_abi_detect())
        return 2;
    SAME(ft_abi.handle_size, sizeof(MPI_Comm));
    SAME(ft_abi.handle_size, sizeof(MPI_Request));
    SAME(sizeof(void *), sizeof(MPI_File));
    SAME(ft_abi.world, MPI_COMM_WORLD);
    SAME(ft_abi.self, MPI_COMM_SELF);
    SAME(ft_abi.comm_null, MPI_COMM_NULL);
    SAME(ft_abi.request_null, MPI_REQUEST_NULL);
    SAME(ft_abi.mode_append, MPI_MODE_APPEND);
    SAME(ft_abi.mode_exclusive, MPI_MODE_EXCL);
    SAME(ft_abi.type_null, MPI_DATATYPE_NULL);
    SAME(ft_abi.byte, MPI_BYTE);
    SAME(ft_abi.bitwise_or, MPI_BOR);
    SAME(ft_abi.errors_are_fatal, MPI_ERRORS_ARE_FATAL);
    SAME(ft_abi.errors_return, MPI_ERRORS_RETURN);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    SAME(ft_abi.errors_abort, MPI_ERRORS_ABORT);
#endif
    SAME(ft_abi.status_ignore, MPI_STATUS_IGNORE);
    SAME(ft_abi.status_ignore, MPI_STATUSES_IGNORE);
    SAME(ft_abi.status_size, sizeof(MPI_Status));
    SAME(ft_abi.source_offset, offsetof(MPI_Status, MPI_SOURCE));
    SAME(ft_abi.source_offset + sizeof(int), offsetof(MPI_Status, MPI_TAG));
    SAME(ft_abi.any_source, MPI_ANY_SOURCE);
    SAME(ft_abi.any_tag, MPI_ANY_TAG);
    SAME(ft_abi.thread_multiple, MPI_THREAD_MULTIPLE);
    SAME(ft_abi.mode_read_only, MPI_MODE_RDONLY);
    SAME(ft_abi.identical, MPI_IDENT);
    SAME(ft_abi.congruent, MPI_CONGRUENT);
    SAME(ft_abi.unequal, MPI_UNEQUAL);
#define COMBINER(name) SAME(ft_abi.combiners[FT_TYPE_##name], MPI_COMBINER_##name)
    COMBINER(NAMED);
    COMBINER(DUP);
    COMBINER(CONTIGUOUS);
    COMBINER(VECTOR);
    COMBINER(HVECTOR);
    COMBINER(INDEXED);
    COMBINER(HINDEXED);
    COMBINER(INDEXED_BLOCK);
    COMBINER(HINDEXED_BLOCK);
    COMBINER(STRUCT);
    COMBINER(RESIZED);
    SAME(sizeof(MPI_Offset) + sizeof(MPI_Count) + sizeof(MPI_Aint), 3 * sizeof(int64_t));
    SAME(FT_MPI_DATAREP_STRING >= MPI_MAX_DATAREP_STRING, true);
    SAME(FT_MPI_ERROR_STRING >= MPI_MAX_ERROR_STRING, true);
    SAME(FT_MPI_LARGEST_STATUS >= sizeof(MPI_Status), true);
    SAME(MPI_PROC_NULL < 0 && MPI_UNDEFINED < 0, true);
    return wrong || MPI_Initialized(&wrong);
}

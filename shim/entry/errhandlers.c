/* The calls that get and set MPI's error handlers. */
#include "shim/core/rank.h"
#include "shim/lookup/objects.h"
#include "shim/mpi/errors.h"

#define ACCESSOR(name, action, object)                                                             \
    FT_EXPORT int name(ft_word handle, ft_word handler)                                            \
    {                                                                                              \
        static void *cache;                                                                        \
                                                                                                   \
        return action(ft_objects_next(&cache, __func__), object, handle, handler);                 \
    }
#define ACCESSORS(get, set, object)                                                                \
    ACCESSOR(MPI_##get, ft_errors_get, object)                                                     \
    ACCESSOR(PMPI_##get, ft_errors_get, object)                                                    \
    ACCESSOR(MPI_##set, ft_errors_set, object)                                                     \
    ACCESSOR(PMPI_##set, ft_errors_set, object)

ACCESSORS(Comm_get_errhandler, Comm_set_errhandler, FT_ERRORS_COMM)
ACCESSORS(Errhandler_get, Errhandler_set, FT_ERRORS_COMM)
ACCESSORS(Win_get_errhandler, Win_set_errhandler, FT_ERRORS_WINDOW)
ACCESSORS(File_get_errhandler, File_set_errhandler, FT_ERRORS_FILE)

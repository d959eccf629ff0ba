/* The calls that begin and end MPI. Fortran bindings and other tools call the PMPI_ names. */
#include "shim/rescue/lifecycle.h"
#include "shim/entry/wrapper.h"
#include "shim/lookup/objects.h"

static int initialize(const char *name, const ft_word arguments[4])
{
    size_t size;
    const char *call_names = ft_wrapper_names(&size);

    return ft_lifecycle_init(name, arguments, call_names, size);
}

#define LIFECYCLE(prefix)                                                                          \
    FT_EXPORT int prefix##Init(ft_word argc, ft_word argv)                                         \
    {                                                                                              \
        return initialize(__func__, (ft_word[4]){argc, argv});                                     \
    }                                                                                              \
    FT_EXPORT int prefix##Init_thread(ft_word argc, ft_word argv, ft_word wanted, ft_word given)   \
    {                                                                                              \
        return initialize(__func__, (ft_word[4]){argc, argv, wanted, given});                      \
    }                                                                                              \
    FT_EXPORT int prefix##Session_init(ft_word info, ft_word handler, ft_word session)             \
    {                                                                                              \
        int (*next)(ft_word, ft_word, ft_word) = ft_objects_resolve(__func__);                     \
                                                                                                   \
        ft_lifecycle_note_session();                                                               \
        return next(info, handler, session);                                                       \
    }                                                                                              \
    FT_EXPORT int prefix##Finalize(void)                                                           \
    {                                                                                              \
        return ft_lifecycle_finalize(__func__);                                                    \
    }                                                                                              \
    FT_EXPORT int prefix##Abort(ft_word comm, int code)                                            \
    {                                                                                              \
        return ft_lifecycle_abort(__func__, comm, code);                                           \
    }

LIFECYCLE(MPI_)
LIFECYCLE(PMPI_)

/* The calls that begin and end MPI. Fortran bindings and other tools call the PMPI_ names. */
#include "shim/lifecycle/lifecycle.h"
#include "shim/entry/wrapper.h"
#include "shim/lookup/objects.h"

static int initialize(const char *name, const ft_word arguments[4])
{
    ft_rank.call_names = ft_wrapper_names(&ft_rank.call_names_size);
    return ft_lifecycle_init(name, arguments);
}

static int begin_session(const char *name, const ft_word arguments[3])
{
    ft_rank.call_names = ft_wrapper_names(&ft_rank.call_names_size);
    return ft_sessions_begin(ft_objects_resolve(name), arguments);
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
        return begin_session(__func__, (ft_word[3]){info, handler, session});                      \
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

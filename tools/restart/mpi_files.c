#include "tools/restart/mpi_files.h"

#include <fnmatch.h>
#include <string.h>

#include "common/base.h"

bool ft_is_mpi_file(const char *path)
{
    static const char *const globs[] = {
        "ompi.*.*",  "openmpi-sessions-*", "prte.*.*",        "prterun.*.*",  "pmix.*.*",
        "pmix-*",    "pmix_dstor_*",       "vader_segment.*", "sm_segment.*", "mpich_sh*",
        "ucx_shm_*", "psm[23]_shm*",       "Intel_MPI_*",     "__KMP_*",      "*.locktest.*",
        ".*.shfp.*", "*_cid-*.sm"};

    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        for (size_t i = 0; i < FT_COUNT(globs); i++)
            if (fnmatch(globs[i], slash + 1, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return true;
    return false;
}

/* The libc calls that rename, delete and make names. */
#include "common/kernel.h"
#include "shim/core/rank.h"
#include "shim/lookup/libc.h"
#include "shim/signal/moves.h"
#include "shim/versions/moving.h"

/* What follows a protected file, and what logs the act. A deletion has no FROM. */
struct change {
    struct ft_move *move;
    uint64_t act;
    bool swaps;
};

static struct change begin(int from_directory, const char *from, int to_directory, const char *to,
                           bool swaps)
{
    uint64_t act = from ? ft_moving_rename(from_directory, from, to_directory, to, swaps)
                        : ft_moving_delete(to_directory, to);

    return (struct change){ft_moves_begin(from_directory, from, to_directory, to), act, swaps};
}

static int end(struct change change, int result)
{
    ft_moves_end(change.move, result == 0, change.swaps);
    return ft_moving_end(change.act, result);
}

/* glibc has it only from 2.28 on. */
FT_EXPORT int renameat2(int from_directory, const char *from, int to_directory, const char *to,
                        unsigned flags)
{
    struct change change =
        begin(from_directory, from, to_directory, to, flags & FT_RENAME_EXCHANGE);

    return end(change, (int)syscall(__NR_renameat2, from_directory, from, to_directory, to, flags));
}

FT_EXPORT int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    struct change change = begin(from_directory, from, to_directory, to, false);

    return end(change, FT_LIBC(renameat)(from_directory, from, to_directory, to));
}

FT_EXPORT int rename(const char *from, const char *to)
{
    struct change change = begin(AT_FDCWD, from, AT_FDCWD, to, false);

    return end(change, FT_LIBC(rename)(from, to));
}

FT_EXPORT int unlinkat(int directory, const char *name, int flags)
{
    struct change change = begin(AT_FDCWD, NULL, directory, name, false);

    return end(change, FT_LIBC(unlinkat)(directory, name, flags));
}

FT_EXPORT int unlink(const char *name)
{
    struct change change = begin(AT_FDCWD, NULL, AT_FDCWD, name, false);

    return end(change, FT_LIBC(unlink)(name));
}

FT_EXPORT int remove(const char *name)
{
    struct change change = begin(AT_FDCWD, NULL, AT_FDCWD, name, false);

    return end(change, FT_LIBC(remove)(name));
}

FT_EXPORT int mkdir(const char *name, mode_t mode)
{
    uint64_t act = ft_moving_make_folder(AT_FDCWD, name);

    return ft_moving_end(act, FT_LIBC(mkdir)(name, mode));
}

FT_EXPORT int mkdirat(int directory, const char *name, mode_t mode)
{
    uint64_t act = ft_moving_make_folder(directory, name);

    return ft_moving_end(act, FT_LIBC(mkdirat)(directory, name, mode));
}

FT_EXPORT int symlink(const char *target, const char *name)
{
    uint64_t act = ft_moving_make_name(AT_FDCWD, name);

    return ft_moving_end(act, FT_LIBC(symlink)(target, name));
}

FT_EXPORT int symlinkat(const char *target, int directory, const char *name)
{
    uint64_t act = ft_moving_make_name(directory, name);

    return ft_moving_end(act, FT_LIBC(symlinkat)(target, directory, name));
}

FT_EXPORT int link(const char *existing, const char *name)
{
    uint64_t act = ft_moving_make_name(AT_FDCWD, name);

    return ft_moving_end(act, FT_LIBC(link)(existing, name));
}

FT_EXPORT int linkat(int from_directory, const char *existing, int directory, const char *name,
                     int flags)
{
    uint64_t act = ft_moving_make_name(directory, name);

    return ft_moving_end(act, FT_LIBC(linkat)(from_directory, existing, directory, name, flags));
}

/* The libc calls that rename and delete. */
#include "common/kernel.h"
#include "shim/core/rank.h"
#include "shim/lookup/libc.h"
#include "shim/signal/moves.h"
#include "shim/signal/written.h"

static int ended(struct ft_move *move, int result, unsigned flags)
{
    ft_moves_end(move, result == 0, flags & FT_RENAME_EXCHANGE);
    return result;
}

static int renamed(int result, int directory, const char *name)
{
    if (result == 0)
        ft_written_note_rename(directory, name);
    return result;
}

/* glibc has it only from 2.28 on. */
FT_EXPORT int renameat2(int from_directory, const char *from, int to_directory, const char *to,
                        unsigned flags)
{
    struct ft_move *move = ft_moves_begin(from_directory, from, to_directory, to);

    int result = (int)syscall(__NR_renameat2, from_directory, from, to_directory, to, flags);

    return renamed(ended(move, result, flags), to_directory, to);
}

FT_EXPORT int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    struct ft_move *move = ft_moves_begin(from_directory, from, to_directory, to);

    return renamed(ended(move, FT_LIBC(renameat)(from_directory, from, to_directory, to), 0),
                   to_directory, to);
}

FT_EXPORT int rename(const char *from, const char *to)
{
    struct ft_move *move = ft_moves_begin(AT_FDCWD, from, AT_FDCWD, to);

    return renamed(ended(move, FT_LIBC(rename)(from, to), 0), AT_FDCWD, to);
}

FT_EXPORT int unlinkat(int directory, const char *name, int flags)
{
    struct ft_move *move = ft_moves_begin(AT_FDCWD, NULL, directory, name);

    return ended(move, FT_LIBC(unlinkat)(directory, name, flags), 0);
}

FT_EXPORT int unlink(const char *name)
{
    struct ft_move *move = ft_moves_begin(AT_FDCWD, NULL, AT_FDCWD, name);

    return ended(move, FT_LIBC(unlink)(name), 0);
}

FT_EXPORT int remove(const char *name)
{
    struct ft_move *move = ft_moves_begin(AT_FDCWD, NULL, AT_FDCWD, name);

    return ended(move, FT_LIBC(remove)(name), 0);
}

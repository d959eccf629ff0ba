#include "shim/signal/moves.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "common/deadlines.h"
#include "common/kernel.h"
#include "shim/core/threads.h"
#include "shim/signal/naming.h"

static struct ft_move *_Atomic newest;
static struct ft_move *_Atomic spare; /* mapping one costs more than the rename does */

static struct ft_move *new_move(void)
{
    struct ft_move *move = atomic_exchange(&spare, NULL);

    if (!move)
        move = mmap(NULL, sizeof *move, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return move == MAP_FAILED ? NULL : move;
}

static int open_folder(int directory, const char *name)
{
    return (int)syscall(SYS_openat, directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The name is the one that ft_record_stem gives. */
static bool has_record(const struct stat *status)
{
    const struct ft_slot *slot = ft_rank.slot;
    char name[48];
    char *end = ft_naming_put_number(name, status->st_dev, 16);
    bool found = false;

    *end++ = '-';
    memcpy(ft_naming_put_number(end, status->st_ino, 16), ".record", sizeof ".record");
    for (size_t at = 0; !found && at < slot->states_length; at += strlen(slot->states + at) + 1) {
        int state = open_folder(AT_FDCWD, slot->states + at);

        found = state >= 0 && faccessat(state, name, F_OK, 0) == 0;
        if (state >= 0)
            syscall(SYS_close, state);
    }
    return found;
}

static bool concerns_us(int directory, const char *name, struct stat *status)
{
    if (!name || ft_kernel_stat(directory, name, status, AT_SYMLINK_NOFOLLOW) < 0) {
        *status = (struct stat){0};
        return false;
    }
    return S_ISREG(status->st_mode) && has_record(status);
}

struct ft_move *ft_moves_begin(int from_directory, const char *from, int to_directory,
                               const char *to)
{
    struct ft_move *move = NULL;
    struct stat moved;
    struct stat replaced;
    int saved = errno;
    bool concerned;

    if (!ft_rank_is_this_process())
        return NULL;
    concerned = concerns_us(from_directory, from, &moved);
    concerned |= concerns_us(to_directory, to, &replaced);
    if (concerned || S_ISDIR(moved.st_mode) || (from && S_ISDIR(replaced.st_mode)))
        move = new_move();
    if (move) {
        move->from.status = moved;
        move->to.status = replaced;
        ft_naming_current(move->current);
        ft_naming_resolve(move->from.path, from_directory, from, move->current);
        ft_naming_resolve(move->to.path, to_directory, to, move->current);
    }
    errno = saved;
    return move;
}

static void let_go(struct ft_move *move)
{
    if (--move->holders)
        ft_futex_wake(&move->holders);
    else if ((move = atomic_exchange(&spare, move)))
        munmap(move, sizeof *move);
}

void ft_moves_end(struct ft_move *move, bool happened, bool swapped)
{
    struct ft_stopwatch watch = {0};
    int saved = errno;

    if (!move)
        return;
    move->holders = happened ? 2 : 1;
    if (happened) {
        move->swapped = swapped;
        for (move->next = newest; !atomic_compare_exchange_strong(&newest, &move->next, move);)
            continue;
        ft_slot_ring(ft_rank.slot);
    }
    while (move->holders == 2 && !ft_thread_current->in_store &&
           ft_stopwatch_read(&watch) < FT_WAIT_MOVE)
        ft_futex_wait(&move->holders, 2, FT_WAIT_MOVE / 10);
    let_go(move);
    errno = saved;
}

bool ft_moves_are_waiting(void)
{
    return newest != NULL;
}

void ft_moves_take(void (*apply)(const struct ft_move *move))
{
    struct ft_move *oldest = NULL;

    for (struct ft_move *move = atomic_exchange(&newest, NULL), *older; move; move = older) {
        older = move->next;
        move->next = oldest;
        oldest = move;
    }
    for (struct ft_move *move = oldest, *newer; move; move = newer) {
        newer = move->next;
        apply(move);
        let_go(move);
    }
}

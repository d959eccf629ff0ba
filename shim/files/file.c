#include "shim/files/file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/io.h"
#include "common/log.h"
#include "common/sys.h"
#include "shim/core/threads.h"

static struct ft_file *first;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static int depth;

void ft_files_lock(void)
{
    pthread_mutex_lock(&lock);
    if (depth++ == 0 && ft_threads_self())
        ft_thread_current->in_store = true;
}

bool ft_files_try_lock(void)
{
    struct timespec deadline = ft_timespec(ft_wall_time() + 10 * FT_MILLISECOND);

    if (pthread_mutex_timedlock(&lock, &deadline) != 0)
        return false;
    ft_files_lock();
    pthread_mutex_unlock(&lock);
    return true;
}

void ft_files_unlock(void)
{
    if (--depth == 0)
        ft_thread_current->in_store = false;
    pthread_mutex_unlock(&lock);
}

static _Atomic bool is_barred;

bool ft_files_bar_if_none(void)
{
    if (first || !ft_files_try_lock())
        return false;
    is_barred = !first && !ft_rank.parallel_files;
    ft_files_unlock();
    return is_barred;
}

void ft_files_lift_bar(void)
{
    is_barred = false;
}

void ft_files_lock_to_open(void)
{
    for (ft_files_lock(); is_barred && depth == 1 && !ft_thread_current->failing; ft_files_lock()) {
        ft_files_unlock();
        ft_sleep(FT_MILLISECOND);
    }
}

uint64_t ft_files_writes(void)
{
    return ft_rank.active ? ft_rank.slot->writes + ft_rank.slot->own_writes : 0;
}

struct ft_file *ft_files_first(void)
{
    return first;
}

void ft_files_add(struct ft_file *file)
{
    file->next = first;
    first = file;
    ft_rank.slot->open_files++;
}

void ft_files_remove(struct ft_file *file)
{
    struct ft_file **link = &first;

    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    ft_rank.slot->open_files--;
}

static void give_up_claim(struct ft_file *file)
{
    ft_io_close(&file->record_fd);
    if (file->claim)
        munmap(file->claim, 1);
    file->claim = NULL;
}

/* A forked child must not keep the claims alive. */
void ft_files_forget(void)
{
    FT_EACH_FILE (file)
        give_up_claim(file);
    first = NULL;
}

void ft_file_warn(const struct ft_file *file, const char *reason)
{
    static bool warned;

    if (!warned)
        ft_log_info("warning: %s cannot be rolled back until it is next flushed or closed: %s",
                    file->record.path, reason);
    warned = true;
}

void ft_file_charge(struct ft_file *file)
{
    uint64_t bytes =
        ft_journal_bytes(&file->journal) + (file->journal.current ? file->previous_bytes : 0);

    if (bytes != file->charged)
        file->state->disk->entries += (int64_t)(bytes - file->charged);
    file->charged = bytes;
}

void ft_file_settle(struct ft_file *file)
{
    ft_file_charge(file);
    if (file->claim)
        ft_journal_rest(&file->journal);
}

/* A mapping keeps a file open, and so keeps its lock, as a descriptor does. */
void ft_file_spare_descriptors(struct ft_file *file)
{
    void *claim = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file->record_fd, 0);

    if (claim == MAP_FAILED)
        return;
    file->claim = claim;
    ft_io_close(&file->record_fd);
    ft_journal_rest(&file->journal);
}

bool ft_files_spare_descriptors(void)
{
    bool any = false;

    FT_EACH_FILE (file)
        if (file->record_fd >= 0 && !file->mpi_handle) {
            ft_file_spare_descriptors(file);
            any |= file->record_fd < 0;
        }
    return any;
}

void ft_file_drop_previous(struct ft_file *file, bool is_needed)
{
    struct ft_error ignored;
    char path[PATH_MAX];

    if (file->previous_bytes && ft_record_previous(path, file->stem, &ignored) == 0)
        ft_sys_unlink(path);
    file->previous_bytes = 0;
    ft_file_flag(file, is_needed ? FT_RECORD_NO_PREVIOUS : 0, FT_RECORD_NO_PREVIOUS);
    ft_file_charge(file);
}

void ft_file_stop_following(struct ft_file *file)
{
    if (file->journal.current)
        ft_journal_close(&file->journal);
    give_up_claim(file);
    ft_file_settle(file);
}

void ft_file_fault(struct ft_file *file, enum ft_fault fault)
{
    if (file->journal.current)
        ft_journal_drop(&file->journal, fault);
    else if (file->stem && !file->guest && !file->sealed)
        ft_journal_remove(file->stem);
    ft_file_settle(file);
}

static void store_record(struct ft_file *file)
{
    struct ft_record stored;
    struct ft_error ignored;
    int fd = file->claim ? ft_record_open(file->stem, O_RDWR, &stored, &ignored) : file->record_fd;

    if (fd >= 0)
        ft_record_write(fd, &file->record);
    if (file->claim)
        ft_io_close(&fd);
}

void ft_file_flag(struct ft_file *file, uint32_t set, uint32_t cleared)
{
    uint32_t before = file->record.flags;

    file->record.flags = (before & ~cleared) | set;
    if (file->record.flags != before)
        store_record(file);
}

void ft_file_set_kind(struct ft_file *file, enum ft_kind kind)
{
    if (file->record.kind == kind)
        return;
    file->record.kind = kind;
    store_record(file);
}

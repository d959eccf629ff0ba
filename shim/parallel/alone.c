#include "shim/parallel/alone.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/cgroup.h"
#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "common/sys.h"
#include "shim/lookup/libc.h"
#include "shim/mpi/abi.h"
#include "shim/parallel/identifiers.h"
#include "shim/signal/handlers.h"

enum { CONFIG_VERSION = 1, PROCESS_0_ONLY = 0, DISTRIBUTED = 1 };

static struct {
    struct ft_parallel *parallel;
    struct ft_backlog backlog;
    uint64_t size; /* that the file would have */
    int64_t count; /* of the last read or write */
    void *escape[5];
    bool abandoned; /* in this process, whose HDF5 is therefore in the middle of a call */
} flush;

int ft_alone_refuse(void)
{
    flush.abandoned = true;
    __builtin_longjmp(flush.escape, 1);
}

static void transfer(const ft_word *arguments, bool writes)
{
    uint64_t offset = arguments[1];
    char *buffer = (char *)arguments[2];
    size_t length = (int)arguments[3];
    ssize_t count = writes ? 0 : ft_io_read(flush.parallel->shard.data_fd, buffer, length, offset);

    if (ft_abi_handle(arguments[4]) != ft_abi.byte || count < 0 ||
        (writes && length && !ft_backlog_add(&flush.backlog, offset, buffer, length)))
        ft_alone_refuse();
    flush.count =
        (int64_t)(writes ? length
                         : ft_backlog_correct(&flush.backlog, offset, buffer, length, count));
    if (writes)
        flush.size = ft_max(flush.size, offset + length);
    ft_rank.slot->own_writes++;
}

int ft_alone_answer(const char *call, const ft_word *arguments)
{
    if (strncmp(call, "File_", strlen("File_")) == 0 && arguments[0] != flush.parallel->handle)
        return ft_alone_refuse();
    if (strcmp(call, "File_write_at") == 0 || strcmp(call, "File_read_at") == 0)
        transfer(arguments, strcmp(call, "File_write_at") == 0);
    else if (strcmp(call, "File_get_size") == 0)
        *(uint64_t *)arguments[1] = flush.size;
    else if (strcmp(call, "File_set_size") == 0)
        flush.size = arguments[1];
    else if (strcmp(call, "Get_elements_x") == 0)
        *(int64_t *)arguments[2] = flush.count;
    else if (strcmp(call, "Get_elements") == 0)
        *(int *)arguments[2] = (int)flush.count;
    else if (strcmp(call, "Type_size") == 0 && ft_abi_handle(arguments[0]) == ft_abi.byte)
        *(int *)arguments[1] = 1;
    else if (strcmp(call, "Type_size_x") == 0 && ft_abi_handle(arguments[0]) == ft_abi.byte)
        *(int64_t *)arguments[1] = 1;
    else if (strcmp(call, "Barrier") != 0 && strcmp(call, "File_sync") != 0 &&
             !(strcmp(call, "Bcast") == 0 && (int)arguments[3] == 0))
        return ft_alone_refuse();
    return 0;
}

/* The strategy is the last member of a struct whose layout differs between builds. */
static bool have_member_0_write(const struct ft_library *library, ft_hid file)
{
    _Alignas(8) int config[1024];
    size_t last = FT_COUNT(config) - 1;

    memset(config, 0xff, sizeof config);
    config[0] = CONFIG_VERSION;
    if (ft_hdf5(library)->H5Fget_mdc_config(file, config) < 0)
        return false;
    while (config[last] == -1)
        last--;
    if (config[last] != PROCESS_0_ONLY && config[last] != DISTRIBUTED)
        return false;
    config[last] = PROCESS_0_ONLY;
    return ft_hdf5(library)->H5Fset_mdc_config(file, config) >= 0;
}

static __attribute__((noinline)) bool have_hdf5_flush(void)
{
    const struct ft_library *library = flush.parallel->open.library;
    struct ft_hdf5_errors errors = ft_hdf5_set_errors_aside(library);
    ft_hid file = ft_identifiers_of(flush.parallel);
    bool flushed =
        file >= 0 && have_member_0_write(library, file) && ft_hdf5(library)->H5Fflush(file, 0) >= 0;

    if (file >= 0)
        ft_hdf5(library)->H5Idec_ref(file);
    ft_hdf5_restore(library, errors);
    return flushed;
}

/* It has the old bytes too, for a rescue in place whose verifier then rejects the flush. */
static bool store(const struct ft_parallel *parallel, uint64_t real_size)
{
    const struct ft_shard_writer *shard = &parallel->shard;
    struct ft_shard_writer last = {
        .data_fd = shard->data_fd, .limit = shard->limit, .header = shard->header};
    struct ft_error ignored;
    char path[PATH_MAX];
    bool stored;

    if (ft_shard_path(path, parallel->state->path, shard->header.epoch, FT_SHARD_LAST, &ignored) <
            0 ||
        (last.fd = ft_io_open_own(path, O_RDWR | O_CREAT | O_TRUNC, &ignored)) < 0)
        return false;
    last.header.first = shard->header.commit.number;
    last.header.commit =
        (struct ft_commit){last.header.first + 1, flush.size, ft_wall_time(), FT_AUTHOR_FTSHIM, 0};
    last.header.fault = FT_FAULT_NONE;
    last.header.size = ft_min(real_size, flush.size);
    last.header.counts.frees = parallel->open.frees;
    stored = ft_shard_begin(&last) == 0;
    last.kept = shard->kept;
    ft_shard_save(&last, (struct ft_cells){flush.size, INT64_MAX, INT64_MAX, 1},
                  FT_LOGICAL_TIME_LAST, NULL);
    for (const struct ft_deferred *write = flush.backlog.first; write; write = write->next) {
        ft_shard_save(&last, (struct ft_cells){write->offset, write->length, write->length, 1},
                      FT_LOGICAL_TIME_LAST, NULL);
        ft_shard_add_new(&last, write->offset, write->bytes, write->length);
        ft_rank.slot->own_writes++;
    }
    stored &= ft_shard_secure(&last) == 0;
    last.header.commit.flags = FT_COMMIT_FINAL;
    stored = stored && ft_shard_write_header(&last) == 0 &&
             (!ft_parallel_spans(parallel) || ft_sys_fsync(last.fd) == 0);
    free(last.seen);
    ft_io_close(&last.fd);
    return stored;
}

static bool flush_here(struct ft_parallel *parallel)
{
    static struct stat status;
    static bool flushed;

    ft_parallel_revalidate(parallel);
    if (flush.abandoned || ft_sys_fstat(parallel->shard.data_fd, &status) < 0)
        return false;
    flush.parallel = parallel;
    flush.size = status.st_size;
    ft_thread_duty.is_alone = true;
    flushed = false;
    if (!__builtin_setjmp(flush.escape))
        flushed = have_hdf5_flush();
    ft_thread_duty.is_alone = false;
    flushed = flushed && store(flush.parallel, status.st_size);
    while (flush.backlog.first)
        ft_backlog_remove_first(&flush.backlog);
    return flushed;
}

void ft_alone_flush(struct ft_parallel *parallel)
{
    parallel->open.fenced = parallel->open.has_last = true;
    if (!flush_here(parallel))
        ft_log_debug("rank %d could not flush a parallel file alone", ft_rank.number);
}

static void leave_quietly(int signal)
{
    syscall(SYS_exit_group, signal);
}

static void flush_as_copy(struct ft_parallel *parallel)
{
    sigset_t blocked;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, false);
    sigfillset(&blocked);
    for (int signal = 1; signal < NSIG; signal++)
        if (ft_handler_is_for_fault(signal) || signal == SIGABRT) {
            FT_LIBC(sigaction)(signal, &(struct sigaction){.sa_handler = leave_quietly}, NULL);
            sigdelset(&blocked, signal);
        }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    ft_thread_current = &ft_threads.unknown;
    ft_thread_duty.is_sentinel = true;
    leave_quietly(!flush_here(parallel));
}

static bool holds_memory_back_from_children(void)
{
    FILE *mappings = FT_LIBC(fopen)("/proc/thread-self/smaps", "re");
    bool any = !mappings;
    char line[256];

    while (!any && fgets(line, sizeof line, mappings))
        any = strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0 && strstr(line, " dc");
    if (mappings)
        FT_LIBC(fclose)(mappings);
    return any;
}

/* In bytes; INT64_MAX if the kernel does not say. */
static uint64_t memory_that_is(const char *key)
{
    char text[2048];
    const char *line =
        ft_io_read_text("/proc/thread-self/status", text, sizeof text) ? strstr(text, key) : NULL;

    return line ? 1024 * strtoull(line + strlen(key), NULL, 10) : INT64_MAX;
}

/* Network cards and GPUs pin memory. The kernel gives a child a second copy of all that at once,
 * unless it is held back, and then the child may lack even its stack. Not all pinned memory is
 * counted as such, so there must also be room for a copy of everything. */
static bool can_be_copied(void)
{
    return !memory_that_is("VmPin:") && !memory_that_is("VmLck:") &&
           memory_that_is("VmRSS:") < ft_cgroup_memory_room() / 2 &&
           !holds_memory_back_from_children();
}

/* A bare clone runs none of the program's fork handlers, and its end raises no SIGCHLD. */
bool ft_alone_flush_copy(struct ft_parallel *parallel)
{
    pid_t copy = can_be_copied() ? (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0) : -1;
    struct ft_stopwatch idle = {0};
    uint64_t writes = 0;
    int status = -1;

    if (copy == 0)
        flush_as_copy(parallel);
    parallel->open.has_last = true;
    while (copy > 0 && waitpid(copy, &status, __WCLONE | WNOHANG) == 0) {
        if (writes != ft_rank.slot->own_writes)
            idle = (struct ft_stopwatch){0};
        writes = ft_rank.slot->own_writes;
        if (ft_stopwatch_read(&idle) > FT_WAIT_FLUSH_ALONE(ft_rank_timeout()))
            kill(copy, SIGKILL);
        ft_sleep(FT_MILLISECOND / 5);
    }
    if (status != 0)
        ft_log_debug("a copy of rank %d could not flush a parallel file", ft_rank.number);
    return status == 0;
}

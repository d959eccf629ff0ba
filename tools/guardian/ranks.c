#include "tools/guardian/ranks.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "store/io.h"
#include "tools/guardian/link.h"
#include "tools/run/process.h"
#include "tools/run/words.h"

enum { MOST_RANKS = 4096, MOST_STRANGERS = 1024 };

struct ft_local *_Atomic ft_ranks;
struct ft_welcome ft_ranks_welcome;

static struct ft_local *strangers;

static bool has_hung_up(const struct ft_local *rank, int64_t patience)
{
    struct timespec time = ft_timespec(patience);

    return ppoll(&(struct pollfd){.fd = rank->socket}, 1, &time, NULL) > 0;
}

bool ft_ranks_has_succeeded(const struct ft_local *rank)
{
    return !rank->slot->failure.ready &&
           (rank->slot->phase == FT_PHASE_EXITING || rank->excused ||
            (rank->dead && rank->replaced && rank->slot->phase == FT_PHASE_FINALIZED));
}

/* The kernel marks the mutex of a dying rank before any thread here has had time to wake. */
static bool another_has_died(const struct ft_local *self)
{
    FT_EACH_RANK (rank) {
        int word = __atomic_load_n(&rank->slot->alive.__data.__lock, __ATOMIC_RELAXED);

        if (rank != self && rank->slot->sentinel && rank->slot->phase != FT_PHASE_EXITING &&
            ((word & FUTEX_OWNER_DIED) || (word & FUTEX_TID_MASK) != (int)rank->slot->sentinel))
            return true;
    }
    return false;
}

/* Since Linux 6.12, only a thread with a shorter slice preempts a spinning rank when it wakes. */
static void ask_to_wake_promptly(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {.size = sizeof attributes,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .slice = FT_MILLISECOND / 10};

    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* A launcher learns of a death when the rank's descriptors close, and then kills the rest. So a
 * rank that died alone until that moment was the first. */
static void *watch_for_death(void *argument)
{
    struct ft_local *rank = argument;
    bool alone;

    ask_to_wake_promptly();
    while (!rank->slot->sentinel && !has_hung_up(rank, FT_MILLISECOND))
        continue;
    if (rank->slot->sentinel)
        pthread_mutex_lock(&rank->slot->alive);
    alone = !another_has_died(rank);
    rank->dying = true;
    for (int i = 0; i < 20000; i++) {
        bool contested = another_has_died(rank);

        if (has_hung_up(rank, i ? FT_MILLISECOND / 10 : 0))
            break;
        alone &= !contested;
    }
    rank->first_to_die = alone;
    for (int i = 0; (rank->replaced = ft_process_examine(rank->pid).alive) && i < 200 &&
                    rank->slot->phase != FT_PHASE_EXITING;
         i++)
        ft_sleep(FT_MILLISECOND);
    rank->dead = true;
    ft_guardian_wake();
    return NULL;
}

static int receive_hello(const struct ft_local *rank, struct ft_hello *hello)
{
    int fd;
    ssize_t count = ft_io_receive(rank->socket, hello, sizeof *hello, &fd);
    if (count != sizeof *hello || hello->slot_size != sizeof(struct ft_slot) || hello->rank < 0 ||
        hello->rank >= ft_guardian.job.ranks ||
        !ft_link_secret_matches(hello->secret, ft_guardian.job.secret))
        ft_io_close(&fd);
    return fd;
}

static int shared_disks(void)
{
    static int fd = -1;

    if (fd < 0 && (fd = memfd_create("ftshim-disks", MFD_CLOEXEC)) >= 0 &&
        ftruncate(fd, sizeof(struct ft_disks)) < 0)
        ft_io_close(&fd);
    return fd;
}

static bool admit(struct ft_local *rank)
{
    struct ft_hello hello;
    int fd = receive_hello(rank, &hello);
    void *slot = fd < 0 ? MAP_FAILED
                        : mmap(NULL, ft_slot_size(ft_guardian.job.ranks), PROT_READ | PROT_WRITE,
                               MAP_SHARED, fd, 0);

    ft_io_close(&fd);
    if (slot == MAP_FAILED)
        return false;
    ft_io_send(rank->socket, &ft_ranks_welcome, sizeof ft_ranks_welcome, shared_disks());
    if (!ft_ranks_welcome.accepted)
        _exit(0);
    rank->slot = slot;
    rank->number = hello.rank;
    rank->birth = ft_process_examine(rank->pid).birth;
    rank->next = ft_ranks;
    ft_ranks = rank;
    ft_guardian_thread(watch_for_death, rank);
    return true;
}

static void accept_stranger(void)
{
    struct ft_local *rank = calloc(1, sizeof *rank);
    int fd = accept4(FT_GUARDIAN_LISTENER, NULL, NULL, SOCK_CLOEXEC);
    socklen_t length = sizeof(struct ucred);
    struct ucred peer;

    if (!rank || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0 ||
        peer.uid != geteuid()) {
        ft_io_close(&fd);
        free(rank);
        return;
    }
    *rank =
        (struct ft_local){.next = strangers, .socket = fd, .pid = peer.pid, .connected = ft_now()};
    strangers = rank;
}

static void sift_strangers(void)
{
    int count = 0;

    for (struct ft_local **link = &strangers; *link;) {
        struct ft_local *rank = *link;
        bool spoke = poll(&(struct pollfd){.fd = rank->socket, .events = POLLIN}, 1, 0) > 0;

        if (!spoke && ++count < MOST_STRANGERS && ft_now() - rank->connected < 60 * FT_SECOND) {
            link = &rank->next;
            continue;
        }
        *link = rank->next;
        if (!spoke || !admit(rank)) {
            close(rank->socket);
            free(rank);
        }
    }
}

void ft_ranks_wait(struct pollfd extra, int milliseconds)
{
    static struct pollfd polled[3 + MOST_RANKS + MOST_STRANGERS];
    size_t count = 0;
    eventfd_t wakeups;
    char bell;

    polled[count++] = (struct pollfd){.fd = FT_GUARDIAN_LISTENER, .events = POLLIN};
    polled[count++] = (struct pollfd){.fd = ft_guardian.wakeup, .events = POLLIN};
    polled[count++] = extra;
    FT_EACH_RANK (rank)
        if (!rank->hung_up && count < FT_COUNT(polled))
            polled[count++] = (struct pollfd){.fd = rank->socket, .events = POLLIN};
    for (const struct ft_local *rank = strangers; rank && count < FT_COUNT(polled);
         rank = rank->next)
        polled[count++] = (struct pollfd){.fd = rank->socket, .events = POLLIN};
    if (poll(polled, count, milliseconds) <= 0)
        return;
    eventfd_read(ft_guardian.wakeup, &wakeups);
    FT_EACH_RANK (rank)
        for (ssize_t got = 1; !rank->hung_up && got > 0;) {
            got = recv(rank->socket, &bell, 1, MSG_DONTWAIT);
            rank->hung_up = got == 0 || (got < 0 && errno != EAGAIN);
        }
    FT_EACH_RANK (asker)
        if (atomic_exchange(&asker->slot->wants_room, false))
            FT_EACH_RANK (rank)
                ft_slot_ring(rank->slot);
    if (polled[0].revents)
        accept_stranger();
    sift_strangers();
}

json_t *ft_ranks_cause(enum ft_cause kind, int rank, const char *host)
{
    return json_pack("{ss so so sn sn s[]}", "kind", ft_words_kind(kind), "rank",
                     rank < 0 ? json_null() : json_integer(rank), "host",
                     ft_json_text(rank < 0 ? NULL : host), "code", "signal", "backtrace");
}

/* A failing rank's memory is not to be trusted: nothing in it need end in a NUL. */
json_t *ft_ranks_frames(const struct ft_trace *trace)
{
    const char *end = trace->text + strnlen(trace->text, sizeof trace->text);
    json_t *frames = json_array();
    const char *newline;

    for (const char *line = trace->text; trace->ready && (newline = memchr(line, '\n', end - line));
         line = newline + 1)
        json_array_append_new(frames, ft_json_format("%.*s", (int)(newline - line), line));
    return frames;
}

json_t *ft_ranks_failure(const struct ft_failure *failure)
{
    char host[FT_HOST_SIZE + 1] = "";
    struct ft_words words;
    json_t *cause;

    memcpy(host, failure->host, FT_HOST_SIZE);
    cause = ft_ranks_cause(failure->kind, failure->from_outside ? -1 : failure->rank, host);
    if (failure->signal) {
        json_object_set_new(cause, "signal", json_string(ft_words_signal(&words, failure->signal)));
        json_object_set_new(cause, "signal_number", json_integer(failure->signal));
    } else {
        json_object_set_new(cause, "code", json_integer(failure->code));
    }
    if (failure->message[0])
        json_object_set_new(cause, "message",
                            ft_json_format("%.*s", (int)sizeof failure->message, failure->message));
    if (failure->finalized)
        json_object_set_new(cause, "finalized", json_true());
    json_object_set_new(cause, "backtrace", ft_ranks_frames(&failure->trace));
    return cause;
}

const char *ft_ranks_call(const struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;
    size_t name = ft_min(slot->activity.name, sizeof slot->call_names - 1);

    if (slot->phase >= FT_PHASE_FINALIZING && !slot->activity.inside)
        return "MPI_Finalize";
    if (!memchr(slot->call_names + name, '\0', sizeof slot->call_names - name))
        return "";
    return name ? slot->call_names + name : "MPI_Init";
}

void ft_ranks_kill(void)
{
    FT_EACH_RANK (rank)
        if (!rank->dead && ft_process_examine(rank->pid).birth == rank->birth)
            kill(rank->pid, SIGKILL);
}

void ft_ranks_regain_stderr(void)
{
    char path[64];
    struct stat status;

    FT_EACH_RANK (rank)
        if (!rank->dying && fstat(STDERR_FILENO, &status) == 0 && S_ISCHR(status.st_mode)) {
            int fd;

            snprintf(path, sizeof path, "/proc/%d/fd/%d", rank->pid, STDERR_FILENO);
            fd = ft_sys_open(path, O_WRONLY | O_APPEND | O_NONBLOCK, 0);
            dup2(fd, STDERR_FILENO);
            ft_io_close(&fd);
        }
}

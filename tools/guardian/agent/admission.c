#include "tools/guardian/agent/admission.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/kernel.h"
#include "tools/guardian/agent/deaths.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/agent/restoring.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/net/link.h"
#include "tools/support/process.h"

enum { MOST_RANKS = 4096, MOST_STRANGERS = 1024 };

static struct ft_welcome welcome;
static struct ft_local *strangers;
static int disks = -1;

void ft_admission_start(const struct ft_welcome *told, int disks_fd)
{
    welcome = *told;
    disks = disks_fd;
    snprintf(welcome.disks_path, sizeof welcome.disks_path, "/proc/%d/fd/%d", getpid(), disks);
}

static int receive_hello(const struct ft_local *rank, struct ft_hello *hello)
{
    int fd;
    ssize_t count = ft_io_receive(rank->socket, hello, sizeof *hello, 0, &fd);
    if (count != sizeof *hello || hello->slot_size != sizeof(struct ft_slot) || hello->rank < 0 ||
        hello->rank >= ft_guardian.job.ranks ||
        !ft_link_secret_matches(hello->secret, ft_guardian.job.secret))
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
    rank->slot = slot;
    rank->number = hello.rank;
    rank->slot->needs_mailbox = ft_guardian.job.many_hosts;
    rank->birth = ft_process_examine(rank->pid).birth;
    rank->next = ft_ranks;
    ft_ranks = rank;
    ft_guardian.call_names =
        ft_guardian.call_names ? ft_guardian.call_names : rank->slot->call_names;
    if (welcome.accepted)
        ft_restoring_begin(rank);
    ft_io_send(rank->socket, &welcome, sizeof welcome, disks);
    if (!welcome.accepted)
        _exit(0);
    ft_guardian_thread(ft_deaths_watch, rank);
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

        if (!spoke && ++count < MOST_STRANGERS && ft_now() - rank->connected < FT_WAIT_HELLO) {
            link = &rank->next;
            continue;
        }
        *link = rank->next;
        if (!spoke || !admit(rank)) {
            ft_heartbeat_hasten(); /* `ftshim report` knocks when it has left a question */
            close(rank->socket);
            free(rank);
        }
    }
}

void ft_admission_wait(struct pollfd extra, int milliseconds)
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

/* hub FOLDER HOSTS: the real hub, and that many simulated hosts on loopback that all fail at once.
 * Prints the seconds until the last has been released. */
#include "tools/guardian/hub/hub.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/resource.h>

#include "common/log.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/net/handshake.h"
#include "tools/rescue/judge.h"

static int listen_on_loopback(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(fd, (struct sockaddr *)address, sizeof *address) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}) < 0)
        exit(1);
    return fd;
}

static void pump(struct ft_link *link)
{
    struct pollfd polled = ft_link_poll(link);

    if (link->broken || poll(&polled, 1, 60000) <= 0)
        exit(1);
    ft_link_pump(link);
}

static void await(struct ft_link *link, enum ft_message_type type)
{
    for (bool found = false; !found;) {
        struct ft_message message;

        while (!ft_link_receive(link, &message))
            pump(link);
        found = message.type == type;
        ft_message_free(&message);
    }
}

static const char *name_of(int host)
{
    return ft_format("node%d", host);
}

int main(int argc, char **argv)
{
    int count = argc == 3 ? (int)strtol(argv[2], NULL, 10) + 1 : 1;
    struct ft_link *links = calloc(count, sizeof *links);
    struct sockaddr_in address;
    struct rlimit limit;
    int64_t start;

    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    ft_log_level = FT_LOG_QUIET;
    ft_guardian =
        (struct ft_guardian){.job = {.ranks = count,
                                     .many_hosts = true,
                                     .settings = {.timeout = 30 * FT_SECOND, .policies = {1}}},
                             .host = "node0",
                             .folder = argv[1],
                             .base = {.format = 1, .run = "bench", .outcome = FT_RUN_RUNNING}};
    memset(ft_guardian.job.secret, 's', FT_SECRET_SIZE - 1);

    ft_link_open(&links[0], ft_hub_start(FT_HUB_JOB, listen_on_loopback(&address)));
    links[0].trusted = true;
    for (int i = 1; i < count; i++) {
        ft_link_open(&links[i], socket(AF_INET, SOCK_STREAM, 0));
        if (connect(links[i].fd, (struct sockaddr *)&address, sizeof address) < 0)
            return 1;
        for (struct ft_handshake handshake = {0};
             ft_handshake_as_host(&handshake, &links[i], ft_guardian.job.secret, name_of(i)),
                                 !links[i].trusted;)
            pump(&links[i]);
        ft_link_send(&links[i], &(struct ft_message){.type = FT_SAYS_JOIN});
    }
    start = ft_now();
    for (int i = 1; i < count; i++)
        ft_link_send(&links[i], &(struct ft_message){.type = FT_SAYS_FAILED,
                                                     .cause = ft_cause_keep(ft_cause_new(
                                                         FT_CAUSE_ABORT, i, name_of(i)))});
    for (int i = 0; i < count; i++) {
        struct ft_entry file = ft_entry_new(i, name_of(i), "/tmp/case.h5");
        struct ft_stack stack = {.ranks = {&(int64_t){i}, 1}, .call = "MPI_Allreduce"};

        await(&links[i], FT_SAYS_RESCUE);
        ft_link_send(&links[i],
                     &(struct ft_message){.type = FT_SAYS_DONE,
                                          .number = 1,
                                          .results = {.files = {&file, 1}, .stacks = {&stack, 1}}});
    }
    for (int i = 0; i < count; i++)
        await(&links[i], FT_SAYS_RELEASE);
    printf("%f\n", (double)(ft_now() - start) / FT_SECOND);
    free(links);
    return 0;
}

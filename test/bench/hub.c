/* hub FOLDER HOSTS: the real hub, and that many simulated hosts on loopback that all fail at once.
 * Prints the seconds until the last has been released. */
#include "tools/guardian/hub.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/resource.h>

#include "store/log.h"
#include "tools/guardian/ranks.h"

static int listen_on_loopback(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(fd, (struct sockaddr *)address, sizeof *address) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}) < 0)
        exit(1);
    return fd;
}

static json_t *await(struct ft_link *link, const char *type)
{
    for (json_t *message;; json_decref(message)) {
        while (!(message = ft_link_receive(link))) {
            struct pollfd polled = ft_link_poll(link);

            if (link->broken || poll(&polled, 1, 60000) <= 0)
                exit(1);
            ft_link_pump(link);
        }
        if (ft_json_is(message, "type", type))
            return message;
    }
}

static const char *name_of(int host)
{
    static char name[32];

    snprintf(name, sizeof name, "node%d", host);
    return name;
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
    ft_guardian = (struct ft_guardian){
        .job = {.ranks = count,
                .many_hosts = true,
                .settings = {.timeout = 30 * FT_SECOND, .policies = {1}}},
        .host = "node0",
        .base = json_pack("{si ss ss}", "format", 1, "run", "bench", "outcome", "running")};
    memset(ft_guardian.job.secret, 's', FT_SECRET_SIZE - 1);
    snprintf(ft_guardian.folder, sizeof ft_guardian.folder, "%s", argv[1]);
    ft_link_open(&links[0], ft_hub_start(FT_HUB_JOB, listen_on_loopback(&address)));
    links[0].trusted = true;
    for (int i = 1; i < count; i++) {
        ft_link_open(&links[i], socket(AF_INET, SOCK_STREAM, 0));
        links[i].trusted = connect(links[i].fd, (struct sockaddr *)&address, sizeof address) == 0;
        ft_link_send_new(&links[i], json_pack("{ss ss ss}", "type", "hello", "secret",
                                              ft_guardian.job.secret, "host", name_of(i)));
        json_decref(await(&links[i], "welcome"));
        ft_link_send_new(&links[i], json_pack("{ss}", "type", "join"));
    }
    start = ft_now();
    for (int i = 1; i < count; i++)
        ft_link_send_new(&links[i], json_pack("{ss so}", "type", "failed", "cause",
                                              ft_ranks_cause(FT_CAUSE_ABORT, i, name_of(i))));
    for (int i = 0; i < count; i++) {
        json_decref(await(&links[i], "rescue"));
        ft_link_send_new(&links[i],
                         json_pack("{ss si s[o] s[{s[i] ss}]}", "type", "done", "round", 1, "files",
                                   ft_report_new_file(i, name_of(i), "/tmp/case.h5"), "stacks",
                                   "ranks", i, "call", "MPI_Allreduce"));
    }
    for (int i = 0; i < count; i++)
        json_decref(await(&links[i], "release"));
    printf("%f\n", (double)(ft_now() - start) / FT_SECOND);
    free(links);
    return 0;
}

/* proof HOSTS RANKS-PER-HOST: the hub's work on a deadlock of that many simulated hosts, whose
 * ranks each wait for six neighbours. Prints the seconds from the first answer to the explanation.
 */
#include "tools/deadlock/proof.h"

#include <sys/socket.h>

#include "tools/deadlock/waiting.h"
#include "tools/guardian/net/link.h"

enum { NEIGHBOURS = 6, WORLD = 7 };

static void add_rank(struct ft_survey *survey, int rank, int ranks, bool is_second)
{
    struct ft_seen_rank seen = {.rank = rank, .standing = FT_BLOCKED, .is_counted = true};

    FT_APPEND(survey->ranks, seen);
    if (is_second)
        FT_APPEND(survey->memberships,
                  (struct ft_membership){rank, {.id = WORLD, .size = ranks, .place = rank}});
    for (int i = 1; i <= NEIGHBOURS; i++) {
        int peer = (rank + i) % ranks;
        struct ft_seen_operation receive = {
            .rank = rank,
            .is_awaited = true,
            .operation = {.context = WORLD, .peer = peer, .kind = FT_OP_RECEIVE}};

        if (!is_second) {
            FT_APPEND(survey->operations, receive);
            continue;
        }
        FT_APPEND(survey->tallies, (struct ft_seen_tally){rank, peer, 0, {-100, -100, -100}});
        FT_APPEND(survey->tallies,
                  (struct ft_seen_tally){(rank + ranks - i) % ranks, rank, 0, {100, 100, 100}});
    }
}

/* Each host's answer goes through a real link. */
static struct ft_survey gather(struct ft_link ends[2], int hosts, int each, bool is_second)
{
    struct ft_survey all = {0};

    for (int host = 0; host < hosts; host++) {
        struct ft_message message = {.type = FT_SAYS_SURVEYED};
        struct ft_survey own = {0};

        for (int rank = host * each; rank < (host + 1) * each; rank++)
            add_rank(&own, rank, hosts * each, is_second);
        message.packed = ft_survey_pack(&own);
        ft_link_send(&ends[0], &message);
        ft_message_free(&message);
        ft_survey_free(&own);
        while (!ft_link_receive(&ends[1], &message)) {
            ft_link_pump(&ends[0]);
            ft_link_pump(&ends[1]);
        }
        ft_survey_unpack(&all, message.packed);
        ft_message_free(&message);
    }
    return all;
}

int main(int argc, char **argv)
{
    static char call_names[sizeof((struct ft_slot *)0)->call_names];
    int hosts = argc == 3 ? atoi(argv[1]) : 0;
    int each = argc == 3 ? atoi(argv[2]) : 0;
    int64_t start = ft_now();
    struct ft_survey looks[2];
    struct ft_link ends[2];
    struct ft_graph graph;
    int fds[2];

    socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
    for (int i = 0; i < 2; i++) {
        ft_link_open(&ends[i], fds[i]);
        ends[i].trusted = true;
    }
    looks[0] = gather(ends, hosts, each, false);
    ft_survey_question(&looks[0], hosts * each);
    looks[1] = gather(ends, hosts, each, true);
    graph = ft_graph_of(&looks[0], &looks[1], hosts * each);
    if (ft_proof_find(&graph) != hosts * each ||
        !ft_waiting_explain(&graph, call_names, true, 0).waits.count)
        return 1;
    printf("%f\n", (double)(ft_now() - start) / FT_SECOND);
    return 0;
}

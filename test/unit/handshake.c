/* Hosts and the hub prove themselves without giving the secret away. */
#include "tools/guardian/net/handshake.h"

#include <sys/socket.h>

#include "test/unit/units.h"

static const char secret[] = "0123456789abcdef0123456789abcdef";
static const char other[] = "ffffffffffffffffffffffffffffffff";

struct end {
    struct ft_link link;
    struct ft_handshake handshake;
    bool trusts;
    int wire;        /* where what it sends comes out */
    char sent[1024]; /* all of that */
};

static void open_end(struct end *end)
{
    int pair[2];

    *end = (struct end){0};
    ck_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    ft_link_open(&end->link, pair[0]);
    end->wire = pair[1];
}

static void carry(struct end *from, struct end *to)
{
    char *line = from->sent + strlen(from->sent);
    ssize_t length = read(from->wire, line, 256);

    if (length > 0)
        ck_assert(write(to->wire, line, length) == length);
    ft_link_pump(&to->link);
}

static void shake(struct end *host, const char *hosts_secret, struct end *hub,
                  const char *hubs_secret)
{
    open_end(host);
    open_end(hub);
    for (int round = 0; round < 2; round++) {
        ft_handshake_as_host(&host->handshake, &host->link, hosts_secret, "node7");
        carry(host, hub);
        ft_handshake_as_hub(&hub->handshake, &hub->link, hubs_secret);
        carry(hub, host);
    }
    host->trusts = host->link.trusted;
    hub->trusts = hub->link.trusted;
    ft_link_close(&host->link);
    ft_link_close(&hub->link);
}

START_TEST(two_that_know_the_secret_trust_each_other_and_never_send_it)
{
    struct end host;
    struct end hub;

    shake(&host, secret, &hub, secret);
    ck_assert_str_eq(hub.handshake.host, "node7");
    ck_assert(host.trusts && hub.trusts);
    ck_assert(!strstr(host.sent, secret) && !strstr(hub.sent, secret));
}

START_TEST(a_wrong_hub_gets_no_proof)
{
    struct end host;
    struct end hub;

    shake(&host, secret, &hub, other);
    ck_assert(!host.trusts && !hub.trusts);
    ck_assert_ptr_eq(strchr(host.sent, '\n') + 1, host.sent + strlen(host.sent));
}

START_TEST(what_a_host_has_sent_once_does_not_serve_again)
{
    struct end host;
    struct end hub;

    shake(&host, secret, &hub, secret);
    open_end(&hub);
    ck_assert(write(hub.wire, host.sent, strlen(host.sent)) > 0);
    for (int line = 0; line < 2; line++) {
        ft_link_pump(&hub.link);
        ft_handshake_as_hub(&hub.handshake, &hub.link, secret);
    }
    ck_assert(!hub.link.trusted && hub.link.broken);
    ft_link_close(&hub.link);
}

void add_handshake_tests(TCase *tests)
{
    tcase_add_test(tests, two_that_know_the_secret_trust_each_other_and_never_send_it);
    tcase_add_test(tests, a_wrong_hub_gets_no_proof);
    tcase_add_test(tests, what_a_host_has_sent_once_does_not_serve_again);
}

#include "tools/guardian/net/handshake.h"

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <stdio.h>
#include <string.h>

#include "common/kernel.h"

enum { PROOF_SIZE = FT_SECRET_SIZE, PROOF_BYTES = PROOF_SIZE / 2, LONGEST_LINE = 256 };

static void make_challenge(struct ft_handshake *handshake)
{
    uint8_t bytes[PROOF_BYTES];

    ft_kernel_random(bytes, sizeof bytes);
    base16_encode_update(handshake->challenge, sizeof bytes, bytes);
}

/* The ROLE keeps one end's proof from serving as the other's. Returns PROOF. */
static char *prove(char proof[PROOF_SIZE], const char *secret, const char *role,
                   const char *challenge, const char *host)
{
    const char *const parts[] = {role, challenge, host};
    struct hmac_sha256_ctx state;
    uint8_t digest[SHA256_DIGEST_SIZE];

    hmac_sha256_set_key(&state, strlen(secret), (const uint8_t *)secret);
    for (size_t i = 0; i < FT_COUNT(parts); i++)
        hmac_sha256_update(&state, strlen(parts[i]) + 1, (const uint8_t *)parts[i]);
    hmac_sha256_digest(&state, sizeof digest, digest);
    base16_encode_update(proof, PROOF_BYTES, digest);
    proof[PROOF_SIZE - 1] = '\0';
    return proof;
}

static void send_pair(struct ft_link *link, const char *first, const char *second)
{
    char line[LONGEST_LINE];

    snprintf(line, sizeof line, "%.64s %.*s\n", first, FT_HOST_SIZE, second);
    ft_link_send_line(link, line);
}

/* Returns whether a line has come. One that is not a pair breaks the link. */
static bool take_pair(struct ft_link *link, char **first, char **second)
{
    *second = link->broken ? NULL : ft_link_take_line(link);
    *first = strsep(second, " ");
    link->broken |= *first && !*second;
    return *first && *second;
}

void ft_handshake_as_host(struct ft_handshake *handshake, struct ft_link *link, const char *secret,
                          const char *host)
{
    char proof[PROOF_SIZE];
    char *theirs;
    char *challenge;

    if (!handshake->host) {
        handshake->host = host;
        make_challenge(handshake);
        send_pair(link, handshake->challenge, host);
    } else if (take_pair(link, &theirs, &challenge)) {
        link->trusted =
            ft_link_secret_matches(theirs, prove(proof, secret, "hub", handshake->challenge, host));
        link->broken = !link->trusted;
        if (link->trusted)
            send_pair(link, prove(proof, secret, "host", challenge, host), "");
    }
}

void ft_handshake_as_hub(struct ft_handshake *handshake, struct ft_link *link, const char *secret)
{
    char proof[PROOF_SIZE];
    char *first;
    char *second;

    if (!take_pair(link, &first, &second))
        return;
    if (!handshake->host) {
        handshake->host = ft_format("%.*s", FT_HOST_SIZE, second);
        make_challenge(handshake);
        send_pair(link, prove(proof, secret, "hub", first, handshake->host), handshake->challenge);
    } else {
        link->trusted = ft_link_secret_matches(
            first, prove(proof, secret, "host", handshake->challenge, handshake->host));
        link->broken = !link->trusted;
    }
}

/* A connection between an agent and the hub: a message on each line. It never blocks.
 * The lines of handshake.h come first. */
#pragma once

#include <poll.h>

#include "tools/guardian/net/message.h"

struct ft_link_buffer {
    char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
};

struct ft_link {
    int fd;
    bool broken;
    bool trusted; /* only then may a line be long */
    struct ft_link_buffer in;
    struct ft_link_buffer out;
    struct ft_stopwatch silence;
};

void ft_link_open(struct ft_link *link, int fd);
void ft_link_close(struct ft_link *link);
struct pollfd ft_link_poll(const struct ft_link *link);

/* LINE ends in a newline. */
void ft_link_send_line(struct ft_link *link, const char *line);
void ft_link_send(struct ft_link *link, const struct ft_message *message);

/* Moves what the socket will take or has. */
void ft_link_pump(struct ft_link *link);

/* The next line, without its newline, until the next pump; NULL if none has come. */
char *ft_link_take_line(struct ft_link *link);

/* Takes the next whole message, which the caller frees, if there is one. */
bool ft_link_receive(struct ft_link *link, struct ft_message *message);

/* Compares in constant time. */
bool ft_link_secret_matches(const char *given, const char *secret);

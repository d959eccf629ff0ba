/* A connection between an agent and the hub: JSON objects, one a line. It never blocks. */
#pragma once

#include <poll.h>

#include "tools/run/json.h"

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

void ft_link_send(struct ft_link *link, const json_t *message);
void ft_link_send_new(struct ft_link *link, json_t *message);

/* Moves what the socket will take or has. */
void ft_link_pump(struct ft_link *link);

/* The next whole message, which the caller frees, or NULL. */
json_t *ft_link_receive(struct ft_link *link);

/* Compares in constant time. */
bool ft_link_secret_matches(const char *given, const char *secret);

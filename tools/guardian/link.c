#include "tools/guardian/link.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "store/io.h"
#include "store/protocol.h"

#define LONGEST_UNTRUSTED 1024
#define LONGEST (256 * FT_MEBIBYTE)

void ft_link_open(struct ft_link *link, int fd)
{
    *link = (struct ft_link){.fd = fd};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
}

void ft_link_close(struct ft_link *link)
{
    ft_io_close(&link->fd);
    free(link->in.bytes);
    free(link->out.bytes);
    *link = (struct ft_link){.fd = -1, .broken = true};
}

struct pollfd ft_link_poll(const struct ft_link *link)
{
    return (struct pollfd){.fd = link->broken ? -1 : link->fd,
                           .events = POLLIN | (link->out.end > link->out.start ? POLLOUT : 0)};
}

static bool make_room(struct ft_link *link, struct ft_link_buffer *buffer, size_t room)
{
    char *bytes;

    if (buffer->start) {
        memmove(buffer->bytes, buffer->bytes + buffer->start, buffer->end - buffer->start);
        buffer->end -= buffer->start;
        buffer->start = 0;
    }
    if (buffer->end + room <= buffer->capacity)
        return true;
    bytes = buffer->end < LONGEST ? realloc(buffer->bytes, 2 * buffer->end + room) : NULL;
    if (!bytes) {
        link->broken = true;
        return false;
    }
    buffer->bytes = bytes;
    buffer->capacity = 2 * buffer->end + room;
    return true;
}

static void flush(struct ft_link *link)
{
    struct ft_link_buffer *out = &link->out;
    ssize_t count = out->end > out->start ? send(link->fd, out->bytes + out->start,
                                                 out->end - out->start, MSG_DONTWAIT | MSG_NOSIGNAL)
                                          : 0;

    /* After an error, what the other end said last can still be read. */
    if (count >= 0)
        out->start += count;
    else if (errno != EAGAIN && errno != EINTR)
        out->start = out->end;
}

void ft_link_send(struct ft_link *link, const json_t *message)
{
    char *text = link->broken ? NULL : json_dumps(message, JSON_COMPACT);
    size_t length = text ? strlen(text) : 0;

    if (text && make_room(link, &link->out, length + 1)) {
        text[length] = '\n';
        memcpy(link->out.bytes + link->out.end, text, length + 1);
        link->out.end += length + 1;
        flush(link);
    }
    free(text);
}

void ft_link_send_new(struct ft_link *link, json_t *message)
{
    ft_link_send(link, message);
    json_decref(message);
}

void ft_link_pump(struct ft_link *link)
{
    struct ft_link_buffer *in = &link->in;

    flush(link);
    while (!link->broken && make_room(link, in, LONGEST_UNTRUSTED)) {
        ssize_t count = recv(link->fd, in->bytes + in->end, in->capacity - in->end, MSG_DONTWAIT);

        if (count <= 0) {
            link->broken = count == 0 || (errno != EAGAIN && errno != EINTR);
            return;
        }
        in->end += count;
        if (!link->trusted) {
            link->broken =
                in->end >= LONGEST_UNTRUSTED && !memchr(in->bytes, '\n', LONGEST_UNTRUSTED);
            return;
        }
        link->silence = (struct ft_stopwatch){0};
    }
}

json_t *ft_link_receive(struct ft_link *link)
{
    struct ft_link_buffer *in = &link->in;
    const char *line = in->bytes + in->start;
    const char *end = in->end > in->start ? memchr(line, '\n', in->end - in->start) : NULL;
    json_t *message = end ? json_loadb(line, end - line, 0, NULL) : NULL;

    if (end)
        in->start += end - line + 1;
    link->broken |= end && !message;
    return message;
}

bool ft_link_secret_matches(const char *given, const char *secret)
{
    unsigned difference = 0;

    if (strnlen(given, FT_SECRET_SIZE) != FT_SECRET_SIZE - 1)
        return false;
    for (size_t i = 0; i < FT_SECRET_SIZE - 1; i++)
        difference |= (unsigned char)(given[i] ^ secret[i]);
    return difference == 0;
}

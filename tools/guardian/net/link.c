#include "tools/guardian/net/link.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <nettle/base64.h>
#include <string.h>
#include <sys/socket.h>

#include "common/io.h"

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

/* The results for many files come in one burst. */
static void give_back(struct ft_link_buffer *buffer)
{
    if (buffer->start < buffer->end || buffer->capacity < 16 * LONGEST_UNTRUSTED)
        return;
    free(buffer->bytes);
    *buffer = (struct ft_link_buffer){0};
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
    give_back(out);
}

void ft_link_send_line(struct ft_link *link, const char *line)
{
    size_t length = strlen(line);

    if (!link->broken && make_room(link, &link->out, length)) {
        memcpy(link->out.bytes + link->out.end, line, length);
        link->out.end += length;
        flush(link);
    }
}

void ft_link_send(struct ft_link *link, const struct ft_message *message)
{
    char *json = ft_json_print(&ft_message_schema, message, true);
    size_t length = strlen(json);
    size_t encoded = BASE64_ENCODE_RAW_LENGTH(message->packed.count);
    char *line = memcpy(ft_list_grow(NULL, 0, length + encoded + 2), json, length + 1);

    if (encoded) {
        line[length - 1] = '\t';
        base64_encode_raw(line + length, message->packed.count,
                          (const uint8_t *)message->packed.items);
        memcpy(line + length + encoded, "\n", sizeof "\n");
    }
    ft_link_send_line(link, line);
    free(json);
    free(line);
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

char *ft_link_take_line(struct ft_link *link)
{
    struct ft_link_buffer *in = &link->in;
    char *end =
        in->end > in->start ? memchr(in->bytes + in->start, '\n', in->end - in->start) : NULL;
    char *line = end ? in->bytes + in->start : NULL;

    if (end) {
        *end = '\0';
        in->start += end - line + 1;
    }
    return line;
}

/* What is packed follows the JSON, after a tab. */
static bool parse(struct ft_message *message, const char *line)
{
    const char *tab = strchr(line, '\t');
    size_t encoded = tab ? strlen(tab + 1) : 0;
    struct base64_decode_ctx decoder;
    bool is_whole =
        ft_json_parse(&ft_message_schema, message, line, tab ? (size_t)(tab - line) : strlen(line));

    message->packed = (struct ft_packed){0};
    if (!is_whole || !tab)
        return is_whole;
    message->packed.items = ft_list_grow(NULL, 0, BASE64_DECODE_LENGTH(encoded) + 1);
    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &message->packed.count, (uint8_t *)message->packed.items,
                              encoded, tab + 1))
        FT_CLEAR(message->packed);
    return true;
}

bool ft_link_receive(struct ft_link *link, struct ft_message *message)
{
    const char *line = ft_link_take_line(link);
    bool whole = line && parse(message, line);

    link->broken |= line && !whole;
    give_back(&link->in);
    return whole;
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

#include "tools/launcher/hostfile.h"

#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/sys.h"

#define LARGEST (16 * FT_MEBIBYTE)
#define MOST_SLOTS 1000000
#define BLANKS " \t\v\f"

static bool parse_slots(const char *text, long *slots)
{
    char *end;

    *slots = isdigit((unsigned char)*text) ? strtol(text, &end, 10) : 0;
    return *slots > 0 && *slots <= MOST_SLOTS && (!*end || strchr(BLANKS, *end));
}

static const char *parse_options(const char *text, long *slots)
{
    for (; *(text += strspn(text, BLANKS)); text += strcspn(text, BLANKS)) {
        size_t length = strcspn(text, "=" BLANKS);
        const char *equals = text + length + strspn(text + length, BLANKS);
        bool counts = length == strlen("slots") && strncasecmp(text, "slots", length) == 0;

        if (*equals != '=')
            return "expected NAME, NAME:SLOTS or NAME slots=SLOTS";
        text = equals + 1 + strspn(equals + 1, BLANKS);
        if (counts && !parse_slots(text, slots))
            return "slots must be a number from 1 to 1000000";
    }
    return NULL;
}

/* Returns what is wrong with the line, or NULL. */
static const char *parse_line(char *line, struct ft_hostfile *hosts)
{
    size_t length = strcspn(line += strspn(line, BLANKS), "#");
    const char *problem;
    const char *name;
    size_t name_length;
    long slots = 0;

    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
    if (!length)
        return NULL;
    name = memchr(line, '@', strcspn(line, BLANKS)) ? strchr(line, '@') + 1 : line;
    name_length = strcspn(name, ":" BLANKS);
    for (size_t i = 0; i < name_length; i++)
        if (!isalnum((unsigned char)name[i]) && !strchr("._-", name[i]))
            return "a host's name may have only letters, digits, '.', '_' and '-'";
    if (!name_length || name[0] == '-')
        return "it does not begin with a host's name";
    if (name[name_length] == ':' && !parse_slots(name + name_length + 1, &slots))
        return "slots must be a number from 1 to 1000000";
    problem = parse_options(name + strcspn(name, BLANKS), &slots);
    if (!problem)
        FT_APPEND(*hosts, (struct ft_host_line){.text = ft_text(line),
                                                .name = ft_format("%.*s", (int)name_length, name),
                                                .slots = slots});
    return problem;
}

static int parse(char *text, size_t size, const char *path, struct ft_hostfile *hosts,
                 struct ft_error *error)
{
    char *line = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);

    if (size > LARGEST)
        return ft_error_set(error, 0, "%s is larger than 16 MiB", path);
    if (strlen(text) != size)
        return ft_error_set(error, 0, "%s is not plain text; save it as UTF-8", path);
    for (int number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end ? 1 + (end[0] == '\r' && end[1] == '\n') : 0);
        const char *problem;

        *end = '\0';
        problem = parse_line(line, hosts);
        if (problem)
            return ft_error_set(error, 0, "%s, line %d: %s", path, number, problem);
        line = next;
    }
    return hosts->count ? 0 : ft_error_set(error, 0, "%s names no host", path);
}

int ft_hostfile_read(struct ft_hostfile *hosts, const char *path, struct ft_error *error)
{
    FILE *stream = fopen(path, "re");
    char *text = stream ? calloc(LARGEST + 2, 1) : NULL;
    size_t size = text ? fread(text, 1, LARGEST + 1, stream) : 0;
    int result = !text || ferror(stream) ? ft_error_set(error, errno, "cannot read %s", path)
                                         : parse(text, size, path, hosts, error);
    if (stream)
        fclose(stream);
    free(text);
    return result;
}

int ft_hostfile_write(struct ft_hostfile hosts, const char *path, struct ft_error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    int result;

    if (!stream)
        return ft_error_set(error, errno, "cannot write %s", path);
    FT_EACH (host, hosts)
        if (!host->dropped)
            fprintf(stream, "%s\n", host->text);
    fclose(stream);
    result = ft_io_save(path, text, error);
    free(text);
    return result;
}

/* Only a name that is an address needs the resolver, which can be slow. */
static bool has_address(const char *own, const char *address)
{
    struct addrinfo *found = NULL;
    char text[NI_MAXHOST];
    bool same = false;

    if (getaddrinfo(own, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return false;
    for (const struct addrinfo *at = found; at && !same; at = at->ai_next)
        same = getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof text, NULL, 0,
                           NI_NUMERICHOST) == 0 &&
               strcmp(text, address) == 0;
    freeaddrinfo(found);
    return same;
}

bool ft_hostfile_same_host(const char *name, const char *own)
{
    size_t length = strcspn(name, ".");

    if (!*own)
        return false;
    if (!name[strspn(name, "0123456789.")])
        return has_address(own, name);
    if (name[length] && strchr(own, '.'))
        return strcasecmp(name, own) == 0;
    return length == strcspn(own, ".") && strncasecmp(name, own, length) == 0;
}

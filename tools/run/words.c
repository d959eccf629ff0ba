#include "tools/run/words.h"

#include <stdarg.h>
#include <string.h>

#include "store/log.h"
#include "tools/run/report.h"

enum { MOST_LOGGED_FILES = 10 };

static const char *add(struct ft_words *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static const char *add(struct ft_words *out, const char *format, ...)
{
    size_t used = strlen(out->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out->text + used, sizeof out->text - used, format, arguments);
    va_end(arguments);
    return out->text;
}

const char *ft_words_kind(enum ft_cause kind)
{
    static const char *const names[] = {"abort",  "signal",   "exit", "mpi-error",    "terminated",
                                        "killed", "deadlock", "hang", "finalize-hang"};

    return kind < FT_COUNT(names) ? names[kind] : "killed";
}

const char *ft_words_signal(struct ft_words *out, int signal)
{
    out->text[0] = '\0';
    return sigabbrev_np(signal) ? add(out, "SIG%s", sigabbrev_np(signal))
                                : add(out, "signal %d", signal);
}

static void add_deed(struct ft_words *out, const json_t *cause)
{
    const char *signal = ft_json_get(cause, "signal");
    long code = ft_json_number(cause, "code");

    if (ft_json_is(cause, "kind", "abort"))
        add(out, " called MPI_Abort with code %ld", code);
    else if (ft_json_is(cause, "kind", "signal"))
        add(out, " died of %s", signal);
    else if (ft_json_is(cause, "kind", "exit") && json_is_integer(json_object_get(cause, "code")))
        add(out, " exited with status %ld", code);
    else if (ft_json_is(cause, "kind", "exit"))
        add(out, " started another program");
    else if (ft_json_is(cause, "kind", "mpi-error"))
        add(out, " had a fatal MPI error");
    else if (ft_json_is(cause, "kind", "terminated"))
        add(out, " was asked to stop by %s", signal);
    else if (ft_json_is(cause, "kind", "deadlock"))
        add(out, " went to MPI_Finalize while rank %ld waited for it in %s (deadlock)",
            ft_json_number(cause, "waiting_rank"), ft_json_get(cause, "waiting_call"));
    else if (ft_json_is(cause, "kind", "hang"))
        add(out, " hung: no rank made an MPI call or wrote within FTSHIM_HANG_TIMEOUT");
    else if (ft_json_is(cause, "kind", "finalize-hang"))
        add(out, " hung in MPI_Finalize for longer than FTSHIM_FINALIZE_TIMEOUT");
    else if (ft_json_flag(cause, "out_of_memory"))
        add(out, " was killed: the kernel found the job out of memory");
    else if (ft_json_flag(cause, "presumed"))
        add(out, " was killed together with its guardian, or its host was lost");
    else
        add(out, " was killed without warning, as by SIGKILL");
}

const char *ft_words_cause(struct ft_words *out, const json_t *cause)
{
    const char *message = ft_json_get(cause, "message");

    out->text[0] = '\0';
    if (json_is_integer(json_object_get(cause, "rank")))
        add(out, "rank %ld on %s", ft_json_number(cause, "rank"), ft_json_get(cause, "host"));
    else
        add(out, "the job");
    add_deed(out, cause);
    if (ft_json_flag(cause, "finalized"))
        add(out, " after MPI_Finalize");
    else if (ft_json_is(cause, "kind", "exit"))
        add(out, " without calling MPI_Finalize");
    return *message ? add(out, ": %.*s", (int)strcspn(message, ",\n"), message) : out->text;
}

const char *ft_words_size(struct ft_words *out, uint64_t bytes)
{
    double size = (double)bytes;
    int unit = -1;

    out->text[0] = '\0';
    for (; size >= 1024; unit++)
        size /= 1024;
    return unit < 0 ? add(out, "%lu bytes", bytes) : add(out, "%.1f %ciB", size, "KMGTPE"[unit]);
}

const char *ft_words_duration(struct ft_words *out, int64_t nanoseconds)
{
    long seconds = nanoseconds < 0 ? 0 : nanoseconds / FT_SECOND;

    out->text[0] = '\0';
    if (seconds < 120)
        return add(out, "%ld s", seconds);
    if (seconds < 7200)
        return add(out, "%ld min", seconds / 60);
    return seconds < 172800 ? add(out, "%ld h", seconds / 3600)
                            : add(out, "%ld days", seconds / 86400);
}

const char *ft_words_file(struct ft_words *out, const json_t *entry)
{
    const char *source = ft_json_get(entry, "source");
    const char *destination = ft_json_get(entry, "destination");
    const json_t *as_found = json_object_get(entry, "as_found");
    struct ft_words size;

    out->text[0] = '\0';
    if (!*destination)
        return add(out, "could not save %s: %s", source, ft_json_get(entry, "reason"));
    if (strcmp(source, destination) == 0)
        add(out, "%s %s in place", ft_report_file_is_sound(entry) ? "saved" : "left", source);
    else
        add(out, "%s %s as %s", ft_report_file_is_sound(entry) ? "saved" : "copied", source,
            destination);
    add(out, " (%s, %s%s", ft_json_get(entry, "state"),
        ft_report_file_is_unchecked(entry) ? "not verified, " : "",
        ft_words_size(&size, ft_json_number(entry, "bytes")));
    if (ft_json_is(entry, "state", "rolled-back"))
        add(out, ", as of %s", ft_json_get(entry, "as_of"));
    add(out, ")");
    if (*ft_json_get(entry, "reason"))
        add(out, ": %s", ft_json_get(entry, "reason"));
    if (*ft_json_get(entry, "displaced"))
        add(out, "; the file that had the name is now %s", ft_json_get(entry, "displaced"));
    if (ft_json_flag(entry, "took_out"))
        add(out, "; the rollback took out what was written later, and `ftshim snapshot --undone "
                 "--output DIR` gives the file as it was found");
    if (*ft_json_get(as_found, "destination"))
        add(out, "; what was written later is in %s (%s: %s)", ft_json_get(as_found, "destination"),
            ft_json_get(as_found, "state"), ft_json_get(as_found, "reason"));
    return out->text;
}

static bool is_plain(const json_t *entry)
{
    return ft_report_file_is_sound(entry) && !ft_report_file_is_unchecked(entry) &&
           !ft_json_flag(entry, "took_out");
}

void ft_words_log_files(const json_t *files)
{
    struct ft_words words;
    size_t logged = 0;

    for (int plain = 0; plain <= 1; plain++)
        FT_EACH_JSON (entry, (json_t *)files)
            if (is_plain(entry) == plain && !ft_json_flag(entry, "withdrawn") &&
                logged++ < MOST_LOGGED_FILES)
                ft_log_info("%s", ft_words_file(&words, entry));
    if (logged > MOST_LOGGED_FILES)
        ft_log_info("and %zu more files", logged - MOST_LOGGED_FILES);
    FT_EACH_JSON (entry, (json_t *)files)
        if (ft_json_flag(entry, "recoverable")) {
            ft_log_info("put that right, and run `ftshim recover` on %s",
                        ft_json_get(entry, "host"));
            break;
        }
}

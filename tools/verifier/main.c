/* ftshim-verifier: answers the questions of tools/rescue/verify.h on its standard input. */
#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base.h"
#include "common/io.h"
#include "common/sys.h"
#include "store/formats/table.h"
#include "tools/verifier/walk.h"

#define REPLACEMENT __attribute__((visibility("default")))

static struct ft_corrections corrections; /* for the file in hand */

static void tell(const struct ft_answer *answer)
{
    if (send(STDIN_FILENO, answer, sizeof *answer, MSG_NOSIGNAL) < 0)
        _exit(1);
}

static void refer(const char *name, bool is_storage)
{
    struct ft_answer answer = {.is_storage = is_storage};

    if (snprintf(answer.reference, sizeof answer.reference, "%s", name) <
        (int)sizeof answer.reference)
        tell(&answer);
}

static void note_progress(ssize_t count)
{
    static struct ft_answer progress;
    static int64_t told;

    progress.bytes += count;
    if (ft_now() - told < 20 * FT_MILLISECOND)
        return;
    tell(&progress);
    progress.bytes = 0;
    told = ft_now();
}

/* HDF5 reads through this, and so sees the flags cleared in a file that is left as it is. */
REPLACEMENT ssize_t pread(int fd, void *buffer, size_t length, off_t offset)
{
    const struct ft_patch *unmark = &corrections.unmark;
    ssize_t count = ft_sys_pread(fd, buffer, length, offset);

    for (size_t i = 0; count > 0 && i < unmark->length; i++)
        if (unmark->offset + i - offset < (uint64_t)count)
            ((uint8_t *)buffer)[unmark->offset + i - offset] = unmark->bytes[i];
    if (count > 0)
        note_progress(count);
    return count;
}

REPLACEMENT ssize_t pread64(int fd, void *buffer, size_t length, off64_t offset)
{
    return pread(fd, buffer, length, offset);
}

static struct ft_answer answer_for(struct ft_inspection inspection)
{
    struct ft_answer answer = {.finding = FT_FOUND_UNKNOWN};

    if (inspection.flaw == FT_FLAW_NONE)
        answer.finding = FT_FOUND_SOUND;
    else if (inspection.flaw == FT_FLAW_LACKS_LAST_VALUES)
        answer.gap = FT_GAP_LAST_VALUES;
    else if (inspection.flaw != FT_FLAW_TOO_NEW)
        answer.finding = FT_FOUND_DAMAGED;
    snprintf(answer.reason, sizeof answer.reason, "%s", inspection.reason);
    return answer;
}

static struct ft_answer examine(const struct ft_question *question)
{
    int fd = ft_sys_open(question->path, O_RDONLY, 0);
    struct ft_answer answer = {.finding = FT_FOUND_UNKNOWN,
                               .reason = "the verifier cannot open it"};

    const struct ft_format *format;

    corrections = (struct ft_corrections){0};
    format = ft_format_of_file(fd);
    /* Of a file that has no header, HDF5 is left to say what is wrong. */
    if (format && !format->has_objects)
        answer = answer_for(format->inspect(ft_bytes_of_file(&fd)));
    else if (fd >= 0 && ft_format_find_marks(fd, &corrections) == 0)
        answer = ft_walk(question, refer);
    ft_io_close(&fd);
    return answer;
}

/* Shared with the child that does the reading. */
struct request {
    struct ft_question question;
    bool is_open;  /* it has yet to be answered */
    bool is_first; /* of this child's, so no earlier file can be to blame */
};

/* A child goes on for as long as it finds files sound. Anything else only a fresh one may say. */
static void serve(struct request *request)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (request->is_first = true;; request->is_first = false) {
        struct ft_answer answer = examine(&request->question);

        if (answer.finding != FT_FOUND_SOUND && !request->is_first)
            _exit(0);
        if (answer.finding != FT_FOUND_SOUND)
            ft_io_close_from(STDERR_FILENO + 1); /* the asker may next look for other openers */
        request->is_open = false;
        tell(&answer);
        if (answer.finding != FT_FOUND_SOUND ||
            recv(STDIN_FILENO, &request->question, sizeof request->question, 0) !=
                sizeof request->question)
            _exit(0);
        request->is_open = true;
    }
}

int main(void)
{
    struct request *request =
        mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    /* The program's own choices are not for this HDF5, and its lock is no obstacle. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", true);
    unsetenv("HDF5_DRIVER");
    unsetenv("HDF5_VOL_CONNECTOR");
    prctl(PR_SET_DUMPABLE, false);
    H5open();
    while (request != MAP_FAILED &&
           (request->is_open || recv(STDIN_FILENO, &request->question, sizeof request->question,
                                     0) == sizeof request->question)) {
        struct ft_answer answer = {.finding = FT_FOUND_UNKNOWN,
                                   .reason = "the verifier was killed"};
        int status = -1;
        pid_t child;

        request->is_open = request->is_first = true;
        child = fork();
        if (child == 0)
            serve(request);
        if (child > 0 && waitpid(child, &status, 0) == child &&
            (!request->is_open || !request->is_first))
            continue;
        request->is_open = false;
        if (child > 0 && WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL) {
            answer.finding =
                ft_walk_may_be_newer(&request->question) ? FT_FOUND_UNKNOWN : FT_FOUND_DAMAGED;
            snprintf(answer.reason, sizeof answer.reason, "HDF5 crashed while reading it");
        }
        tell(&answer);
    }
    return 0;
}

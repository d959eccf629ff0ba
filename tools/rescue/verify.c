#include "tools/rescue/verify.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base.h"
#include "common/io.h"
#include "tools/support/process.h"

static struct ft_answer give_up(struct ft_verifier *verifier, const char *reason)
{
    ft_verifier_stop(verifier);
    verifier->failure = (struct ft_answer){.finding = FT_FOUND_UNKNOWN};
    snprintf(verifier->failure.reason, sizeof verifier->failure.reason, "%.399s", reason);
    return verifier->failure;
}

void ft_verifier_start(struct ft_verifier *verifier)
{
    char program[PATH_MAX];
    char *arguments[] = {program, NULL};
    struct ft_error error = {.text = "cannot start the verifier"};
    int ends[2];

    if (verifier->pid)
        return;
    if (ft_process_installed(program, FT_VERIFIER, &error) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        give_up(verifier, error.text);
        return;
    }
    verifier->socket = ends[0];
    verifier->pid = ft_process_spawn(
        &(struct ft_spawn){.arguments = arguments, .input = ends[1], .output = -1, .quiet = true},
        &error);
    ft_io_close(&ends[1]);
    if (verifier->pid < 0)
        give_up(verifier, error.text);
}

void ft_verifier_ask(struct ft_verifier *verifier, const char *path, enum ft_depth depth,
                     uint32_t writer_version)
{
    struct ft_question question = {.depth = depth, .writer_version = writer_version};

    snprintf(question.path, sizeof question.path, "%s", path);
    ft_verifier_start(verifier);
    if (verifier->pid && send(verifier->socket, &question, sizeof question, MSG_NOSIGNAL) < 0)
        give_up(verifier, "the verifier did not start");
}

static struct ft_answer listen_to(struct ft_verifier *verifier, int64_t patience,
                                  struct ft_map *named)
{
    struct ft_answer answer = verifier->failure;
    struct ft_stopwatch idle = {0};

    while (verifier->pid) {
        if (ft_stopwatch_read(&idle) > patience) {
            verifier->hangs++;
            return give_up(verifier, "HDF5 hung while reading it");
        }
        if (poll(&(struct pollfd){.fd = verifier->socket, .events = POLLIN}, 1, 50) <= 0)
            continue;
        if (recv(verifier->socket, &answer, sizeof answer, 0) != sizeof answer)
            return give_up(verifier, "the verifier ended without an answer");
        ft_progress += answer.bytes + 1;
        idle = (struct ft_stopwatch){0};
        if (answer.finding)
            break;
        if (*answer.reference && !ft_map_get(named, ft_key(answer.reference))) {
            ft_map_set(named, ft_key(answer.reference), true);
            FT_APPEND(*(answer.is_storage ? &verifier->storage : &verifier->references),
                      ft_text(answer.reference));
        }
    }
    return answer;
}

struct ft_answer ft_verifier_answer(struct ft_verifier *verifier, int64_t patience)
{
    struct ft_map named = {0};
    struct ft_answer answer;

    verifier->references = verifier->storage = (struct ft_texts){0};
    answer = listen_to(verifier, patience, &named);
    FT_KEEP_LIST(verifier->references);
    FT_KEEP_LIST(verifier->storage);
    ft_map_clear(&named);
    return answer;
}

void ft_verifier_stop(struct ft_verifier *verifier)
{
    if (verifier->pid)
        ft_io_close(&verifier->socket);
    if (verifier->pid > 0) {
        kill(-verifier->pid, SIGKILL);
        waitpid(verifier->pid, NULL, 0);
    }
    verifier->pid = 0;
}

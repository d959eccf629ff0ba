/* `ftshim check`: reads files through, and says whether each is sound. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"
#include "tools/report/report.h"
#include "tools/rescue/verify.h"
#include "tools/runs/rescued.h"
#include "tools/support/whole.h"

struct finding {
    const char *path, *state, *reason, *repaired;
    const char *reported,
        *report; /* its state in the report of its rescue, and what is amiss there */
};

#define FT_SUBJECT struct finding
static const struct ft_schema finding_schema = FT_SCHEMA(
    0, FT_MEMBER(path, TEXT, 0), FT_MEMBER(state, TEXT, 0), FT_MEMBER(reason, TEXT, 0),
    FT_MEMBER(repaired, TEXT, 0), FT_MEMBER(reported, TEXT, 0), FT_MEMBER(report, TEXT, 0));

struct subject {
    const char *path;
    int fd;
    struct stat status;
    struct ft_view view;
    struct ft_error reason;
    struct ft_rescued rescued;
    const char *repair; /* what was done; or NULL */
};

static struct ft_verifier verifier;

static const char *because(struct subject *subject, const char *state, int code, const char *reason)
{
    ft_error_set(&subject->reason, code, "%s", reason);
    return state;
}

static const char *compare_with_report(struct subject *subject, bool *matched)
{
    const char *expected = subject->rescued.digest;
    char actual[FT_DIGEST_SIZE];

    if (!*expected)
        return NULL;
    if (ft_copy_whole(&subject->view, -1, subject->path, actual, &subject->reason) < 0)
        return "unreadable";
    *matched = strcmp(actual, expected) == 0;
    return *matched ? NULL
                    : because(subject, "corrupt", 0,
                              "it has changed since its rescue: the checksum is not the report's");
}

/* A name with %b stands for a series, of which the first must be there. Returns NULL if it is not.
 */
static const char *path_in(const char *directory, const char *name)
{
    const char *mark = strstr(name, "%b");
    const char *path = ft_format("%s/%s", directory, name);

    if (mark)
        return path_in(directory, ft_format("%.*s0%s", (int)(mark - name), name, mark + 2));
    return access(path, F_OK) == 0 ? path : NULL;
}

/* HDF5 looks at an absolute name itself, under the prefixes in some VARIABLES, beside the file, and
 * in the current directory. */
static const char *find_target(const char *path, const char *name, const char *variables)
{
    char directory[PATH_MAX];
    char variable[PATH_MAX];
    char beside[PATH_MAX];
    const char *found = NULL;

    if (name[0] == '/' && (path_in("", name + 1) || strstr(variables, "EXTFILE")))
        return path_in("", name + 1);
    name = name[0] == '/' ? ft_path_base(name) : name;
    ft_path_parent(beside, path);
    while (!found && ft_list_next(&variables, " ", variable))
        for (const char *list = ft_text(getenv(variable));
             !found && ft_list_next(&list, ":", directory);)
            found = path_in(strncmp(directory, "${ORIGIN}", 9) == 0
                                ? ft_format("%s%s", beside, directory + 9)
                                : directory,
                            name);
    found = found ? found : path_in(beside, name);
    return found ? found : path_in(".", name);
}

static bool is_damaged(const char *path)
{
    ft_verifier_ask(&verifier, path, FT_VERIFY_WALK, 0);
    return ft_verifier_answer(&verifier, FT_WAIT_CHECK).finding == FT_FOUND_DAMAGED;
}

/* The names of external storage are not those of HDF5 files. */
static bool has_dangling(struct subject *subject, struct ft_texts names, bool are_storage)
{
    FT_EACH (name, names) {
        const char *target =
            find_target(subject->path, *name,
                        are_storage ? "HDF5_EXTFILE_PREFIX" : "HDF5_VDS_PREFIX HDF5_EXT_PREFIX");

        if (!target || (!are_storage && is_damaged(target))) {
            ft_error_set(&subject->reason, 0, "it refers to %s, which is %s", *name,
                         target ? "damaged" : "not there");
            return true;
        }
    }
    return false;
}

static const char *read_through(struct subject *subject)
{
    bool matched = false;
    const char *state = compare_with_report(subject, &matched);
    struct ft_answer answer;

    if (state)
        return state;
    ft_verifier_ask(&verifier, subject->path, FT_VERIFY_READ, 0);
    answer = ft_verifier_answer(&verifier, FT_WAIT_CHECK);
    if (answer.finding == FT_FOUND_DAMAGED)
        return because(subject, "corrupt", 0, answer.reason);
    if (answer.finding == FT_FOUND_UNKNOWN && !matched && answer.gap != FT_GAP_FILTER)
        return because(subject, "unreadable", 0, answer.reason);
    if (answer.finding == FT_FOUND_UNKNOWN)
        ft_error_set(&subject->reason, 0, "%s%s",
                     matched ? "it matches its report's checksum, but " : "", answer.reason);
    if (has_dangling(subject, verifier.storage, true) ||
        has_dangling(subject, verifier.references, false))
        return "dangling";
    if (subject->view.corrections.is_refused)
        return because(subject, "left-open", 0,
                       "it is marked as open for writing; --repair clears the mark");
    return answer.gap == FT_GAP_FILTER && !matched ? "unchecked" : "ok";
}

static const char *examine(struct subject *subject)
{
    /* A file that only lacks its last values may still match its report. */
    static const char *const state_for[] = {[FT_FLAW_TOO_NEW] = "unreadable",
                                            [FT_FLAW_CORRUPT] = "corrupt",
                                            [FT_FLAW_TRUNCATED] = "truncated",
                                            [FT_FLAW_LACKS_LAST_VALUES] = NULL};
    struct ft_inspection found;

    subject->fd = ft_io_open_when_free(subject->path);
    if (subject->fd < 0 || fstat(subject->fd, &subject->status) < 0)
        return because(subject, "unreadable", errno, "cannot open it");
    if (!S_ISREG(subject->status.st_mode))
        return because(subject, "unreadable", 0, "it is not a regular file");
    subject->rescued = ft_rescued_find(subject->path, &subject->status);
    /* The lock is not kept, for it would make a program fail to open the file meanwhile. */
    if (flock(subject->fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return because(subject, "in-use", 0, "a process has it open for writing");
    flock(subject->fd, LOCK_UN);
    if (subject->status.st_size == 0)
        return "empty";
    if (ft_view_open_as_found(&subject->view, subject->fd, &subject->reason) < 0)
        return "unreadable";
    if (!subject->view.format)
        return "not-hdf5";
    found = subject->view.format->inspect(ft_bytes_of_file(&subject->fd));
    if (state_for[found.flaw])
        return because(subject, state_for[found.flaw], 0, found.reason);
    return read_through(subject);
}

/* The kernel grants a write lease only to a file's sole opener, so this sees writers that take no
 * lock, such as SWMR's. Where there are no leases it cannot tell. */
static bool has_other_openers(int fd)
{
    /* NFS gives that only to a writer, but a shared one has been tried already. */
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return true;
    if (fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static const char *repair(struct subject *subject, const char *state, int fd)
{
    const struct ft_patch *unmark = &subject->view.corrections.unmark;
    bool empty = strcmp(state, "empty") == 0;
    struct stat now;

    if (fd < 0 || fstat(fd, &now) < 0)
        return because(subject, state, errno, "cannot repair it");
    if (now.st_ino != subject->status.st_ino || now.st_size != subject->status.st_size ||
        ft_nanoseconds(now.st_mtim) != ft_nanoseconds(subject->status.st_mtim))
        return because(subject, "in-use", 0, "it changed while it was being read");
    if (empty ? unlink(subject->path) < 0
              : ft_io_write(fd, unmark->bytes, unmark->length, unmark->offset) < 0 || fsync(fd) < 0)
        return because(subject, state, errno, "cannot repair it");
    subject->repair = empty ? "removed it" : "cleared its open-for-writing flag";
    subject->reason.text[0] = '\0';
    return empty ? state : "ok";
}

static struct finding check(const char *path, bool may_repair)
{
    struct subject subject = {.path = path, .fd = -1};
    const char *state;

    ft_terminal_start_progress("reading");
    state = examine(&subject);
    ft_terminal_stop_progress();
    ft_io_close(&subject.fd);
    if (strcmp(state, "empty") == 0 || strcmp(state, "left-open") == 0) {
        subject.fd = ft_sys_open(path, may_repair ? O_RDWR : O_RDONLY, 0);
        if (subject.fd >= 0 && has_other_openers(subject.fd))
            state = because(&subject, "in-use", 0, "another process has it open");
        else if (subject.rescued.is_in_live_run) /* another host's lock may not show here */
            state = because(&subject, "in-use", 0, "a live run protects it");
        else if (may_repair)
            state = repair(&subject, state, subject.fd);
        ft_io_close(&subject.fd);
    }
    return (struct finding){path,
                            state,
                            ft_text(subject.reason.text),
                            subject.repair,
                            subject.rescued.state,
                            subject.rescued.caution};
}

/* A launcher can return while its ranks are dying and its guardian is mending their files. They get
 * a moment, once for all files. To look again and again would keep the guardian from its work. */
static struct finding check_patiently(const char *path, bool may_repair)
{
    static bool has_waited;
    struct finding found = check(path, may_repair);

    if (has_waited || strcmp(found.state, "in-use") != 0)
        return found;
    has_waited = true;
    ft_sleep(FT_WAIT_DEATH);
    return check(path, may_repair);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"repair", no_argument, NULL, 'r'}, FT_HELP_OPTION, {0}};
    FT_LIST(, struct finding) findings = {0};
    int status = FT_EXIT_WELL;
    bool may_repair = false;
    bool as_json = false;

    for (int option; (option = ft_command_option(argc, argv, options, false)) >= 0;)
        *(option == 'j' ? &as_json : &may_repair) = true;
    if (optind == argc)
        ft_command_misuse("name the files to check");
    signal(SIGIO, SIG_IGN); /* sent if someone opens a file during its lease */
    for (int i = optind; i < argc; i++) {
        struct finding found = check_patiently(argv[i], may_repair);
        const char *remark = found.repaired ? found.repaired : found.reason;

        if (strcmp(found.state, "ok") != 0 && strcmp(found.state, "unchecked") != 0 &&
            !found.repaired)
            status = FT_EXIT_TROUBLE;
        if (!as_json)
            ft_say("%s: %s%s%s", argv[i], found.state, *remark ? ": " : "", remark);
        if (!as_json && found.report)
            ft_say("  its report says: %s", found.report);
        FT_APPEND(findings, found);
    }
    ft_verifier_stop(&verifier);
    if (as_json)
        ft_say_list(&finding_schema, findings.items, findings.count);
    FT_CLEAR(findings);
    return status;
}

static void describe_options(void)
{
    puts("  --json    print an array of {\"path\", \"state\"}\n"
         "  --repair  clear the open flag of a sound file, and remove an empty one");
}

const struct ft_command ft_command_check = {
    "check", "[--json] [--repair] FILE...",
    "reads HDF5 files through and says whether they are sound", run, describe_options};

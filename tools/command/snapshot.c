#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "store/copy.h"
#include "store/io.h"
#include "store/log.h"
#include "store/path.h"
#include "store/publish.h"
#include "tools/command/command.h"
#include "tools/command/terminal.h"
#include "tools/rescue/rescue.h"
#include "tools/run/hosts.h"
#include "tools/run/words.h"

static void note_missing(struct ft_rescue *rescue, const json_t *host)
{
    FT_EACH_JSON (file, json_object_get(host, "protected"))
        if (!ft_report_find_file(rescue->files, rescue->host, ft_json_get(file, "source")))
            json_array_append_new(
                rescue->problems,
                ft_json_format(
                    "%s has no mirror: take the snapshot on %s, or run with FTSHIM_SYNC_INTERVAL",
                    ft_json_get(file, "source"), rescue->host));
}

static bool tell_results(const struct ft_rescue *rescue)
{
    bool well = json_array_size(rescue->files) && !json_array_size(rescue->problems);
    struct ft_words words;
    struct ft_words age;

    FT_EACH_JSON (entry, rescue->files) {
        if (ft_report_file_is_sound(entry))
            ft_say("%s: %s as of %s, %s old%s%s", ft_json_get(entry, "destination"),
                   ft_json_get(entry, "source"), ft_json_get(entry, "as_of"),
                   ft_words_duration(&age, ft_wall_time() - ft_json_get_time(entry, "as_of")),
                   ft_json_flag(entry, "mirrored") ? ", from the mirror" : "",
                   ft_report_file_is_unchecked(entry) ? ", not verified" : "");
        else
            ft_log_always("%s", ft_words_file(&words, entry));
        well &= ft_report_file_is_sound(entry);
    }
    FT_EACH_JSON (problem, rescue->problems)
        ft_log_always("%s", json_string_value(problem));
    if (!json_array_size(rescue->files) && !json_array_size(rescue->problems))
        ft_log_always("run %s has no protected file yet", ft_path_base(rescue->folder));
    return well;
}

static bool take(const char *folder, const json_t *hosts, const char *output)
{
    struct ft_rescue rescue = {
        .occasion = FT_ON_REQUEST, .folder = folder, .target = output, .patience = 600 * FT_SECOND};
    bool well;

    ft_rescue_begin(&rescue);
    ft_terminal_start_progress("copying");
    FT_EACH_JSON (host, (json_t *)hosts) {
        rescue.host = ft_json_get(host, "host");
        if (json_object_get(host, "error")) {
            json_array_append(rescue.problems, json_object_get(host, "error"));
        } else if (ft_json_flag(host, "local")) {
            ft_rescue_states(&rescue, json_object_get(host, "states"));
        } else {
            ft_rescue_mirrors(&rescue);
            note_missing(&rescue, host);
        }
    }
    ft_terminal_stop_progress();
    well = tell_results(&rescue);
    ft_rescue_end(&rescue);
    return well;
}

static int take_from_live_run(const json_t *folders, const char *directory, const char *output)
{
    for (size_t i = json_array_size(folders); i-- > 0;) {
        const char *folder = json_string_value(json_array_get(folders, i));
        json_t *hosts = ft_hosts_load(folder);
        struct ft_error foreign;
        bool alive = ft_hosts_any(hosts, "alive") && ft_report_check_owner(folder, &foreign) == 0;
        bool well = alive && take(folder, hosts, output);

        json_decref(hosts);
        if (alive)
            return well ? FT_EXIT_WELL : FT_EXIT_TROUBLE;
    }
    ft_log_always("%s has no live run; `ftshim recover` saves the files of a dead one", directory);
    return FT_EXIT_TROUBLE;
}

struct undoing {
    const char *output;
    int count;
    bool failed;
};

static int copy_as_before(struct ft_view *view, const struct ft_record *record, const char *output,
                          struct ft_error *error)
{
    char digest[FT_DIGEST_SIZE];
    char temporary[PATH_MAX];
    char plain[PATH_MAX];
    char name[PATH_MAX];
    struct ft_publication publication = {.name = name};
    int result = -1;
    int fd;

    if (ft_path_format(plain, error, "%s/%s", output, record->path + record->name_offset) < 0 ||
        ft_path_extend(name, plain, ".undone", 0, error) < 0 ||
        ft_path_format(temporary, error, "%s/.ftshim-%d.partial", output, getpid()) < 0 ||
        ft_io_make_parents(name, true, error) < 0)
        return -1;
    fd = ft_io_open_own(temporary, O_WRONLY | O_CREAT | O_EXCL, error);
    if (fd < 0)
        return -1;
    if (ft_copy_whole(view, fd, temporary, digest, error) == 0)
        result = fsync(fd) < 0 ? ft_error_set(error, errno, "cannot write %s", temporary)
                               : ft_publish(temporary, &publication, error);
    close(fd);
    unlink(temporary);
    if (result == 0)
        ft_say("%s: %s as it was before its rollback", publication.destination, record->path);
    return result;
}

static void undo_rollback(const char *stem, void *context)
{
    struct undoing *undoing = context;
    struct ft_view view = {.segment_fd = -1};
    struct ft_record record = {0};
    struct ft_error error;
    int result = ft_record_load(stem, &record, &error);
    int fd = result < 0 ? -1 : ft_io_open_own(record.path, O_RDONLY, &error);

    result = fd < 0 ? -1 : ft_view_open(&view, stem, fd, FT_VIEW_LATEST, &error);
    if (result == 0 && ft_segment_file_changed(&view.header, fd))
        result = ft_error_set(&error, 0, "%s has changed since it was rolled back", record.path);
    if (result < 0 || copy_as_before(&view, &record, undoing->output, &error) < 0) {
        ft_log_always("%s", error.text);
        undoing->failed = true;
    }
    undoing->count++;
    ft_view_close(&view);
    ft_io_close(&fd);
}

static int take_undone(const json_t *folders, const char *directory, const char *output)
{
    struct undoing undoing = {.output = output};
    struct ft_error ignored;
    char undone[PATH_MAX];

    for (size_t i = json_array_size(folders); !undoing.count && i-- > 0;)
        if (ft_path_format(undone, &ignored, "%s/undone",
                           json_string_value(json_array_get(folders, i))) == 0)
            ft_record_each(undone, undo_rollback, &undoing);
    if (!undoing.count)
        ft_log_always("no run in %s has rolled a file back in place", directory);
    return undoing.count && !undoing.failed ? FT_EXIT_WELL : FT_EXIT_TROUBLE;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"undone", no_argument, NULL, 'u'},
                                            FT_HELP_OPTION,
                                            {0}};
    const char *given = "";
    const char *directory;
    char work_dir[PATH_MAX];
    char output[PATH_MAX];
    struct ft_error error;
    bool undone = false;
    json_t *folders;
    int status;

    for (int option; (option = ft_command_option(argc, argv, options, false)) >= 0;)
        if (option == 'o')
            given = optarg;
        else
            undone = true;
    if (!*given || argc - optind > 1)
        ft_command_misuse("give --output, and at most one directory");
    directory = optind < argc ? argv[optind] : ".";
    folders = ft_report_folders(directory, &error);
    if (!folders || ft_path_resolve(output, given, &error) < 0)
        ft_command_misuse("%s", error.text);
    if (!undone && realpath(directory, work_dir) && strcmp(work_dir, output) == 0)
        ft_command_misuse(
            "%s is the work directory, where the copies would displace the job's own files", given);
    status = (undone ? take_undone : take_from_live_run)(folders, directory, output);
    json_decref(folders);
    return status;
}

static void describe_options(void)
{
    puts("  --output FOLDER  where the copies go\n"
         "  --undone         instead, copy files as they were before they were rolled back in "
         "place");
}

const struct ft_command ft_command_snapshot = {
    "snapshot", "--output FOLDER [--undone] [DIR]",
    "puts a sound copy of a live run's files in a folder", run, describe_options};

/* `ftshim snapshot`: copies a live run's files, or gives back what a rollback took out. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "store/copy.h"
#include "store/publish.h"
#include "store/record.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"
#include "tools/rescue/dependents.h"
#include "tools/rescue/references.h"
#include "tools/rescue/rescue.h"
#include "tools/rescue/staging.h"

static void take_from_afar(struct ft_rescue *rescue)
{
    const char *host = rescue->host->host;

    ft_rescue_from_afar(rescue);
    FT_EACH (file, rescue->host->protected)
        if (!ft_entries_find(rescue->files, host, file->source))
            FT_APPEND(
                rescue->problems,
                ft_format(
                    "%s has no mirror: take the snapshot on %s, or run with FTSHIM_SYNC_INTERVAL",
                    file->source, host));
}

static bool tell_results(const struct ft_rescue *rescue)
{
    bool well = rescue->files.count && !rescue->problems.count;

    FT_EACH (entry, rescue->files) {
        if (ft_entry_is_sound(entry))
            ft_say("%s: %s as of %s, %s old%s%s", entry->destination, entry->source,
                   ft_json_time(entry->as_of), ft_describe_duration(ft_wall_time() - entry->as_of),
                   entry->mirrored ? ", from the mirror" : "",
                   ft_entry_is_unchecked(entry) ? ", not verified" : "");
        else
            ft_log_always("%s", ft_describe_file(entry));
        well &= ft_entry_is_sound(entry);
    }
    FT_EACH (problem, rescue->problems)
        ft_log_always("%s", *problem);
    if (!rescue->files.count && !rescue->problems.count)
        ft_log_always("run %s has no protected file yet", ft_path_base(rescue->folder));
    return well;
}

static bool take(const char *folder, struct ft_manifests hosts, const char *output)
{
    struct ft_rescue rescue = {
        .occasion = FT_ON_REQUEST, .folder = folder, .target = output, .timeout = FT_WAIT_OFFLINE};
    bool well;

    ft_terminal_start_progress("copying");
    FT_EACH (host, hosts) {
        rescue.host = host;
        rescue.knows_present = false;
        if (host->error)
            FT_APPEND(rescue.problems, host->error);
        else
            (host->local ? ft_rescue_states : take_from_afar)(&rescue);
    }
    ft_dependents_mark(rescue.files);
    ft_references_link(&(struct ft_run){.files = rescue.files}, output, &rescue.amended);
    ft_terminal_stop_progress();
    well = tell_results(&rescue);
    ft_rescue_end(&rescue);
    return well;
}

static int take_from_live_run(struct ft_texts folders, const char *directory, const char *output)
{
    for (size_t i = folders.count; i-- > 0;) {
        struct ft_manifests hosts = ft_manifests_load(folders.items[i]);
        struct ft_error foreign;
        bool alive =
            ft_manifests_any_alive(hosts) && ft_report_check_owner(folders.items[i], &foreign) == 0;
        bool well = alive && take(folders.items[i], hosts, output);

        ft_manifests_free(&hosts);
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
    struct ft_staging copy;
    char name[PATH_MAX];
    struct ft_publication publication = {.name = name};
    struct stat status;

    if (fstat(view->data_fd, &status) < 0)
        return ft_error_set(error, errno, "cannot examine %s", record->path);
    if (ft_path_extend(name, ft_format("%s/%s", output, record->path + record->name_offset),
                       ".undone", 0, error) < 0 ||
        ft_staging_write(&copy, view, &status, name, NULL, error) < 0 ||
        ft_staging_publish(&copy, &publication, error) < 0)
        return -1;
    ft_say("%s: %s as it was before its rollback", publication.destination, record->path);
    return 0;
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

static int take_undone(struct ft_texts folders, const char *directory, const char *output)
{
    struct undoing undoing = {.output = output};
    for (size_t i = folders.count; !undoing.count && i-- > 0;)
        ft_record_each(ft_format("%s/undone", folders.items[i]), undo_rollback, &undoing);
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
    struct ft_texts folders = {0};
    int status;

    for (int option; (option = ft_command_option(argc, argv, options, false)) >= 0;)
        if (option == 'o')
            given = optarg;
        else
            undone = true;
    if (!*given || argc - optind > 1)
        ft_command_misuse("give --output, and at most one directory");
    directory = optind < argc ? argv[optind] : ".";
    if (ft_folders_of_user(&folders, directory, geteuid(), &error) < 0 ||
        ft_path_resolve(output, given, &error) < 0)
        ft_command_misuse("%s", error.text);
    if (!undone && realpath(directory, work_dir) && strcmp(work_dir, output) == 0)
        ft_command_misuse(
            "%s is the work directory, where the copies would displace the job's own files", given);
    status = (undone ? take_undone : take_from_live_run)(folders, directory, output);
    FT_CLEAR(folders);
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

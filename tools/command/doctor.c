#include <dlfcn.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <string.h>
#include <sys/statfs.h>

#include "common/path.h"
#include "common/place.h"
#include "tools/command/command.h"
#include "tools/command/program.h"
#include "tools/command/terminal.h"
#include "tools/report/describe.h"
#include "tools/rescue/verify.h"
#include "tools/support/process.h"

enum level { OK, NOTE, PROBLEM };

static int problems;

static void finding(enum level level, const char *remedy, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static void finding(enum level level, const char *remedy, const char *format, ...)
{
    static const char *const labels[] = {[OK] = "ok", [NOTE] = "note", [PROBLEM] = "problem"};
    char text[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ft_say("%-8s %s", labels[level], text);
    if (remedy)
        ft_say("         To do: %s.", remedy);
    problems += level == PROBLEM;
}

static void check_installation(void)
{
    static const char *const parts[] = {"lib/libftshim.so", FT_GUARDIAN_PROGRAM,
                                        FT_VERIFIER_PROGRAM};
    struct ft_error error;
    char path[PATH_MAX];

    for (size_t i = 0; i < FT_COUNT(parts); i++)
        if (ft_process_installed(path, parts[i], &error) < 0)
            finding(PROBLEM, "install ftshim again", "%s", error.text);
        else if (i == 0)
            finding(OK, NULL, "ftshim " FT_VERSION ": %s", path);
    if (!dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL))
        finding(PROBLEM, "install libunwind on every host",
                "libunwind.so.8 is missing: only what the program itself flushes will be saved");
}

/* Returns the free bytes, or -1. */
static int64_t check_directory(const char *role, const char *path, enum level if_unusable,
                               const char *remedy)
{
    struct statfs disk;

    if (access(path, W_OK | X_OK) < 0 || statfs(path, &disk) < 0) {
        finding(if_unusable, remedy, "%s %s cannot be written: %s", role, path, strerror(errno));
        return -1;
    }
    finding(disk.f_bavail ? OK : PROBLEM, disk.f_bavail ? NULL : "free some space",
            "%s %s: %s free%s", role, path, ft_describe_size(disk.f_bavail * disk.f_bsize),
            disk.f_type == TMPFS_MAGIC ? ", in memory, where it counts against the job's limit"
                                       : "");
    return (int64_t)disk.f_bavail * disk.f_bsize;
}

static void check_directories(const struct ft_settings *settings)
{
    struct ft_places places;
    char parent[PATH_MAX];
    int64_t room;

    ft_path_parent(parent, settings->work_dir);
    if (access(settings->work_dir, F_OK) < 0)
        room = check_directory("the work directory does not exist yet; its parent", parent, PROBLEM,
                               "create it, or change FTSHIM_WORK_DIR");
    else
        room = check_directory("work directory", settings->work_dir, PROBLEM,
                               "set FTSHIM_WORK_DIR to a writable directory");
    ft_places_init(&places, settings);
    for (int i = 0; i < places.fast_count; i++) {
        if (check_directory("fast path", places.directories[i], NOTE,
                            "make sure that it exists on the job's hosts") > 2 * room &&
            room >= 0)
            finding(NOTE, "leave room in the work directory for the largest file",
                    "it could hold more than the work directory can take");
        if (ft_path_below(settings->work_dir, places.directories[i]))
            finding(NOTE, "set FTSHIM_WORK_DIR to storage that outlives the job",
                    "the work directory lies under it");
    }
    ft_places_free(&places);
}

static void check_settings(void)
{
    static struct ft_settings settings;
    char here[PATH_MAX];
    struct ft_error error;

    if (ft_settings_warn_unknown())
        finding(NOTE, "correct the names given above", "some FTSHIM_ variables mean nothing");
    if (ft_settings_read(&settings, getcwd(here, sizeof here) ? here : "", &error) < 0) {
        finding(PROBLEM, "correct it, or the job will stop in MPI_Init", "%s", error.text);
        return;
    }
    check_directories(&settings);
    if (!settings.policies.count)
        finding(PROBLEM, "unset FTSHIM_POLICY", "FTSHIM_POLICY=abort: nothing will be protected");
    else if (settings.commits == FT_COMMITS_PROGRAM || !settings.flush_interval)
        finding(NOTE, "make sure that the program flushes",
                "after a SIGKILL, files go back to the program's own last flush");
    else
        finding(OK, NULL, "after a SIGKILL, files go back about %s",
                ft_describe_duration(settings.flush_interval));
    if (!settings.sync_interval)
        finding(NOTE, "set FTSHIM_SYNC_INTERVAL to keep a mirror",
                "if a host is lost, its fast-path files are lost with it");
}

static bool check_mpi(const char *path)
{
    const char *kind =
        ft_program_defines(path, "ompi_mpi_comm_world") ? "Open MPI"
        : ft_program_defines(path, "MPIR_Dup_fn")       ? "the MPICH ABI"
        : ft_program_defines(path, "PMPI_Abi_get_version") || strstr(path, "libmpi_abi.")
            ? "the standard ABI"
            : NULL;

    if (!ft_program_defines(path, "PMPI_Comm_rank"))
        return false;
    if (kind)
        finding(OK, NULL, "MPI: %s (%s)", kind, path);
    else
        finding(PROBLEM, "run it with MPICH or Open MPI",
                "MPI: %s is of an unknown kind, so the job will not be protected", path);
    return true;
}

static bool check_hdf5(const char *path)
{
    const char *version = ft_program_defines(path, "H5get_libversion")
                              ? ft_program_text_after(path, FT_HDF5_VERSION_TEXT)
                              : NULL;
    char *minor = NULL;
    long major = version ? strtol(version, &minor, 10) : 0;

    if (!version)
        return false;
    if (major == 2 || (major == 1 && *minor && strtol(minor + 1, NULL, 10) >= 8))
        finding(OK, NULL, "HDF5 %s (%s): files will be flushed, journalled and published", version,
                path);
    else
        finding(PROBLEM, "use HDF5 1.8 to 2.x",
                "HDF5 %s (%s) cannot be flushed: open files will be copied as unverified", version,
                path);
    if (ft_program_defines(path, "H5Pset_fapl_mpio"))
        finding(OK, NULL, "so will files that are open through MPI-IO, unless they use subfiling");
    return true;
}

static void check_netcdf(const char *path)
{
    if (ft_program_defines(path, "posixio_create") && ft_program_defines(path, "count_NCList"))
        finding(OK, NULL,
                "netCDF (%s): classic files will be flushed, journalled and published too", path);
    else
        finding(
            NOTE, "list classic files in FTSHIM_INCLUDE",
            "netCDF (%s) hides the symbols that ftshim needs, so only netCDF-4 files are protected",
            path);
}

static void check_libraries(const struct ft_program *program)
{
    bool has_mpi = program->has_static_mpi;
    bool has_hdf5 = program->has_static_hdf5;
    FT_EACH (library, program->libraries) {
        const char *name = library->name;

        if (!library->path) {
            finding(PROBLEM, "load the modules that the job will, and ask again",
                    "the loader cannot find %s", name);
            continue;
        }
        has_mpi |= check_mpi(library->path);
        has_hdf5 |= strstr(name, "hdf5") && check_hdf5(library->path);
        if (strncmp(name, "libnetcdf", 9) == 0 &&
            ft_program_defines(library->path, "nc_inq_libvers"))
            check_netcdf(library->path);
    }
    if (!has_mpi)
        finding(strstr(program->path, "python") ? NOTE : PROBLEM,
                "if it loads MPI later, as Python does, ask about the module that links it",
                "it is not linked with MPI, and nothing is protected before MPI_Init");
    if (!has_hdf5)
        finding(NOTE, "list other files in FTSHIM_INCLUDE",
                "it is not linked with HDF5; one that it loads later will be found then");
}

static void check_program(const struct ft_program *program)
{
    if (program->interpreter[0]) {
        finding(NOTE, "ask about the program that it starts",
                "%s is a script for %s: its MPI and HDF5 will be found at run time", program->path,
                program->interpreter);
    } else if (!program->is_native) {
        finding(PROBLEM, "name an executable for this processor", "%s is not %s", program->path,
                program->is_elf ? "for this processor" : "an ELF program");
    } else if (!program->is_dynamic || program->has_static_mpi || program->is_privileged) {
        finding(PROBLEM,
                program->is_privileged ? "run a copy without that bit"
                                       : "link it with shared libraries",
                "%s %s, so the preload cannot protect it", program->path,
                program->is_privileged ? "is set-user-ID or set-group-ID"
                : program->is_dynamic  ? "has MPI linked statically"
                                       : "is linked statically");
    } else {
        check_libraries(program);
        if (program->has_static_hdf5 && ft_program_defines(program->path, "H5Fget_obj_ids"))
            finding(NOTE, "link it with the shared HDF5 (h5cc -shlib) if that matters",
                    "HDF5 is linked statically: serial files will be flushed and journalled, but "
                    "the program's own flushes are not commits");
        else if (program->has_static_hdf5)
            finding(
                PROBLEM,
                "use a copy that is not stripped, or link it with the shared HDF5 (h5cc -shlib)",
                "HDF5 is linked statically, and the program is stripped: closed files will be "
                "saved, but open ones only copied as unverified");
        if (program->uses_sessions)
            finding(NOTE, "have it call MPI_Init if it writes through MPI-IO",
                    "it uses MPI sessions: without MPI_Init, only its serial files are protected, "
                    "once it has made a communicator of all its ranks");
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {FT_HELP_OPTION, {0}};
    static struct ft_program program;
    struct ft_error error;

    ft_command_option(argc, argv, options, true);
    if (argc - optind > 1)
        ft_command_misuse("name one program, without its arguments");
    if (optind < argc && ft_program_read(&program, argv[optind], &error) < 0)
        ft_command_misuse("%s", error.text);
    check_installation();
    check_settings();
    if (optind < argc)
        check_program(&program);
    FT_CLEAR(program.libraries);
    printf("%d problem%s\n", problems, problems == 1 ? "" : "s");
    return problems ? FT_EXIT_TROUBLE : FT_EXIT_WELL;
}

const struct ft_command ft_command_doctor = {
    "doctor", "[PROGRAM]", "says whether and how far a run would be protected", run, NULL};

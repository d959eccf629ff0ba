#include "tools/doctor/examine.h"

#include <stdio.h>
#include <string.h>

#include "common/hdf5_calls.h"
#include "common/path.h"
#include "tools/doctor/findings.h"
#include "tools/doctor/imports.h"
#include "tools/doctor/wrapper.h"
#include "tools/launcher/preload.h"

enum { DEEPEST_SCRIPT = 3 };

static bool check_mpi(const char *path)
{
    const char *kind = NULL;

    if (!ft_program_defines(path, "PMPI_Comm_rank"))
        return false;
    if (ft_program_defines(path, "ompi_mpi_comm_world") ||
        ft_program_text_after(path, "libopen_mpi.s"))
        kind = "Open MPI";
    else if (ft_program_defines(path, "MPIR_Dup_fn"))
        kind = "the MPICH ABI";
    else if (ft_program_defines(path, "PMPI_Abi_get_version") || strstr(path, "libmpi_abi."))
        kind = "the standard ABI";
    if (kind)
        ft_finding_ok("MPI: %s (%s)", kind, path);
    else
        ft_finding(FT_PROBLEM, "run it with MPICH or Open MPI",
                   "MPI: %s is of an unknown kind, so the job will not be protected", path);
    return true;
}

static bool defines(const void *path, const char *name)
{
    return ft_program_defines(path, name);
}

static void check_static_hdf5(const char *path)
{
    const char *missing = ft_hdf5_missing_call(true, defines, path);

    if (!missing)
        ft_finding(FT_NOTE, "link it with the shared HDF5 (h5cc -shlib) if that matters",
                   "HDF5 is linked statically: serial files will be flushed and journalled, but "
                   "the program's own flushes are not commits");
    else
        ft_finding(FT_PROBLEM,
                   "use a copy that is not stripped, or link it with the shared HDF5 (h5cc -shlib)",
                   "HDF5 is linked statically, and the program %s: closed files will be "
                   "saved, but open ones only copied as unverified",
                   defines(path, "H5open") ? ft_format("lacks %s", missing) : "is stripped");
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
    if ((major == 2 || (major == 1 && *minor && strtol(minor + 1, NULL, 10) >= 8)) &&
        !ft_hdf5_missing_call(false, defines, path))
        ft_finding_ok("HDF5 %s (%s): files will be flushed, journalled and published", version,
                      path);
    else
        ft_finding(FT_PROBLEM, "use HDF5 1.8 to 2.x",
                   "HDF5 %s (%s) cannot be flushed: open files will be copied as unverified",
                   version, path);
    if (ft_program_defines(path, "H5Pset_fapl_mpio")) {
        ft_finding_ok("so will files that are open through MPI-IO, unless they use subfiling");
        ft_finding(
            FT_NOTE,
            "in a job on several hosts, keep such files and the work directory where all see them",
            "one that is open through MPI-IO goes back to its last flush if a rank fails in a "
            "collective write");
    }
    return true;
}

static void check_netcdf(const char *path)
{
    if (ft_program_defines(path, "posixio_create") && ft_program_defines(path, "count_NCList"))
        ft_finding_ok("netCDF (%s): classic files will be flushed, journalled and published too",
                      path);
    else
        ft_finding(FT_NOTE, "write netCDF-4, or use a netCDF that exports all its symbols",
                   "netCDF (%s) hides the symbols that ftshim needs, so an open classic file "
                   "is saved as it is, without a flush",
                   path);
}

static void check_libraries(const struct ft_program *program)
{
    bool has_mpi = program->has_static_mpi;
    bool has_hdf5 = program->has_static_hdf5;
    FT_EACH (library, program->libraries) {
        const char *name = library->name;

        if (!library->path) {
            ft_finding(FT_PROBLEM, "load the modules that the job will, and ask again",
                       "the loader cannot find %s", name);
            continue;
        }
        has_mpi |= check_mpi(library->path);
        has_hdf5 |= strstr(name, "hdf5") && check_hdf5(library->path);
        if (strncmp(name, "libpnetcdf", 10) == 0)
            ft_finding_ok("PnetCDF (%s): each file's last closed version will be kept",
                          library->path);
        if (strncmp(name, "libnetcdf", 9) == 0 &&
            ft_program_defines(library->path, "nc_inq_libvers"))
            check_netcdf(library->path);
    }
    if (!has_mpi && ft_examine_is_python(program->path))
        ft_finding(FT_NOTE, "ask about its script: ftshim doctor INTERPRETER SCRIPT",
                   "no MPI was found, and nothing is protected before MPI_Init");
    else if (!has_mpi)
        ft_finding(FT_PROBLEM, "if it loads MPI later, ask about the module that links it",
                   "it is not linked with MPI, and nothing is protected before MPI_Init");
    if (has_mpi)
        ft_finding_ok("files in any format: those on a fast path will be saved, and the last "
                      "complete set will be kept to restart from");
    if (!has_hdf5)
        ft_finding_ok("it is not linked with HDF5; one that it loads later will be found then");
}

static const char *why_out_of_reach(const struct ft_program *program)
{
    if (program->is_privileged)
        return "is set-user-ID or set-group-ID";
    return program->is_dynamic ? "has MPI linked statically" : "is linked statically";
}

static void check_binary(const struct ft_program *program)
{
    if (!program->is_native) {
        ft_finding(FT_PROBLEM, "name an executable for this processor", "%s is not %s",
                   program->path, program->is_elf ? "for this processor" : "an ELF program");
    } else if (!program->is_dynamic || program->has_static_mpi || program->is_privileged) {
        ft_finding(FT_PROBLEM,
                   program->is_privileged ? "run a copy without that bit"
                                          : "link it with shared libraries",
                   "%s %s, so the preload cannot protect it", program->path,
                   why_out_of_reach(program));
    } else {
        check_libraries(program);
        if (program->has_static_hdf5)
            check_static_hdf5(program->path);
        if (program->uses_mpi_io && !program->has_static_hdf5)
            ft_finding_ok("it opens files through MPI-IO itself: each one's last closed version "
                          "will be kept");
        if (program->uses_sessions)
            ft_finding(
                FT_NOTE, "have it call MPI_Init if it writes through MPI-IO",
                "it uses MPI sessions: without MPI_Init, only its serial files are protected, "
                "once it has made a communicator of all its ranks");
    }
}

bool ft_examine_is_python(const char *path)
{
    return strncmp(ft_path_base(path), "python", 6) == 0;
}

/* A package may have a module for each of several MPIs, of which only one can load. */
static void add_extension(struct ft_program *whole, const char *path, struct ft_texts *unloadable)
{
    static struct ft_program module;
    const char *missing = NULL;
    struct ft_error ignored;

    if (ft_program_read(&module, path, &ignored) < 0)
        return;
    FT_EACH (library, module.libraries)
        missing = library->path ? missing : library->name;
    if (missing)
        ft_texts_add(unloadable, missing);
    FT_EACH (library, module.libraries) {
        char real[PATH_MAX];
        bool is_wanted = !missing && realpath(library->path, real);

        FT_EACH (known, whole->libraries)
            is_wanted = is_wanted && !ft_same(known->path, ft_text(real));
        if (is_wanted)
            FT_APPEND(whole->libraries, (struct ft_needed){library->name, ft_text(real)});
    }
    FT_CLEAR(module.libraries);
}

static void check_python(const char *interpreter, const char *script, const char *module)
{
    struct ft_program whole = {0};
    struct ft_imports imports = {0};
    struct ft_texts unloadable = {0};
    struct ft_error error;

    snprintf(whole.path, sizeof whole.path, "%s", module ? module : script);
    if (ft_imports_find(&imports, interpreter, script, module, &error) < 0) {
        ft_finding(FT_PROBLEM, "name a script that this interpreter can read", "%s", error.text);
    } else {
        ft_finding_ok("%s, run by %s: an uncaught exception will be reported", whole.path,
                      interpreter);
        FT_EACH (name, imports.missing)
            ft_finding(FT_PROBLEM, "install it, or load the job's modules and ask again",
                       "it imports %s, which this Python lacks", *name);
        FT_EACH (path, imports.extensions)
            add_extension(&whole, *path, &unloadable);
        FT_EACH (name, unloadable)
            ft_finding(FT_NOTE, "if the job needs it, load the job's modules and ask again",
                       "the loader cannot find %s for one of its compiled modules", *name);
        if (imports.is_cut)
            ft_finding(FT_NOTE, "ask about the module that links MPI",
                       "it imports too much to follow it all");
        check_libraries(&whole);
    }
    FT_CLEAR(whole.libraries);
    FT_CLEAR(unloadable);
    FT_CLEAR(imports.extensions);
    FT_CLEAR(imports.missing);
}

/* The interpreter that a script's first line names, also through `env`. */
static const char *interpreter_of(const struct ft_program *script, char *path)
{
    struct ft_error ignored;
    char word[PATH_MAX] = "";

    for (const char *line = script->interpreter;
         ft_list_next(&line, " \t", word) &&
         (word[0] == '-' || strcmp(ft_path_base(word), "env") == 0);)
        continue;
    return ft_program_find(path, word, &ignored) == 0 ? path : ft_text(word);
}

static bool uses_mpi(const struct ft_program *program)
{
    FT_EACH (library, program->libraries)
        if (strncmp(library->name, "libmpi", 6) == 0)
            return true;
    return program->has_static_mpi;
}

/* WORDS are what follows the interpreter. Returns whether they name a script. */
static bool check_python_command(const char *interpreter, const char *const *words)
{
    while (**words == '-' && !(strcmp(*words, "-m") == 0 && strcmp(words[1], "mpi4py") != 0))
        words += strcmp(*words, "-m") == 0 ? 2 : 1;
    if (!**words || (**words != '-' && access(*words, R_OK) < 0))
        return false;
    check_python(interpreter, *words, **words == '-' ? words[1] : NULL);
    return true;
}

static bool check_script(const struct ft_program *script, const struct ft_settings *settings,
                         int depth);

/* Returns whether WORDS begin with something that uses MPI. */
static bool check_word(const char *const *words, const struct ft_settings *settings, int depth)
{
    static struct ft_map seen;
    struct ft_program program;
    struct ft_error ignored;
    bool found = false;

    if (!**words || **words == '-' || ft_preload_is_launcher(*words) ||
        ft_map_get(&seen, ft_key(*words)) || ft_program_read(&program, *words, &ignored) < 0)
        return false;
    ft_map_set(&seen, ft_key(*words), !ft_examine_is_python(program.path));
    if (program.interpreter[0]) {
        found = depth < DEEPEST_SCRIPT && strchr(*words, '/') && access(program.path, X_OK) == 0 &&
                check_script(&program, settings, depth + 1);
    } else if (ft_examine_is_python(program.path) && program.is_elf) {
        found = check_python_command(program.path, words + 1);
        if (found)
            ft_map_set(&seen, ft_key(words[1]), true);
    } else if ((found = uses_mpi(&program))) {
        ft_finding_ok("it starts %s", program.path);
        ft_examine(&program, NULL, NULL, settings);
    }
    FT_CLEAR(program.libraries);
    return found;
}

static bool check_script(const struct ft_program *script, const struct ft_settings *settings,
                         int depth)
{
    char path[PATH_MAX];
    const char *interpreter = interpreter_of(script, path);
    struct ft_wrapper wrapper;
    bool found = false;

    if (ft_examine_is_python(interpreter)) {
        check_python(interpreter, script->path, NULL);
        return true;
    }
    wrapper = ft_wrapper_read(script->path);
    if (wrapper.loses_preload)
        ft_finding(FT_PROBLEM, "keep what it had, as in LD_PRELOAD=\"$LD_PRELOAD:other.so\"",
                   "%s, line %d, takes ftshim out of LD_PRELOAD", script->path,
                   wrapper.loses_preload);
    FT_EACH (word, wrapper.words)
        found |= check_word(word, settings, depth);
    FT_CLEAR(wrapper.words);
    return found;
}

void ft_examine(const struct ft_program *program, const char *script, const char *module,
                const struct ft_settings *settings)
{
    char real[PATH_MAX];

    if (ft_settings_skips(settings, program->path) ||
        ft_settings_skips(settings, realpath(program->path, real)))
        ft_finding(FT_PROBLEM, "set FTSHIM_SKIP to a list without it",
                   "FTSHIM_SKIP names %s, so nothing will be protected", program->path);
    if (script)
        check_python(program->path, script, module);
    else if (!program->interpreter[0])
        check_binary(program);
    else if (!check_script(program, settings, 0))
        ft_finding(FT_NOTE, "ask about the program that it starts",
                   "%s is a script for %s: its MPI and HDF5 will be found at run time",
                   program->path, program->interpreter);
}

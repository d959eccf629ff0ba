#include "shim/lifecycle/startup.h"

#include <string.h>
#include <sys/auxv.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/layout.h"
#include "common/log.h"
#include "common/path.h"
#include "shim/arch/wide_hash.h"
#include "shim/core/lifetime.h"
#include "shim/discovery/discovery.h"
#include "shim/failure/exit.h"
#include "shim/failure/sentinel.h"
#include "shim/failure/takeover.h"
#include "shim/failure/thrown.h"
#include "shim/files/descriptors.h"
#include "shim/flush/flush.h"
#include "shim/flush/unwind.h"
#include "shim/lifecycle/guardian.h"
#include "shim/lookup/libc.h"
#include "shim/mpi/errors.h"
#include "shim/mpi/exchange.h"
#include "shim/mpi/ledger.h"
#include "shim/mpi/mailbox.h"
#include "shim/parallel/parallel.h"
#include "shim/python/exception.h"
#include "shim/signal/failure.h"
#include "store/stored.h"

static char first_directory[PATH_MAX];
static atomic_flag turn = ATOMIC_FLAG_INIT;
static _Atomic bool joined;
static bool skipped; /* some rank's program is, and so the whole job */
static struct ft_config config;

/* This runs in every process under the preload, so it does as little as it can. */
__attribute__((constructor)) static void load(void)
{
    if (!getcwd(first_directory, sizeof first_directory))
        first_directory[0] = '\0';
    ft_libc_resolve();
    ft_exit_install();
}

static void stand_aside_in_child(void)
{
    if (!ft_rank.active)
        return;
    ft_rank_activate(false);
    ft_thread_current = &ft_threads.unknown;
    ft_counting.keeper = NULL;
    ft_files_forget();
    ft_parallel_forget();
    ft_io_close(&ft_rank.guardian);
}

static bool read_settings(struct ft_error *error)
{
    char installed[PATH_MAX];

    ft_config_load(&config,
                   ft_layout_find_from_library(installed, FT_CONFIGURATION, FT_LIBRARY, error) == 0
                       ? installed
                       : NULL);
    return ft_settings_read(&ft_rank.job->settings, &config, first_directory, error) == 0;
}

/* A script is known by its own name as well as by its interpreter's. */
static bool is_skipped(void)
{
    const struct ft_settings *settings = &ft_rank.job->settings;
    char program[PATH_MAX];

    return *settings->skip && (ft_settings_skips(settings, realpath("/proc/self/exe", program)) ||
                               ft_settings_skips(settings, (const char *)getauxval(AT_EXECFN)) ||
                               ft_settings_skips(settings, program_invocation_name));
}

void ft_startup_warn_once(const char *text)
{
    static const char *const names[] = {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK",
                                        "SLURM_PROCID"};
    static bool warned;
    const char *number = NULL;
    struct ft_error ignored;

    for (size_t i = 0; !number && i < FT_COUNT(names); i++)
        number = getenv(names[i]);
    if (warned || (number && strcmp(number, "0") != 0))
        return;
    warned = true;
    if (!ft_rank.pid && read_settings(&ignored))
        ft_log_level =
            ft_rank.job->settings.policies.count ? ft_rank.job->settings.log : FT_LOG_QUIET;
    if (!is_skipped())
        ft_log_info("warning: %s", text);
}

static void random_text(char *out, size_t length)
{
    unsigned char bytes[FT_SECRET_SIZE] = {0};

    ft_kernel_random(bytes, sizeof bytes);
    for (size_t i = 0; i < length; i++)
        out[i] = "0123456789abcdef"[bytes[i] % 16];
    out[length] = '\0';
}

static void name_job(struct ft_job *job)
{
    time_t seconds;
    struct tm date;

    job->started = ft_wall_time();
    seconds = job->started / FT_SECOND;
    strftime(job->run, sizeof job->run, "%Y%m%d-%H%M%S-", gmtime_r(&seconds, &date));
    /* The fraction of the second keeps the names in order. */
    snprintf(job->run + strlen(job->run), 5, "%04x", (uint16_t)(job->started % FT_SECOND >> 14));
    random_text(job->run + strlen(job->run), 8);
    random_text(job->secret, FT_SECRET_SIZE - 1);
}

/* Rank 0 decides for everyone whether and how the job is protected. */
static enum ft_job_status found_job(struct ft_job *job)
{
    char missing[PATH_MAX];
    char fault[PATH_MAX];
    struct ft_error error;
    int attached;

    if (!job->settings.policies.count)
        return FT_JOB_UNPROTECTED;
    ft_settings_warn_unknown();
    for (const char *faults = config.faults; ft_list_next(&faults, "\n", fault);)
        ft_log_info("warning: %s", fault);
    name_job(job);
    job->lacks_fast_path = ft_settings_missing_fast_path(&job->settings, missing);
    attached = ft_guardian_attach(&error);
    if (attached == 0)
        return FT_JOB_PROTECTED;
    if (attached == FT_GUARDIAN_REFUSED && !job->settings.work_dir_is_default) {
        ft_log_always("FTSHIM_WORK_DIR=%s: %s", getenv("FTSHIM_WORK_DIR"), error.text);
        return FT_JOB_REFUSED;
    }
    ft_log_info("warning: this job is not protected: %s%s", error.text,
                attached == FT_GUARDIAN_REFUSED ? "; set FTSHIM_WORK_DIR" : "");
    return FT_JOB_UNPROTECTED;
}

static void protect(void)
{
    struct ft_error error;

    if (ft_arch_is_wide())
        ft_stored_hash = ft_wide_hash;
    ft_rank.pid = getpid();
    if (!ft_unwind_load())
        ft_startup_warn_once("libunwind.so.8 is not installed, so ftshim cannot flush files; "
                             "only what the program flushes will be saved");
    ft_states_start();
    ft_descriptors_start();

    ft_rank_activate(true);
    ft_lifetime_start();
    memcpy(ft_rank.slot->call_names, ft_rank.call_names, ft_rank.call_names_size);
    ft_rank.slot->has_session = ft_rank.slot->ledger.is_incomplete = ft_rank.has_session;
    if (ft_sentinel_start(&error) < 0)
        ft_log_info("warning: rank %d cannot flush its files: %s", ft_rank.number, error.text);
    pthread_atfork(ft_flush_before_fork, ft_flush_after_fork, stand_aside_in_child);
    ft_takeover_signals();
    ft_exception_watch();
    ft_thrown_watch();
    ft_log_debug("rank %d on %s is protected, in run %s", ft_rank.number, ft_rank.host,
                 ft_rank.job->run);
}

/* Even a skipped rank takes part in this much, or those of another program would wait for it. */
static bool open_exchange(ft_word comm, int64_t timeout)
{
    unsigned all = ft_exchange_open(comm, timeout, XXH3_64bits(ft_rank.host, sizeof ft_rank.host),
                                    !ft_rank.pid && is_skipped());

    skipped = all & FT_SOME_SKIP;
    if (skipped)
        ft_exchange_close();
    if (skipped && (all & FT_SOME_STAY) && ft_rank.number == 0 &&
        ft_rank.job->settings.log != FT_LOG_QUIET)
        ft_log_info("warning: this job is not protected: FTSHIM_SKIP names one of its programs");
    return !skipped;
}

static void join(ft_word comm)
{
    struct ft_job *job = ft_rank.job;
    struct ft_error error;
    bool readable = read_settings(&error);
    bool attached;

    ft_rank.guardian = -1;
    ft_host_name(ft_rank.host);
    joined = true;
    if (!open_exchange(comm, readable ? job->settings.timeout : 30 * FT_SECOND))
        return;
    if (ft_rank.number == 0 && !readable) {
        ft_log_always("%s", error.text);
        job->status = FT_JOB_REFUSED;
    } else if (ft_rank.number == 0) {
        ft_log_level = job->settings.log;
        job->status = found_job(job);
    }
    ft_exchange_share_job();
    if (job->status == FT_JOB_REFUSED)
        ft_exchange_refuse();
    ft_log_level = job->settings.log;
    attached =
        job->status == FT_JOB_PROTECTED && (ft_rank.number == 0 || ft_guardian_attach(&error) == 0);
    if (attached)
        protect();
    else if (job->status == FT_JOB_PROTECTED)
        ft_log_info("warning: rank %d is not protected: %s", ft_rank.number, error.text);
}

/* The rank's children learn of the log from their environment. */
static void start_file_log(void)
{
    char setting[sizeof ft_rank.disks_path + 16];

    snprintf(setting, sizeof setting, "%d:%s", ft_rank.number, ft_rank.disks_path);
    setenv(FT_FILE_LOG_VARIABLE, setting, true);
    ft_events_start(&ft_rank.disks->files);
    ft_discovery_adopt();
}

/* The wait counts as progress, so that it is no hang. */
static void finish(void)
{
    static bool has_finished; /* a session has, before MPI_Init */

    if (!skipped)
        ft_exchange_finish();
    if (ft_rank.active && !has_finished)
        start_file_log();
    has_finished = true;
    while (ft_rank.active && ft_rank.slot->restoring && !ft_failure_guardian_is_gone()) {
        ft_rank.slot->writes++;
        ft_sleep(2 * FT_MILLISECOND);
    }
}

bool ft_startup_try_lock(void)
{
    return !atomic_flag_test_and_set(&turn);
}

void ft_startup_unlock(void)
{
    atomic_flag_clear(&turn);
}

bool ft_startup_has_joined(void)
{
    return joined;
}

void ft_startup_join_session(ft_word comm, int number)
{
    ft_rank.number = number;
    join(comm);
    finish();
    if (!skipped)
        ft_exchange_close();
}

void ft_startup_join(void)
{
    while (!ft_startup_try_lock())
        ft_sleep(FT_MILLISECOND);
    ft_mpi.Comm_rank(ft_abi.world, &ft_rank.number);
    if (!joined)
        join(ft_abi.world);
    else if (!skipped)
        open_exchange(ft_abi.world, ft_rank_timeout());
    if (ft_rank.active) {
        ft_ledger_start();
        ft_errors_start();
        ft_mailbox_start();
    }
    finish();
    ft_startup_unlock();
}

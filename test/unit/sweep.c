/* Has each system call of a scenario fail, and be the last, in turn. A scenario returns what went
 * wrong, or NULL. */
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "common/io.h"
#include "store/mirror.h"
#include "store/rollback.h"
#include "test/unit/model.h"
#include "test/unit/units.h"
#include "tools/rescue/records.h"
#include "tools/rescue/rescue.h"

#define NO_POWER_CUT (-1)

struct trial {
    enum mishap mishap;
    long call;
    int power; /* what a power cut keeps, modulo POWER_CUTS; the rest seeds it */
    bool reached;
    long fsyncs;
};

typedef const char *scenario(struct trial *trial);

static const struct content precious = {.length = 8, .bytes = "precious"};
static struct content seen;
static struct ft_error error;

static void begin(const struct trial *trial)
{
    disk_settle();
    disk_plan(trial->mishap, trial->call);
}

static void end(struct trial *trial)
{
    trial->fsyncs = disk_fsyncs();
    trial->reached = disk_recover();
    if (trial->power != NO_POWER_CUT)
        disk_cut_power(trial->power % POWER_CUTS, (unsigned)(trial->call * 100 + trial->power));
}

static bool holds(const char *path, const struct content *content)
{
    return content_of_file(&seen, path) && content_equals(&seen, content);
}

static bool any_file_holds(const struct content *content)
{
    glob_t found = {0};
    bool any = false;

    glob(disk_path(disk_work, "case.h5*"), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        any |= holds(found.gl_pathv[i], content);
    globfree(&found);
    return any;
}

/* Returns whether it reported a sound file. */
static bool rescue_all(bool from_fast_path)
{
    const char *state = ft_text(disk_path(disk_fast, "state"));
    struct ft_rescue rescue = {.occasion = FT_ON_DEATH,
                               .folder = ft_format("%s/run", disk_work),
                               .target = disk_work,
                               .host =
                                   &(struct ft_manifest){.host = "here", .states = {&state, 1}}};
    bool sound;

    if (from_fast_path)
        ft_rescue_states(&rescue);
    else
        ft_rescue_mirrors(&rescue);
    sound = ft_entry_is_sound(rescue.files.items);
    ft_rescue_end(&rescue);
    return sound;
}

static bool update_mirror(void)
{
    struct ft_view view = {.segment_fd = -1};
    struct ft_mirror mirror;
    char stem[PATH_MAX];
    bool done =
        ft_records_mirror_stem(stem, disk_path(disk_work, "run"), &model.record, &error) == 0 &&
        ft_io_make_parents(stem, true, &error) == 0 &&
        ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error) == 0 &&
        ft_mirror_open(&mirror, stem, &model.record, &error) == 0;

    if (done) {
        done = ft_mirror_stage(&mirror, &view, model.stem, &error) == 0 &&
               ft_mirror_commit(&mirror, &error) == 0;
        ft_mirror_close(&mirror);
    }
    ft_view_close(&view);
    return done;
}

static const char *writing(struct trial *trial)
{
    const char *problem = NULL;
    struct ft_view view;

    begin(trial);
    model_step();
    model_commit(FT_COMMIT_FINAL);
    model_step();
    ft_journal_close(&model.journal);
    end(trial);
    if (ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error) < 0 || view.header.fault)
        problem = trial->mishap == MISHAP_ERROR ? NULL
                  : view.header.fault           ? "a crash faulted the journal"
                                                : error.text;
    else if (view.header.commit.number < model.acknowledged)
        problem = "the commit is an old one";
    else if (!content_of_view(&seen, &view) ||
             !content_equals(&seen, model_committed(view.header.commit.number)))
        problem = "the view is not the commit";
    ft_view_close(&view);
    return problem;
}

static const char *publishing(struct trial *trial)
{
    const char *name = strdupa(disk_path(disk_work, "case.h5"));
    const struct content *commit;
    bool reported;

    model_step();
    commit = model_committed(model.acknowledged);
    content_to_file(&precious, name);
    utimensat(AT_FDCWD, name, (struct timespec[]){{1, 0}, {1, 0}}, 0); /* an older result */
    begin(trial);
    reported = rescue_all(true);
    end(trial);
    if (reported && !holds(name, commit))
        return "what was reported saved is not there";
    if (access(name, F_OK) == 0 && !holds(name, commit) && !holds(name, &precious))
        return "the name holds a partial file";
    if (!rescue_all(true) || !holds(name, commit))
        return "a second rescue does not finish the first";
    return any_file_holds(&precious) ? NULL : "the file that had the name is lost";
}

static const char *publishing_a_mirror(struct trial *trial)
{
    ck_assert(update_mirror());
    return publishing(trial);
}

static const char *mirror_from(struct trial *trial, const struct content *before)
{
    const char *name = strdupa(disk_path(disk_work, "case.h5"));
    bool updated;

    model_step();
    model_step();
    begin(trial);
    updated = update_mirror();
    end(trial);
    if (!rescue_all(false) && (before || updated))
        return "the mirror gives nothing";
    if (access(name, F_OK) == 0 && !holds(name, model_committed(model.acknowledged)) &&
        (updated || !before || !holds(name, before)))
        return "the mirror is not the right commit";
    model_step();
    if (!update_mirror() &&
        !(ft_record_remove(disk_path(disk_work, "run/mirror/000000000000004d")), update_mirror()))
        return "mirroring does not resume";
    return rescue_all(false) && holds(name, model_committed(model.acknowledged))
               ? NULL
               : "the resumed mirror is wrong";
}

static const char *first_mirroring(struct trial *trial)
{
    return mirror_from(trial, NULL);
}

static const char *mirroring(struct trial *trial)
{
    ck_assert(update_mirror());
    return mirror_from(trial, model_committed(model.acknowledged));
}

static bool roll_back(void)
{
    int fd = open(model.record.path, O_RDWR);
    struct ft_view view;
    bool done = ft_view_open(&view, model.stem, fd, FT_VIEW_LATEST, &error) == 0 &&
                ft_rollback(&view, strdupa(disk_path(disk_work, "run/undone")), "case.h5", true,
                            NULL, &error) == 0;

    ft_view_close(&view);
    close(fd);
    return done;
}

static const char *rolling_back(struct trial *trial)
{
    struct ft_view undone;
    bool done;
    int fd;

    model_step();
    begin(trial);
    done = roll_back();
    end(trial);
    if ((!done && !roll_back()) || !holds(model.record.path, model_committed(model.acknowledged)))
        return "the file is not the commit";
    fd = open(model.record.path, O_RDONLY);
    done = ft_view_open(&undone, strdupa(disk_path(disk_work, "run/undone")), fd, FT_VIEW_LATEST,
                        &error) == 0 &&
           content_of_view(&seen, &undone) && content_equals(&seen, &model.now);
    ft_view_close(&undone);
    close(fd);
    return done ? NULL : "the undone bytes are lost";
}

static scenario *const scenarios[] = {writing,      publishing,      mirroring,
                                      rolling_back, first_mirroring, publishing_a_mirror};

static const char *try(scenario *run, struct trial *trial)
{
    const char *problem;

    disk_reset();
    model_start(5, run == rolling_back ? disk_work : disk_fast, UINT64_MAX);
    problem = run(trial);
    model_stop();
    return problem;
}

/* The last trial is one in which nothing went wrong but the power. */
static const char *sweep(scenario *run, struct trial *trial)
{
    const char *problem = NULL;

    for (trial->call = 0, trial->reached = true; trial->reached && !problem;) {
        trial->call++;
        problem = try(run, trial);
    }
    return problem;
}

static void expect_clean_sweep(scenario *run, enum mishap mishap, int power)
{
    struct trial trial = {.mishap = mishap, .power = power};
    const char *problem = sweep(run, &trial);

    ck_assert_msg(!problem, "at call %ld with power %d: %s", trial.call, power, problem);
    ck_assert_int_gt(trial.call, 20);
}

START_TEST(any_call_can_fail)
{
    expect_clean_sweep(scenarios[_i], MISHAP_ERROR, NO_POWER_CUT);
}

START_TEST(any_call_can_be_the_last)
{
    expect_clean_sweep(scenarios[_i], MISHAP_CRASH, NO_POWER_CUT);
}

START_TEST(the_power_can_fail_at_any_call)
{
    for (int power = 0; power < POWER_CUTS; power++)
        expect_clean_sweep(scenarios[_i], MISHAP_CRASH, power);
}

START_TEST(every_fsync_is_needed)
{
    struct trial healthy = {.power = NO_POWER_CUT};

    ck_assert_ptr_null(try(scenarios[_i], &healthy));
    ck_assert_int_gt(healthy.fsyncs, 0);
    for (long omitted = 1; omitted <= healthy.fsyncs; omitted++) {
        const char *problem = NULL;

        disk_omit_fsync(omitted);
        for (int power = 0; !problem && power < 8 * POWER_CUTS; power++)
            problem = sweep(scenarios[_i], &(struct trial){.mishap = MISHAP_CRASH, .power = power});
        ck_assert_msg(problem, "no test misses fsync %ld of %ld", omitted, healthy.fsyncs);
    }
}

static bool sweeping;

int __real_nanosleep(const struct timespec *length, struct timespec *left);

/* Nothing runs beside a sweep, so the store need not pause before it tries again. */
int __wrap_nanosleep(const struct timespec *length, struct timespec *left)
{
    return sweeping ? 0 : __real_nanosleep(length, left);
}

void add_sweep_tests(TCase *tests)
{
    sweeping = true;
    tcase_add_loop_test(tests, any_call_can_fail, 0, FT_COUNT(scenarios));
    tcase_add_loop_test(tests, any_call_can_be_the_last, 0, FT_COUNT(scenarios));
    tcase_add_loop_test(tests, the_power_can_fail_at_any_call, 1, FT_COUNT(scenarios));
    tcase_add_loop_test(tests, every_fsync_is_needed, 1, 3);
}

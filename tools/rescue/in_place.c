/* Saving a file where it lies. What a rollback undoes is kept in RUN/undone. */
#include <errno.h>
#include <sys/file.h>

#include "store/io.h"
#include "store/path.h"
#include "store/rollback.h"
#include "tools/rescue/patient.h"

static bool differs_from_view(const struct ft_patient *patient)
{
    struct stat status;

    return patient->view.entry_count || patient->view.superblock.left_open ||
           ft_sys_fstat(patient->fd, &status) < 0 ||
           (uint64_t)status.st_size != patient->view.length;
}

/* A writer that is stopped after its last flush needs only its flags cleared, and can bear that. */
static const char *obstacle(struct ft_patient *patient, int record_fd)
{
    if (patient->rescue->occasion == FT_ON_FAILURE && !patient->doubt &&
        (patient->view.header.commit.flags & FT_COMMIT_FINAL) && !patient->view.entry_count)
        return NULL;
    if (!ft_record_claim(record_fd))
        return "its writer is still alive, so it was not rolled back";
    if (ft_sys_flock(patient->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return "another process has it open, so it was not rolled back";
    return NULL;
}

/* The view of what was undone is the file as it was found. */
static bool took_anything_out(const struct ft_patient *patient, const char *undone)
{
    struct ft_error ignored;
    struct ft_view found;
    bool differs = ft_view_open(&found, undone, patient->fd, FT_VIEW_LATEST, &ignored) < 0 ||
                   ft_view_differs(&found);

    ft_view_close(&found);
    return differs;
}

static int roll_back(struct ft_patient *patient, const char *undone)
{
    struct ft_record record = patient->record;
    int fd;

    if (ft_io_make_parents(undone, true, &patient->error) < 0 ||
        (fd = ft_record_create(undone, &record, &patient->error)) < 0)
        return -1;
    ft_io_close(&fd);
    if (ft_rollback(&patient->view, undone, record.path, &patient->error) < 0)
        return -1;
    json_object_set_new(patient->entry, "undone", ft_json_text(undone));
    if (took_anything_out(patient, undone))
        json_object_set_new(patient->entry, "took_out", json_true());
    return 0;
}

static int mend(struct ft_patient *patient, int record_fd)
{
    const struct ft_segment_header *latest = &patient->view.header;
    const char *blocked;
    char undone[PATH_MAX];

    if (ft_path_format(undone, &patient->error, "%s/undone/%lx-%lu", patient->rescue->folder,
                       patient->record.identity, latest->commit.number) < 0)
        return -1;
    if (!latest->fault && !patient->doubt &&
        ft_rollback_file_changed(latest, undone, patient->fd)) {
        patient->doubt =
            "something else has changed it since the job wrote it, so it was not rolled back";
        patient->foreign = true;
    }
    do {
        if (!patient->foreign && differs_from_view(patient)) {
            blocked = obstacle(patient, record_fd);
            patient->rescue->unfinished |= blocked != NULL;
            if (blocked) {
                patient->doubt = patient->doubt ? patient->doubt : blocked;
                return 0;
            }
            if (roll_back(patient, undone) < 0)
                return -1;
        }
        if (ft_patient_sync_and_verify(patient, patient->fd, patient->record.path) < 0) {
            /* The kernel reports a lost write once, so another attempt would only seem to do
             * better. */
            patient->doubt = "its disk reported a failed write when it was synced";
        }
    } while (ft_patient_step_back(patient));
    return 0;
}

int ft_patient_mend_in_place(struct ft_patient *patient)
{
    struct ft_record record;
    char name[PATH_MAX];
    int record_fd = ft_record_open(patient->stem, O_RDWR, &record, &patient->error);
    int result = record_fd < 0 ? -1 : mend(patient, record_fd);

    ft_io_close(&record_fd);
    /* Its name is then not given to a file from the fast path. */
    if (ft_path_below(patient->record.path, patient->rescue->target))
        ft_patient_choose_name(patient, name);
    if (result == 0)
        ft_patient_describe(patient, patient->record.path);
    if (result == 0 && !patient->answer.finding)
        json_object_set_new(patient->entry, "deferred", json_true());
    return result;
}

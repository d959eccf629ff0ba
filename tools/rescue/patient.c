#include "tools/rescue/patient.h"

#include <string.h>

#include <errno.h>

#include "store/hash.h"
#include "store/io.h"
#include "store/path.h"
#include "store/publish.h"

void ft_patient_admit(struct ft_patient *patient)
{
    const struct ft_record *record = &patient->record;

    patient->earlier = ft_report_find_file(patient->rescue->earlier, record->host, record->path);
    patient->entry = ft_report_new_file(record->rank, record->host, record->path);
}

/* One hang costs the whole deadline. Later ones cost a small part of it, and only a few are borne.
 */
int ft_patient_sync_and_verify(struct ft_patient *patient, int fd, const char *path)
{
    enum { MOST_HANGS = 4, LATER_SHARE = 20 };
    struct ft_verifier *verifier = &patient->rescue->verifier;
    int64_t patience = patient->rescue->patience / 2 / (verifier->hangs ? LATER_SHARE : 1);
    bool asks = patient->stem && verifier->hangs < MOST_HANGS;
    int failure;

    if (asks)
        ft_verifier_ask(verifier, path, FT_VERIFY_WALK, patient->record.hdf5_version);
    failure = ft_sys_fsync(fd) < 0 ? errno : 0;
    if (asks)
        patient->answer = ft_verifier_answer(verifier, patience);
    else if (patient->stem)
        patient->answer =
            (struct ft_answer){.finding = FT_FOUND_UNKNOWN, .reason = "HDF5 hung on other files"};
    return failure ? ft_error_set(&patient->error, failure, "cannot write %s", path) : 0;
}

void ft_patient_note(struct ft_patient *patient, const char *text)
{
    ft_json_add_once(ft_json_list(patient->entry, "notes"), ft_json_text(text));
}

static const char *state_of(const struct ft_patient *patient)
{
    uint32_t flags = patient->view.header.commit.flags;

    if (patient->answer.finding == FT_FOUND_DAMAGED)
        return patient->record.flags & FT_RECORD_MAYBE_PART ? "unverified" : "damaged";
    if (patient->doubt)
        return "unverified";
    /* The program may have opened the file again since it was mirrored. */
    if (patient->record.flags & FT_RECORD_MIRROR)
        return "rolled-back";
    return flags & FT_COMMIT_CLOSED  ? "closed"
           : flags & FT_COMMIT_FINAL ? "flushed"
                                     : "rolled-back";
}

static void add_notes(struct ft_patient *patient)
{
    static const struct {
        uint32_t flag;
        const char *text;
    } notes[] = {
        {FT_RECORD_MIRROR, "it comes from the mirror"},
        {FT_RECORD_UNFLUSHED_THREADS, "it was not flushed periodically: the program has several "
                                      "threads, and its HDF5 is not thread-safe"},
        {FT_RECORD_UNFLUSHED_CHILD,
         "it was not flushed periodically: a forked child had it open too"},
        {FT_RECORD_UNFLUSHED_PAGE_BUFFER, "it was not flushed periodically: it has a page buffer"},
        {FT_RECORD_UNFLUSHED_SWMR, "it was not flushed periodically: it was open for SWMR"},
        {FT_RECORD_MAYBE_PART, "it may be one part of a family or split file"},
    };
    struct ft_error text;

    for (size_t i = 0; i < FT_COUNT(notes); i++)
        if (patient->record.flags & notes[i].flag)
            ft_patient_note(patient, notes[i].text);
    if (patient->answer.persistent_free_space && !ft_json_is(patient->entry, "state", "closed"))
        ft_patient_note(
            patient, "it has persistent free space: copy it with h5repack before appending to it");
    if (patient->answer.finding != FT_FOUND_SOUND) {
        ft_error_set(&text, 0, "its structure %s: %s",
                     patient->answer.finding == FT_FOUND_DAMAGED ? "failed the check"
                                                                 : "was not checked",
                     patient->answer.finding ? patient->answer.reason : patient->doubt);
        ft_patient_note(patient, text.text);
    }
}

json_t *ft_patient_basis(const struct ft_patient *patient)
{
    if (patient->doubt)
        return ft_json_format("%lx", ft_publish_fingerprint(patient->record.path));
    return ft_json_format("%lx:%lu", patient->record.identity, patient->view.header.commit.number);
}

void ft_patient_describe(struct ft_patient *patient, const char *destination)
{
    const struct ft_commit *commit = &patient->view.header.commit;
    bool damaged = patient->answer.finding == FT_FOUND_DAMAGED;
    json_t *entry = patient->entry;

    json_object_set_new(entry, "destination", ft_json_text(destination));
    json_object_set_new(entry, "state", json_string(state_of(patient)));
    json_object_set_new(entry, "verified", json_boolean(patient->answer.finding == FT_FOUND_SOUND));
    json_object_set_new(entry, "bytes", json_integer((json_int_t)patient->view.length));
    json_object_set_new(entry, "fingerprint",
                        ft_json_format("%lx", ft_publish_fingerprint(destination)));
    if (patient->doubt || damaged) {
        json_object_set_new(entry, "reason",
                            ft_json_format("%s%s%s", patient->doubt ? patient->doubt : "",
                                           patient->doubt && damaged ? "; " : "",
                                           damaged ? patient->answer.reason : ""));
    } else {
        json_object_set_new(entry, "commit",
                            json_string(commit->author == FT_AUTHOR_FTSHIM ? "ftshim" : "program"));
        json_object_set_new(
            entry, "as_of",
            ft_json_time(commit->flags & FT_COMMIT_FINAL ? ft_wall_time() : commit->time));
        json_object_set_new(entry, "commits", json_integer((json_int_t)commit->number - 1));
    }
    if (patient->record.flags & FT_RECORD_MIRROR)
        json_object_set_new(entry, "mirrored", json_true());
    add_notes(patient);
}

static bool open_older(struct ft_patient *patient, struct ft_view *older)
{
    struct ft_error ignored;

    if (ft_view_open(older, patient->stem, patient->fd, patient->view.header.commit.number,
                     &ignored) < 0)
        return false;
    if (!older->header.fault && older->header.epoch == patient->view.header.epoch)
        return true;
    ft_view_close(older);
    return false;
}

bool ft_patient_step_back(struct ft_patient *patient)
{
    bool is_copied =
        !(patient->record.flags & (FT_RECORD_IN_PLACE | FT_RECORD_MIRROR | FT_RECORD_MAYBE_PART));
    struct ft_view next;
    struct ft_error text;

    if (patient->answer.finding != FT_FOUND_DAMAGED || patient->doubt)
        return false;
    if (!open_older(patient, &next)) {
        if (!is_copied || patient->rescue->occasion == FT_ON_REQUEST ||
            !ft_view_differs(&patient->view) ||
            ft_view_open_as_found(&next, patient->fd, &text) < 0)
            return false;
        patient->doubt = "its last commit failed verification, so it was copied as it was found";
    }
    ft_error_set(&text, 0, "a later commit failed verification: %s", patient->answer.reason);
    if (!patient->doubt)
        ft_patient_note(patient, text.text);
    ft_view_close(&patient->view);
    patient->view = next;
    return true;
}

bool ft_patient_copy_stands(const json_t *entry)
{
    uint64_t fingerprint = ft_publish_fingerprint(ft_json_get(entry, "destination"));

    return fingerprint && fingerprint == strtoull(ft_json_get(entry, "fingerprint"), NULL, 16);
}

/* Other hosts claim names through the run's folder. A snapshot is one process's alone. */
static bool claim(struct ft_patient *patient, const char *name)
{
    struct ft_rescue *rescue = patient->rescue;
    const struct ft_record *record = &patient->record;
    char claimant[24];
    char key[24];

    snprintf(key, sizeof key, "%016lx", XXH3_64bits(name, strlen(name)));
    snprintf(claimant, sizeof claimant, "%016lx",
             XXH3_64bits_withSeed(record->path, strlen(record->path),
                                  XXH3_64bits(record->host, strlen(record->host))));
    if (json_object_get(rescue->names, key))
        return ft_json_is(rescue->names, key, claimant);
    if (rescue->occasion != FT_ON_REQUEST && !ft_report_claim(rescue->folder, key, claimant))
        return false;
    json_object_set_new(rescue->names, key, json_string(claimant));
    return true;
}

int ft_patient_choose_name(struct ft_patient *patient, char *path)
{
    const struct ft_record *record = &patient->record;
    const char *name = record->path + record->name_offset;
    const char *dot = strrchr(ft_path_base(name) + 1, '.');
    char variant[PATH_MAX];
    char mark[FT_HOST_SIZE + 16];

    if (record->rank < 0)
        snprintf(mark, sizeof mark, "%s", record->host);
    else
        snprintf(mark, sizeof mark, "rank%d", record->rank);
    snprintf(variant, sizeof variant, "%s", name);
    for (int attempt = 1; !claim(patient, variant); attempt++) {
        char insert[sizeof mark + 16];

        snprintf(insert, sizeof insert, attempt > 1 ? ".%s-%d" : ".%s", mark, attempt);
        if (ft_path_extend(variant, name, insert, dot ? strlen(dot) : 0, &patient->error) < 0)
            return -1;
    }
    return ft_path_format(path, &patient->error, "%s/%s", patient->rescue->target, variant);
}

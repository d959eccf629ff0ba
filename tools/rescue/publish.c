/* Saving a file by copy: a temporary name, the verifier and fsync together, and then its own name.
 */
#include "store/publish.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "store/io.h"
#include "store/log.h"
#include "store/mirror.h"
#include "store/path.h"
#include "tools/rescue/patient.h"

static int take_name(struct ft_patient *patient, const char *temporary, const char *name)
{
    const json_t *earlier = patient->earlier;
    bool provisional = patient->rescue->occasion == FT_ON_SUSPICION;
    bool damaged = patient->answer.finding == FT_FOUND_DAMAGED &&
                   !(patient->record.flags & FT_RECORD_MAYBE_PART);
    bool sound = !patient->doubt && !damaged;
    /* An earlier copy of ours gives way to a newer one that is no worse. */
    bool supersede =
        ft_patient_copy_stands(earlier) && (sound || !ft_report_file_is_sound(earlier));
    const char *suffix = damaged ? ".damaged" : !sound && patient->has_better ? ".unverified" : "";
    char full_name[PATH_MAX];
    struct ft_publication publication = {
        .name = full_name,
        .if_taken = provisional          ? ".saved"
                    : !sound && !*suffix ? ".unverified"
                                         : NULL,
        .supersedes = supersede ? strtoull(ft_json_get(earlier, "fingerprint"), NULL, 16) : 0,
    };

    if (ft_path_extend(full_name, name, suffix, 0, &patient->error) < 0 ||
        ft_publish(temporary, &publication, &patient->error) < 0)
        return -1;
    if (supersede && !ft_json_is(earlier, "destination", publication.destination) &&
        ft_patient_copy_stands(earlier))
        unlink(ft_json_get(earlier, "destination"));
    ft_patient_describe(patient, publication.destination);
    if (publication.displaced[0])
        json_object_set_new(patient->entry, "displaced", ft_json_text(publication.displaced));
    else if (supersede)
        json_object_set(patient->entry, "displaced", json_object_get(earlier, "displaced"));
    if (provisional)
        json_object_set_new(patient->entry, "provisional", json_true());
    return 0;
}

static int finish_mirror(struct ft_patient *patient, struct ft_mirror *mirror, const char *name)
{
    ft_verifier_start(&patient->rescue->verifier);
    if (ft_mirror_stage(mirror, &patient->view, patient->stem, &patient->error) < 0 ||
        ft_patient_sync_and_verify(patient, mirror->data_fd, mirror->data_path) < 0)
        return -1;
    if (patient->answer.finding == FT_FOUND_DAMAGED)
        return ft_error_set(&patient->error, 0, "%s", patient->answer.reason);
    fchmod(mirror->data_fd, patient->record.mode | S_IRUSR | S_IWUSR);
    if (ft_mirror_commit(mirror, &patient->error) < 0)
        return -1;
    return take_name(patient, mirror->data_path, name);
}

static bool publish_mirror(struct ft_patient *patient, const char *name)
{
    enum ft_occasion occasion = patient->rescue->occasion;
    struct ft_record record;
    struct ft_mirror mirror;
    char stem[PATH_MAX];
    int result;

    if (patient->doubt || (patient->record.flags & FT_RECORD_MIRROR) ||
        occasion == FT_ON_SUSPICION || occasion == FT_ON_REQUEST ||
        ft_rescue_mirror_stem(stem, patient->rescue->folder, &patient->record, &patient->error) <
            0 ||
        ft_record_load(stem, &record, &patient->error) < 0 ||
        ft_mirror_open(&mirror, stem, &patient->record, &patient->error) < 0)
        return false;
    result = finish_mirror(patient, &mirror, name);
    ft_mirror_close(&mirror);
    if (result == 0)
        ft_record_remove(stem);
    else
        ft_log_debug("copying all of %s: %s", patient->record.path, patient->error.text);
    return result == 0;
}

static int copy_to(struct ft_patient *patient, const char *temporary, char digest[FT_DIGEST_SIZE])
{
    int result;
    int fd;

    unlink(temporary); /* left by an attempt that was cut off */
    fd =
        ft_sys_open(temporary, O_RDWR | O_CREAT | O_EXCL, patient->record.mode | S_IRUSR | S_IWUSR);
    if (fd < 0)
        return ft_error_set(&patient->error, errno, "cannot create %s", temporary);
    if (patient->stem)
        ft_verifier_start(&patient->rescue->verifier);
    result = ft_copy_whole(&patient->view, fd, temporary, digest, &patient->error);
    if (result == 0)
        result = ft_patient_sync_and_verify(patient, fd, temporary);
    if (ft_sys_close(fd) < 0 && result == 0)
        result = ft_error_set(&patient->error, errno, "cannot write %s", temporary);
    return result;
}

int ft_patient_publish(struct ft_patient *patient)
{
    const char *run = ft_path_base(patient->rescue->folder);
    char digest[FT_DIGEST_SIZE];
    char directory[PATH_MAX];
    char temporary[PATH_MAX];
    char name[PATH_MAX];
    int result;

    if (ft_patient_choose_name(patient, name) < 0 ||
        ft_io_make_parents(name, true, &patient->error) < 0)
        return -1;
    if (strcmp(name, patient->record.path) == 0)
        return ft_error_set(&patient->error, 0, "the copy would take the place of the file itself");
    if (publish_mirror(patient, name))
        return 0;
    ft_path_parent(directory, name);
    if (ft_path_format(temporary, &patient->error, "%s/.ftshim-%s-%lx-%d.partial", directory, run,
                       patient->record.identity,
                       patient->rescue->occasion == FT_ON_REQUEST ? getpid() : 0) < 0)
        return -1;
    do
        result = copy_to(patient, temporary, digest);
    while (result == 0 && ft_patient_step_back(patient));
    if (result == 0)
        result = take_name(patient, temporary, name);
    if (result < 0)
        unlink(temporary);
    else
        json_object_set_new(patient->entry, "xxh128", json_string(digest));
    return result;
}

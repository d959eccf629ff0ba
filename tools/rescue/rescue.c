#include "tools/rescue/rescue.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "store/io.h"
#include "store/log.h"
#include "store/path.h"
#include "tools/rescue/patient.h"

enum { MOST_ATTEMPTS = 20 };

void ft_rescue_begin(struct ft_rescue *rescue)
{
    rescue->files = json_array();
    rescue->problems = json_array();
    rescue->names = json_object();
    rescue->mirrored = json_object();
}

void ft_rescue_end(struct ft_rescue *rescue)
{
    ft_verifier_stop(&rescue->verifier);
    json_decref(rescue->files);
    json_decref(rescue->problems);
    json_decref(rescue->names);
    json_decref(rescue->wanted);
    json_decref(rescue->mirrored);
}

static void refuse(struct ft_rescue *rescue, const char *text)
{
    ft_json_add_once(rescue->problems, ft_json_text(text));
    rescue->unfinished = true;
}

static bool is_mended_in_place(const struct ft_patient *patient)
{
    return (patient->record.flags & FT_RECORD_IN_PLACE) &&
           patient->rescue->occasion != FT_ON_REQUEST;
}

static int open_source(struct ft_patient *patient)
{
    const struct ft_record *record = &patient->record;
    char path[PATH_MAX];
    struct stat status;

    if (record->flags & FT_RECORD_MIRROR) {
        if (ft_path_format(path, &patient->error, "%s.data", patient->stem) == 0)
            patient->fd = ft_io_open_own(path, O_RDONLY, &patient->error);
        return patient->fd;
    }
    if (is_mended_in_place(patient))
        patient->fd = ft_sys_open(record->path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
    if (patient->fd < 0)
        patient->fd = ft_sys_open(record->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (patient->fd < 0)
        return ft_error_set(&patient->error, errno, "cannot open it");
    if (ft_sys_fstat(patient->fd, &status) < 0 || status.st_ino != record->inode ||
        !S_ISREG(status.st_mode)) {
        ft_error_set(&patient->error, 0, "another file has taken its place");
        patient->error.code = ENOENT;
        return -1;
    }
    return 0;
}

static const char *doubt_journal(struct ft_patient *patient)
{
    const struct ft_segment_header *header = &patient->view.header;
    char boot[40];

    if (header->fault)
        return ft_fault_explain(header->fault);
    if (patient->record.flags & FT_RECORD_MIRROR)
        return NULL;
    ft_record_this_boot(boot);
    if (strcmp(boot, patient->record.boot) != 0)
        return "the host has rebooted since, so its journal proves nothing";
    if (ft_record_marked(patient->stem))
        return ft_fault_explain(ft_record_marked(patient->stem));
    if (header->epoch != patient->record.identity)
        return "its journal is not the one that its record names";
    if ((header->commit.flags & FT_COMMIT_CLOSED) && !is_mended_in_place(patient) &&
        patient->rescue->occasion != FT_ON_REQUEST && ft_segment_file_changed(header, patient->fd))
        return "something else has changed it since the job closed it";
    return NULL;
}

static int open_view(struct ft_patient *patient)
{
    struct ft_segment_header header;

    ft_view_close(&patient->view);
    if (ft_view_open(&patient->view, patient->stem, patient->fd, FT_VIEW_LATEST, &patient->error) ==
        0)
        patient->doubt = doubt_journal(patient);
    else if (patient->error.code == ENOENT)
        patient->doubt = "its journal is missing";
    else
        return -1;
    if (!patient->doubt || patient->view.header.fault)
        return 0;
    header = patient->view.header;
    patient->foreign = true;
    ft_view_close(&patient->view);
    if (ft_view_open_as_found(&patient->view, patient->fd, &patient->error) < 0)
        return -1;
    patient->view.header = header;
    return 0;
}

static bool was_closed(const struct ft_patient *patient)
{
    struct ft_segment_header header;
    struct ft_error ignored;

    return ft_segment_find(patient->stem, FT_VIEW_LATEST, &header, &ignored) >= 0 &&
           (header.commit.flags & FT_COMMIT_CLOSED);
}

/* What the user has done with a rescued file since is not to be undone. */
static bool is_done(const struct ft_patient *patient)
{
    const json_t *earlier = patient->earlier;
    json_t *basis = ft_patient_basis(patient);
    bool same = json_equal(basis, json_object_get(earlier, "basis"));
    bool mirrored = patient->record.flags & FT_RECORD_MIRROR;

    json_object_set_new(patient->entry, "basis", basis);
    if (!*ft_json_get(earlier, "destination") || ft_json_flag(earlier, "deferred") ||
        ft_json_flag(earlier, "provisional"))
        return false;
    if (is_mended_in_place(patient))
        return (same || patient->doubt) && ft_patient_copy_stands(earlier);
    return same || (mirrored && ft_report_file_is_sound(earlier));
}

/* What parallel HDF5 has never flushed begins with a hole. */
static bool is_not_hdf5(struct ft_patient *patient)
{
    uint32_t flags = patient->record.flags;
    uint64_t start = 0;

    if (!(flags & FT_RECORD_MAYBE_OTHER) || patient->view.is_hdf5)
        return false;
    return !(flags & FT_RECORD_MAYBE_STATIC) ||
           (ft_io_read(patient->fd, &start, sizeof start, 0) > 0 && start);
}

/* A file has one entry, which is that of its best copy. One that is only as found goes inside it.
 */
static void add_entry(struct ft_patient *patient)
{
    struct ft_rescue *rescue = patient->rescue;
    const struct ft_record *record = &patient->record;
    json_t *pending = ft_report_find_file(rescue->files, record->host, record->path);
    json_t *other =
        pending ? pending : ft_report_find_file(rescue->earlier, record->host, record->path);
    json_t *entry = json_incref(patient->entry);

    if (!ft_report_file_is_sound(entry) && ft_report_file_is_sound(other) &&
        ft_patient_copy_stands(other) && !is_mended_in_place(patient)) {
        entry = json_deep_copy(other);
        json_object_set_new(entry, "as_found", patient->entry);
    } else if (ft_report_file_is_sound(entry) && (record->flags & FT_RECORD_MIRROR) &&
               *ft_json_get(other, "destination") && !ft_report_file_is_sound(other)) {
        json_object_set_new(entry, "as_found", json_deep_copy(other));
    }
    FT_EACH_JSON (listed, rescue->files)
        if (listed == pending)
            json_array_remove(rescue->files, listed_at);
    json_array_append_new(rescue->files, entry);
}

/* Returns 1 if there is nothing to say of the file. */
static int treat(struct ft_patient *patient)
{
    const struct ft_record *record = &patient->record;

    if (open_view(patient) < 0)
        return -1;
    if (patient->doubt && json_object_get(patient->earlier, "as_found")) {
        patient->has_better = true;
        patient->earlier = json_object_get(patient->earlier, "as_found");
    }
    patient->has_better |= json_object_get(patient->rescue->mirrored, record->path) != NULL;
    if ((patient->doubt && (record->flags & FT_RECORD_MIRROR)) || is_not_hdf5(patient) ||
        is_done(patient))
        return 1;
    if (patient->doubt && patient->rescue->occasion == FT_ON_REQUEST)
        return ft_error_set(&patient->error, 0, "%s", patient->doubt); /* a copy would be torn */
    if (patient->view.length == 0) {
        json_object_set_new(
            patient->entry, "reason",
            ft_json_format("it is empty; %s", ft_fault_explain(FT_FAULT_UNCOMMITTED)));
        return 0;
    }
    return is_mended_in_place(patient) ? ft_patient_mend_in_place(patient)
                                       : ft_patient_publish(patient);
}

static void record_failure(struct ft_patient *patient, bool missing)
{
    json_object_set_new(patient->entry, "reason", ft_json_text(patient->error.text));
    json_object_del(patient->entry, "basis");
    patient->rescue->unfinished |= !missing;
    if (!missing)
        json_object_set_new(patient->entry, "recoverable", json_true());
    /* A copy that was saved before is still the best that there is. */
    if (*ft_json_get(patient->earlier, "destination")) {
        if (!missing)
            refuse(patient->rescue, patient->error.text);
    } else if (!json_equal(patient->earlier, patient->entry)) {
        json_array_append(patient->rescue->files, patient->entry);
    }
}

/* If it went to the work directory, its older mirror must not displace it. */
static void note_departure(struct ft_rescue *rescue, const struct ft_record *record)
{
    struct ft_error ignored;
    char name[PATH_MAX];

    ft_log_debug("%s was closed, and is no longer there", record->path);
    if (ft_path_format(name, &ignored, "%s/%s", rescue->target,
                       record->path + record->name_offset) == 0 &&
        access(name, F_OK) == 0)
        json_object_del(rescue->wanted, record->path);
}

static void rescue_one(struct ft_rescue *rescue, const char *stem, const struct ft_record *record)
{
    struct ft_patient patient = {
        .rescue = rescue, .stem = stem, .record = *record, .fd = -1, .view.segment_fd = -1};
    int result;

    ft_patient_admit(&patient);
    result = open_source(&patient);
    if (result < 0 && patient.error.code == ENOENT) {
        /* Programs move their closed files with a shell's mv, which the shim does not see. */
        if ((record->flags & FT_RECORD_MIRROR) || was_closed(&patient))
            note_departure(rescue, record);
        else
            record_failure(&patient, true);
    } else {
        /* A live writer can give up the commit that is being copied, for a newer one. */
        for (int attempt = 0; result >= 0 && (result = treat(&patient)) < 0 &&
                              patient.error.code == ESTALE && attempt < MOST_ATTEMPTS;
             attempt++)
            result = 0;
        if (result < 0)
            record_failure(&patient, false);
        else if (result == 0)
            add_entry(&patient);
    }
    ft_view_close(&patient.view);
    ft_io_close(&patient.fd);
    json_decref(patient.entry);
    ft_progress++;
}

struct listing {
    struct ft_rescue *rescue;
    struct item {
        char *stem;
        char *path;
        int64_t order;
    } * items;
    size_t count;
};

static void list_record(const char *stem, void *context)
{
    struct listing *listing = context;
    struct ft_rescue *rescue = listing->rescue;
    struct ft_record record;
    struct ft_error error;
    struct item *items;
    bool in_place;

    if (ft_record_load(stem, &record, &error) < 0) {
        if (error.code != ENOENT)
            refuse(rescue, error.text);
        return;
    }
    in_place = record.flags & FT_RECORD_IN_PLACE;
    if (strcmp(record.host, rescue->host) != 0 ||
        (in_place && (rescue->occasion == FT_ON_SUSPICION || rescue->occasion == FT_ON_SUCCESS)))
        return;
    items = reallocarray(listing->items, listing->count + 1, sizeof *items);
    if (!items) {
        refuse(rescue, "there is no memory left to list the files");
        return;
    }
    listing->items = items;
    items[listing->count++] =
        (struct item){strdup(stem), strdup(record.path), in_place ? -1 : record.rank};
}

/* Files in place keep their names, and after them the lowest rank has the first choice. */
static int compare_items(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;

    return a->order != b->order ? (a->order > b->order) - (a->order < b->order)
                                : strcmp(a->path, b->path);
}

static void rescue_listed(struct listing *listing, bool (*wanted)(struct ft_rescue *, const char *))
{
    struct ft_record record;
    struct ft_error error;

    if (listing->count)
        qsort(listing->items, listing->count, sizeof *listing->items, compare_items);
    for (size_t i = 0; i < listing->count; i++) {
        struct item *item = &listing->items[i];

        if ((!wanted || wanted(listing->rescue, item->path)) &&
            ft_record_load(item->stem, &record, &error) == 0)
            rescue_one(listing->rescue, item->stem, &record);
        free(item->stem);
        free(item->path);
    }
    free(listing->items);
}

static void note_mirror(const char *stem, const struct ft_record *record, void *mirrored)
{
    struct ft_segment_header header;
    struct ft_error ignored;

    if (ft_segment_find(stem, FT_VIEW_LATEST, &header, &ignored) >= 0 && !header.fault)
        json_object_set_new_nocheck(mirrored, record->path, json_true());
}

void ft_rescue_states(struct ft_rescue *rescue, const json_t *directories)
{
    char mirrors[PATH_MAX];
    struct listing listing = {.rescue = rescue};
    struct ft_error error;
    bool found = false;

    FT_EACH_JSON (directory, (json_t *)directories) {
        const char *path = json_string_value(directory);

        if (path && ft_io_check_private(path, &error) == 0) {
            found = true;
            ft_record_each(path, list_record, &listing);
        } else if (path && error.code != ENOENT && error.code != ENOTDIR) {
            refuse(rescue, error.text);
        }
    }
    if (ft_path_format(mirrors, &error, "%s/mirror", rescue->folder) == 0)
        ft_rescue_each(mirrors, rescue->host, note_mirror, rescue->mirrored);
    /* A file with a mirror and no record is one that the program has deleted. */
    json_decref(rescue->wanted);
    rescue->wanted = found && !rescue->unfinished ? json_object() : NULL;
    for (size_t i = 0; rescue->wanted && i < listing.count; i++)
        json_object_set_new_nocheck(rescue->wanted, listing.items[i].path, json_true());
    rescue_listed(&listing, NULL);
}

static bool lacks_sound_copy(struct ft_rescue *rescue, const char *source)
{
    return (!rescue->wanted || json_object_get(rescue->wanted, source)) &&
           !ft_report_file_is_sound(ft_report_find_file(rescue->files, rescue->host, source));
}

void ft_rescue_mirrors(struct ft_rescue *rescue)
{
    struct listing listing = {.rescue = rescue};
    struct ft_error error;
    char directory[PATH_MAX];

    if (ft_path_format(directory, &error, "%s/mirror", rescue->folder) == 0)
        ft_record_each(directory, list_record, &listing);
    rescue_listed(&listing, lacks_sound_copy);
}

void ft_rescue_unprotected(struct ft_rescue *rescue, const json_t *files)
{
    FT_EACH_JSON (file, (json_t *)files) {
        const char *source = ft_json_get(file, "source");
        json_t *entry;

        if (access(source, F_OK) < 0 || ft_report_find_file(rescue->files, rescue->host, source) ||
            ft_report_find_file(rescue->earlier, rescue->host, source))
            continue;
        entry = ft_report_new_file((int)ft_json_number(file, "rank"), rescue->host, source);
        json_object_set_new(entry, "reason",
                            ft_json_format("it was not protected, and is left as it is: %s",
                                           ft_json_get(file, "reason")));
        json_array_append_new(rescue->files, entry);
    }
}

void ft_rescue_withdraw(struct ft_rescue *rescue)
{
    FT_EACH_JSON (entry, (json_t *)rescue->earlier) {
        const char *source = ft_json_get(entry, "source");

        if (!ft_json_flag(entry, "provisional") ||
            ft_report_find_file(rescue->files, rescue->host, source))
            continue;
        if (ft_patient_copy_stands(entry))
            unlink(ft_json_get(entry, "destination"));
        json_array_append_new(rescue->files, json_pack("{ss ss sb}", "host", rescue->host, "source",
                                                       source, "withdrawn", true));
    }
}

/* FTSHIM_INCLUDE: files that are not HDF5's, copied as they are. */
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "store/hash.h"
#include "store/io.h"
#include "store/path.h"
#include "tools/rescue/patient.h"

static void copy_as_found(struct ft_patient *patient)
{
    json_t *basis = ft_patient_basis(patient);

    ft_patient_admit(patient);
    json_object_set_new(patient->entry, "basis", basis);
    json_object_set_new(patient->entry, "included", json_true());
    /* A file that is protected in its own right has an entry already. */
    if (!patient->earlier || (ft_json_flag(patient->earlier, "included") &&
                              (ft_json_flag(patient->earlier, "provisional") ||
                               !json_equal(basis, json_object_get(patient->earlier, "basis"))))) {
        if (ft_view_open_as_found(&patient->view, patient->fd, &patient->error) < 0 ||
            ft_patient_publish(patient) < 0) {
            json_object_set_new(patient->entry, "reason", ft_json_text(patient->error.text));
            json_object_del(patient->entry, "basis");
            patient->rescue->unfinished = true;
        }
        json_array_append(patient->rescue->files, patient->entry);
    }
    json_decref(patient->entry);
}

/* Fast-path directories are shared, so only this user's files from this run are taken. */
static void include(struct ft_rescue *rescue, const char *path, size_t name_offset, int64_t since)
{
    struct ft_patient patient = {
        .rescue = rescue,
        .record = {.rank = -1,
                   .name_offset = name_offset,
                   .identity = XXH3_64bits(path, strlen(path))},
        .doubt = "it matches FTSHIM_INCLUDE, and was copied as it was",
    };
    struct stat status;

    patient.fd = ft_io_open_own(path, O_RDONLY, &patient.error);
    if (patient.fd >= 0 && ft_sys_fstat(patient.fd, &status) == 0 &&
        ft_nanoseconds(status.st_ctim) >= since && strlen(path) < sizeof patient.record.path &&
        !ft_report_find_file(rescue->files, rescue->host, path)) {
        snprintf(patient.record.path, sizeof patient.record.path, "%s", path);
        snprintf(patient.record.host, sizeof patient.record.host, "%s", rescue->host);
        patient.record.identity ^= XXH3_64bits(rescue->host, strlen(rescue->host));
        patient.record.mode = status.st_mode & 0777;
        copy_as_found(&patient);
    }
    ft_io_close(&patient.fd);
}

static void quote_for_glob(char *out, const char *text)
{
    for (; *text; *out++ = *text++)
        if (strchr("*?[\\", *text))
            *out++ = '\\';
    *out = '\0';
}

void ft_rescue_included(struct ft_rescue *rescue, const char *globs, const json_t *directories,
                        bool keep_paths, int64_t since)
{
    char quoted[2 * PATH_MAX];
    char pattern[PATH_MAX];
    char item[PATH_MAX];
    struct ft_error ignored;

    FT_EACH_JSON (directory, (json_t *)directories) {
        const char *root = json_string_value(directory);

        if (!root || strlen(root) >= PATH_MAX)
            continue;
        quote_for_glob(quoted, root);
        for (const char *list = globs; ft_list_next(&list, ",:", item);) {
            glob_t found = {0};

            if (ft_path_format(pattern, &ignored, "%s/%s", quoted,
                               item + (strncmp(item, "./", 2) ? 0 : 2)) == 0)
                glob(pattern, 0, NULL, &found);
            for (size_t i = 0; i < found.gl_pathc; i++) {
                const char *path = found.gl_pathv[i];
                bool in_work_dir =
                    ft_path_below(path, rescue->target) && !ft_path_below(root, rescue->target);

                if (!in_work_dir)
                    include(rescue, path,
                            keep_paths ? strlen(root) + 1 : (size_t)(ft_path_base(path) - path),
                            since);
            }
            globfree(&found);
        }
    }
}

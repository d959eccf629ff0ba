/* One file on its way through a rescue. Private to this folder. */
#pragma once

#include "store/view.h"
#include "tools/rescue/rescue.h"

struct ft_patient {
    struct ft_rescue *rescue;
    const char *stem; /* NULL for an included file */
    struct ft_record record;
    int fd;
    struct ft_view view;
    const char *doubt; /* why the view is only the bytes as found; or NULL */
    bool foreign;      /* something else has changed the file */
    struct ft_answer answer;
    const json_t *earlier; /* its entry from an earlier rescue; or NULL */
    bool has_better;       /* a sound copy has the file's name, or is about to */
    json_t *entry;
    struct ft_error error;
};

/* Makes the entry, with the file lost. */
void ft_patient_admit(struct ft_patient *patient);

/* Fills in the entry from the view and the verifier's answer. */
void ft_patient_describe(struct ft_patient *patient, const char *destination);

void ft_patient_note(struct ft_patient *patient, const char *text);

/* Syncs FD, the file at PATH, while the verifier reads it. */
int ft_patient_sync_and_verify(struct ft_patient *patient, int fd, const char *path);

/* If the verifier has rejected the view, moves it to the commit before. With none, the file as it
 * is found may still be better: something unseen may have written it. */
bool ft_patient_step_back(struct ft_patient *patient);

/* Names what a rescue of the view would publish, to tell whether that has been done. */
json_t *ft_patient_basis(const struct ft_patient *patient);

/* Whether the earlier entry's copy is still at its destination, untouched. */
bool ft_patient_copy_stands(const json_t *entry);

/* The two ways to save a file. */
int ft_patient_publish(struct ft_patient *patient);
int ft_patient_mend_in_place(struct ft_patient *patient);

/* The path to publish under: the record's name, or a variant if another file of the run has it. */
int ft_patient_choose_name(struct ft_patient *patient, char *path);

#include "tools/verifier/references.h"

#include <limits.h>
#include <string.h>

static herr_t list_link(hid_t group, const char *name, const H5L_info_t *info, void *refer)
{
    char value[2 * PATH_MAX];
    const char *file;
    const char *object;

    if (info->type == H5L_TYPE_EXTERNAL && info->u.val_size <= sizeof value &&
        H5Lget_val(group, name, value, sizeof value, H5P_DEFAULT) >= 0 &&
        H5Lunpack_elink_val(value, info->u.val_size, NULL, &file, &object) >= 0)
        ((ft_refer *)refer)(file, false);
    return 0;
}

static void list_sources(hid_t layout, ft_refer *refer)
{
    char name[PATH_MAX] = "";
    size_t count = 0;

    for (int i = 0; i < H5Pget_external_count(layout); i++)
        if (H5Pget_external(layout, i, sizeof name - 1, name, NULL, NULL) >= 0)
            refer(name, true);
    if (H5Pget_layout(layout) == H5D_VIRTUAL)
        H5Pget_virtual_count(layout, &count);
    for (size_t i = 0; i < count; i++)
        if (H5Pget_virtual_filename(layout, i, name, sizeof name) > 0 && strcmp(name, ".") != 0) {
            for (char *twice = name; (twice = strstr(twice, "%%")); twice++)
                memmove(twice, twice + 1, strlen(twice));
            refer(name, false);
        }
}

void ft_references_list(hid_t object, H5O_type_t type, ft_refer *refer)
{
    H5E_auto2_t handler;
    void *data;
    hid_t layout;

    H5Eget_auto2(H5E_DEFAULT, &handler, &data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    if (type == H5O_TYPE_GROUP)
        H5Literate(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_link, (void *)refer);
    if (type == H5O_TYPE_DATASET && H5Dget_offset(object) == HADDR_UNDEF &&
        (layout = H5Dget_create_plist(object)) >= 0) {
        list_sources(layout, refer);
        H5Pclose(layout);
    }
    H5Eset_auto2(H5E_DEFAULT, handler, data);
}

#include "tools/verifier/walk.h"

#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"

#if H5_VERSION_GE(1, 12, 0)
typedef H5O_info2_t object_info;
#define VISIT H5Ovisit3
#else
typedef H5O_info_t object_info;
#define VISIT H5Ovisit2
#endif

#define SLAB_BYTES (16 * FT_MEBIBYTE)

struct walk {
    const struct ft_question *question;
    ft_refer *refer;
    struct ft_answer answer;
    const char *object;
    bool certain; /* the error is one that no newer format would cause */
    bool unsupported;
    char detail[200];
};

bool ft_walk_may_be_newer(const struct ft_question *question)
{
    return question->writer_version > 1000 * H5_VERS_MAJOR + H5_VERS_MINOR;
}

static bool mentions(const char *text, const char *const *words)
{
    while (*words && !strcasestr(text, *words))
        words++;
    return *words;
}

static herr_t read_error(unsigned depth, const H5E_error2_t *error, void *data)
{
    /* Zeroes where an object header should be look to HDF5 like a version. */
    static const char *const certain[] = {
        "checksum", "truncated", "signature", "addr overflow", "inflate", "object header version",
        NULL};
    static const char *const unsupported[] = {"version", "unknown",     "not registered",
                                              "driver",  "unsupported", "external raw data file",
                                              NULL};
    struct walk *walk = data;
    const char *text = error->desc ? error->desc : "";

    if (depth == 0)
        snprintf(walk->detail, sizeof walk->detail, "%s", text);
    walk->certain |= mentions(text, certain);
    walk->unsupported |= mentions(text, unsupported);
    return 0;
}

/* HDF5 calls this as a call fails. The first failure is the one that tells most. */
static herr_t on_error(hid_t stack, void *data)
{
    struct walk *walk = data;
    bool excused;

    if (walk->answer.finding == FT_FOUND_DAMAGED)
        return 0;
    walk->certain = walk->unsupported = false;
    H5Ewalk2(stack, H5E_WALK_UPWARD, read_error, walk);
    excused = !walk->certain && (ft_walk_may_be_newer(walk->question) ||
                                 (walk->unsupported && !walk->question->writer_version));
    if (excused && walk->answer.finding && !walk->answer.gap)
        return 0;
    walk->answer.gap = FT_GAP_NONE;
    walk->answer.finding = excused ? FT_FOUND_UNKNOWN : FT_FOUND_DAMAGED;
    snprintf(walk->answer.reason, sizeof walk->answer.reason, "HDF5 %d.%d cannot read %.150s: %s",
             H5_VERS_MAJOR, H5_VERS_MINOR, walk->object, walk->detail);
    return 0;
}

static herr_t read_attribute(hid_t object, const char *name, const H5A_info_t *info, void *data)
{
    const struct walk *walk = data;
    hid_t attribute =
        walk->question->depth == FT_VERIFY_READ ? H5Aopen(object, name, H5P_DEFAULT) : -1;
    hid_t type = attribute < 0 ? -1 : H5Aget_type(attribute);
    hid_t space = type < 0 ? -1 : H5Aget_space(attribute);
    void *values =
        space < 0 ? NULL : calloc(H5Sget_simple_extent_npoints(space) + 1, H5Tget_size(type));

    (void)info;
    if (values && H5Aread(attribute, type, values) >= 0)
        H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
    free(values);
    if (space >= 0) {
        H5Sclose(space);
        H5Tclose(type);
        H5Aclose(attribute);
    }
    return 0;
}

/* A slab is a whole number of chunks, so that none is decompressed twice. */
static void choose_slab(hid_t layout, int rank, const hsize_t *extent, size_t size, hsize_t *slab)
{
    hsize_t bytes = size;

    for (int i = 0; i < rank; i++)
        slab[i] = 1;
    if (H5Pget_layout(layout) == H5D_CHUNKED)
        H5Pget_chunk(layout, rank, slab);
    for (int i = 0; i < rank; i++)
        bytes *= slab[i] = ft_min(slab[i], extent[i]);
    for (int i = rank - 1, chunks = 1; i >= 0; i--) {
        hsize_t factor = ft_min(SLAB_BYTES / bytes, (extent[i] + slab[i] - 1) / slab[i]);

        if (H5Pget_layout(layout) == H5D_CHUNKED)
            factor = ft_min(factor, 1024 / chunks); /* HDF5 spends memory on each */
        factor = ft_max(factor, 1);
        chunks *= H5Pget_layout(layout) == H5D_CHUNKED ? (int)factor : 1;
        bytes *= factor;
        slab[i] *= factor;
    }
}

static bool read_slab(hid_t dataset, hid_t type, hid_t space, const hsize_t *start,
                      const hsize_t *count)
{
    int rank = H5Sget_simple_extent_ndims(space);
    hid_t memory = rank ? H5Screate_simple(rank, count, NULL) : H5Screate(H5S_SCALAR);
    void *values = calloc(H5Sget_simple_extent_npoints(memory), H5Tget_size(type));
    bool done =
        values &&
        (!rank || H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL) >= 0) &&
        H5Dread(dataset, type, memory, space, H5P_DEFAULT, values) >= 0;

    if (done && (H5Tdetect_class(type, H5T_VLEN) > 0 || H5Tdetect_class(type, H5T_STRING) > 0))
        H5Dvlen_reclaim(type, memory, H5P_DEFAULT, values);
    free(values);
    H5Sclose(memory);
    return done;
}

static void read_slabs(hid_t dataset, hid_t type, hid_t space, hid_t layout)
{
    hsize_t extent[H5S_MAX_RANK];
    hsize_t slab[H5S_MAX_RANK];
    hsize_t start[H5S_MAX_RANK] = {0};
    hsize_t count[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    int axis;

    choose_slab(layout, rank, extent, H5Tget_size(type), slab);
    do {
        for (int i = 0; i < rank; i++)
            count[i] = ft_min(slab[i], extent[i] - start[i]);
        if (!read_slab(dataset, type, space, start, count))
            return;
        for (axis = rank - 1; axis >= 0 && (start[axis] += slab[axis]) >= extent[axis]; axis--)
            start[axis] = 0;
    } while (axis >= 0);
}

/* Looking for a plug-in can fail, which says nothing of the file. */
static bool has_filter(H5Z_filter_t filter)
{
    htri_t is_available;

    H5E_BEGIN_TRY
    is_available = H5Zfilter_avail(filter);
    H5E_END_TRY;
    return is_available > 0;
}

static bool has_filters(struct walk *walk, hid_t layout)
{
    for (int i = 0; i < H5Pget_nfilters(layout); i++) {
        H5Z_filter_t filter = H5Pget_filter2(layout, i, NULL, NULL, NULL, 0, NULL, NULL);

        if (has_filter(filter))
            continue;
        if (!walk->answer.finding) {
            walk->answer.finding = FT_FOUND_UNKNOWN;
            walk->answer.gap = FT_GAP_FILTER;
            snprintf(walk->answer.reason, sizeof walk->answer.reason,
                     "%.150s needs filter %d, which is not installed here", walk->object, filter);
        }
        return false;
    }
    return true;
}

static bool keeps_its_own_data(hid_t layout)
{
    return H5Pget_layout(layout) != H5D_VIRTUAL && H5Pget_external_count(layout) == 0;
}

static void check_dataset(struct walk *walk, hid_t dataset)
{
    enum ft_depth depth = walk->question->depth;
    hid_t layout;
    hid_t space;
    hid_t type;
    bool is_open;

    /* Adding up the chunks visits the whole of their index. */
    if (H5Dget_storage_size(dataset) == 0 || depth != FT_VERIFY_READ)
        return;
    layout = H5Dget_create_plist(dataset);
    space = H5Dget_space(dataset);
    type = H5Dget_type(dataset);
    is_open = layout >= 0 && space >= 0 && type >= 0;
    if (is_open && H5Sget_simple_extent_npoints(space) > 0 && keeps_its_own_data(layout) &&
        has_filters(walk, layout))
        read_slabs(dataset, type, space, layout);
    H5Tclose(type);
    H5Sclose(space);
    H5Pclose(layout);
}

static herr_t visit(hid_t root, const char *name, const object_info *info, void *data)
{
    struct walk *walk = data;
    hid_t object;

    walk->object = name;
#if H5_VERSION_GE(1, 12, 0)
    object = H5Oopen_by_token(root, info->token);
#else
    object = H5Oopen_by_addr(root, info->addr);
#endif
    if (object >= 0) {
        H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, read_attribute, walk);
        if (info->type == H5O_TYPE_DATASET)
            check_dataset(walk, object);
        ft_references_list(object, info->type, walk->refer);
        H5Oclose(object);
    }
    walk->object = "its groups";
    return walk->answer.finding == FT_FOUND_DAMAGED;
}

static hid_t open_file(const char *path)
{
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    hid_t file;

    /* Each object is seen once, so a large cache would only take memory. */
    H5Pset_fapl_sec2(access);
    H5Pget_mdc_config(access, &cache);
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = FT_MEBIBYTE / 4;
    cache.decr_mode = H5C_decr__off;
    cache.incr_mode = H5C_incr__off;
    H5Pset_mdc_config(access, &cache);
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    file = H5Fopen(path, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    return file;
}

struct ft_answer ft_walk(const struct ft_question *question, ft_refer *refer)
{
    struct walk walk = {.refer = refer, .question = question, .object = "it"};

    hid_t file;

    H5Eset_auto2(H5E_DEFAULT, on_error, &walk);
    file = open_file(question->path);
    if (file >= 0)
        VISIT(file, H5_INDEX_NAME, H5_ITER_NATIVE, visit, &walk, H5O_INFO_BASIC);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    if (file >= 0 && !walk.answer.finding)
        H5Fclose(file);

    if (!walk.answer.finding)
        walk.answer.finding = FT_FOUND_SOUND;
    return walk.answer;
}

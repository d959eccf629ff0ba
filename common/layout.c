#include "common/layout.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "build/folders.h"
#include "common/base.h"
#include "common/path.h"

enum folder { LIB, BIN, HELPERS, ETC, FOLDERS };

static const struct {
    enum folder folder;
    const char *name;
} parts[] = {
    [FT_LIBRARY] = {LIB, "libftshim.so"},
    [FT_COMMAND] = {BIN, "ftshim"},
    [FT_GUARDIAN] = {HELPERS, "ftshim-guardian"},
    [FT_VERIFIER] = {HELPERS, "ftshim-verifier"},
    [FT_SYMBOLIZER] = {HELPERS, "ftshim-symbolizer"},
    [FT_UNWINDER] = {HELPERS, "lib/libunwind.so.8"}, /* only in a bundle */
    [FT_CONFIGURATION] = {ETC, "ftshim.conf"},
};

/* The way from each folder to the helpers', and back. */
static const struct layout {
    const char *in[FOLDERS], *out[FOLDERS];
} installed = {{FT_LIB_TO_HELPERS, FT_BIN_TO_HELPERS, "."},
               {FT_HELPERS_TO_LIB, FT_HELPERS_TO_BIN, ".", FT_HELPERS_TO_ETC}},
  built = {{"../libexec/ftshim", "../libexec/ftshim", "."},
           {"../../lib", "../../bin", ".", "../../etc"}};

static char own_path[PATH_MAX];

/* A library may have been named by a relative path, and the program may change directory. */
__attribute__((constructor)) static void remember_library(void)
{
    Dl_info self;

    if (dladdr(own_path, &self) && self.dli_fname[0] != '/' && !realpath(self.dli_fname, own_path))
        own_path[0] = '\0';
}

static void follow(char *path, const char *way)
{
    char step[PATH_MAX];
    char from[PATH_MAX];

    if (way[0] == '/')
        path[0] = '\0';
    while (ft_list_next(&way, "/", step))
        if (strcmp(step, "..") == 0) {
            memcpy(from, path, PATH_MAX);
            ft_path_parent(path, from);
        } else if (strcmp(step, ".") != 0 && strlen(path) + strlen(step) + 2 < PATH_MAX) {
            stpcpy(stpcpy(path + strlen(path), strcmp(path, "/") == 0 ? "" : "/"), step);
        }
}

static bool is_in(const struct layout *layout, char *path, enum ft_part part, enum ft_part self,
                  const char *here)
{
    stpcpy(path, here);
    follow(path, layout->in[parts[self].folder]);
    follow(path, layout->out[parts[part].folder]);
    follow(path, parts[part].name);
    return access(path, F_OK) == 0;
}

/* build/ has the default layout, whichever one is configured. */
int ft_layout_find(char *path, enum ft_part part, enum ft_part self, const char *here,
                   struct ft_error *error)
{
    enum ft_part witness = parts[self].folder == HELPERS ? FT_LIBRARY : FT_GUARDIAN;
    bool is_built =
        !is_in(&installed, path, witness, self, here) && is_in(&built, path, witness, self, here);

    return is_in(is_built ? &built : &installed, path, part, self, here)
               ? 0
               : ft_error_set(error, errno, "cannot use %s", path);
}

int ft_layout_find_from_library(char *path, enum ft_part part, enum ft_part self,
                                struct ft_error *error)
{
    char folder[PATH_MAX];
    Dl_info library;

    if (!own_path[0] && (!dladdr(own_path, &library) || !realpath(library.dli_fname, own_path)))
        return ft_error_set(error, errno, "cannot find where ftshim is installed");
    ft_path_parent(folder, own_path);
    return ft_layout_find(path, part, self, folder, error);
}

#include "tools/doctor/imports.h"

#include <stdio.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/kernel.h"
#include "common/path.h"
#include "tools/support/process.h"

FT_EMBED(ft_imports_script, "tools/doctor/imports.py");

/* With -c, a file of the user's could stand in for one of the modules that the search uses. */
#define START "import sys\nif sys.path[0] == '': del sys.path[0]\n"

static int await_interpreter(pid_t child, const char *interpreter, struct ft_error *error)
{
    if (ft_process_await(child, FT_WAIT_LOADER, NULL) == 0)
        return 0;
    return ft_error_set(error, 0, "%s failed, or is older than Python 3.8", interpreter);
}

int ft_imports_find(struct ft_imports *imports, const char *interpreter, const char *script,
                    const char *module, struct ft_error *error)
{
    const char *arguments[] = {interpreter, "-B",   "-c", ft_format(START "%s", ft_imports_script),
                               script,      module, NULL};
    int fd = ft_kernel_memory_file("imports");
    pid_t child = ft_process_spawn(
        &(struct ft_spawn){
            .arguments = (char **)arguments, .input = -1, .output = fd, .quiet = true},
        error);
    int result = child < 0 ? -1 : await_interpreter(child, interpreter, error);
    FILE *answer = lseek(fd, 0, SEEK_SET) < 0 ? NULL : fdopen(fd, "r");
    char line[2 * PATH_MAX];

    while (answer && fgets(line, sizeof line, answer)) {
        char *text = line;
        const char *kind = strsep(&text, " \n");

        text = text ? strsep(&text, "\n") : line;
        if (strcmp(kind, "error") == 0)
            result = ft_error_set(error, 0, "%s", text);
        else if (strcmp(kind, "extension") == 0 || strcmp(kind, "missing") == 0)
            ft_texts_add(*kind == 'e' ? &imports->extensions : &imports->missing, text);
        imports->is_cut |= strcmp(kind, "cut") == 0;
    }
    if (answer)
        fclose(answer);
    return result;
}

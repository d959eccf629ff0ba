#include "tools/cli/program.h"

#include <dlfcn.h>
#include <errno.h>
#include <gelf.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/support/process.h"

extern const ElfW(Ehdr) __ehdr_start; /* this program's own header */

struct image {
    int fd;
    Elf *elf;
};

static struct image open_image(const char *path)
{
    struct image image = {.fd = ft_sys_open(path, O_RDONLY | O_NONBLOCK, 0)};

    elf_version(EV_CURRENT);
    image.elf = image.fd < 0 ? NULL : elf_begin(image.fd, ELF_C_READ_MMAP, NULL);
    return image;
}

static void close_image(struct image *image)
{
    elf_end(image->elf);
    ft_io_close(&image->fd);
}

static bool has_symbol(Elf *elf, const char *name, bool defined)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;

        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);

            if (found && strcmp(found, name) == 0 && (symbol.st_shndx != SHN_UNDEF) == defined)
                return true;
        }
    }
    return false;
}

bool ft_program_defines(const char *path, const char *symbol)
{
    struct image image = open_image(path);
    bool found = has_symbol(image.elf, symbol, true);

    close_image(&image);
    return found;
}

const char *ft_program_text_after(const char *path, const char *prefix)
{
    struct image image = open_image(path);
    size_t size = 0;
    const char *bytes = elf_rawfile(image.elf, &size);
    const char *found = bytes ? memmem(bytes, size, prefix, strlen(prefix)) : NULL;
    const char *text = NULL;

    if (found) {
        const char *end = found += strlen(prefix);

        while (end < bytes + size && end < found + 40 && *end > ' ' && *end != ',')
            end++;
        text = ft_format("%.*s", (int)(end - found), found);
    }
    close_image(&image);
    return text;
}

int ft_program_find(char *path, const char *name, struct ft_error *error)
{
    const char *list = getenv("PATH");
    char directory[PATH_MAX];
    struct stat status;

    while (!strchr(name, '/') && list && ft_list_next(&list, ":", directory))
        if (ft_path_format(path, error, "%s/%s", directory, name) == 0 && access(path, X_OK) == 0 &&
            stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return 0;
    if (ft_path_format(path, error, "%s", name) < 0)
        return -1;
    if (access(path, R_OK) < 0 || stat(path, &status) < 0)
        return ft_error_set(error, errno, "cannot read %s", name);
    return S_ISREG(status.st_mode) ? 0 : ft_error_set(error, 0, "%s is not a regular file", name);
}

/* The system's loader resolves the names, as it will at run time. It runs none of their code. */
static void list_libraries(struct ft_program *program)
{
    char absolute[PATH_MAX];
    Dl_info loader = {0};
    char *arguments[] = {dladdr((void *)getauxval(AT_BASE), &loader) ? (char *)loader.dli_fname
                                                                     : NULL,
                         realpath(program->path, absolute), NULL};
    int fd = ft_kernel_memory_file("libraries");
    FILE *listing = fdopen(fd, "r");
    char line[2 * PATH_MAX];
    struct ft_error ignored;
    pid_t child;

    if (!listing || !arguments[0] || !arguments[1])
        return;
    setenv("LD_TRACE_LOADED_OBJECTS", "1", true);
    child = ft_process_spawn(
        &(struct ft_spawn){.arguments = arguments, .input = -1, .output = fd, .quiet = true},
        &ignored);
    unsetenv("LD_TRACE_LOADED_OBJECTS");
    if (child > 0)
        ft_process_await(child, FT_WAIT_LOADER, NULL);
    for (fseek(listing, 0, SEEK_SET); fgets(line, sizeof line, listing);) {
        char *arrow = strstr(line, " => ");
        char *address = arrow ? strstr(arrow, " (0x") : NULL;

        if (address)
            *address = '\0';
        if (arrow) {
            *arrow = '\0';
            FT_APPEND(program->libraries, (struct ft_needed){ft_text(line + strspn(line, " \t")),
                                                             address ? ft_text(arrow + 4) : NULL});
        }
    }
    fclose(listing);
}

static void read_headers(struct ft_program *program, Elf *elf)
{
    bool embedded = ft_program_text_after(program->path, FT_HDF5_VERSION_TEXT);
    GElf_Ehdr header;
    GElf_Phdr segment;

    program->is_elf = gelf_getehdr(elf, &header);
    program->is_native = program->is_elf && header.e_machine == __ehdr_start.e_machine;
    for (int i = 0; program->is_elf && gelf_getphdr(elf, i, &segment); i++)
        program->is_dynamic |= segment.p_type == PT_INTERP ||
                               (segment.p_type == PT_DYNAMIC && strstr(program->path, ".so"));
    program->has_static_mpi =
        has_symbol(elf, "PMPI_Init", true) || has_symbol(elf, "PMPI_Init_thread", true);
    program->has_static_hdf5 =
        embedded || has_symbol(elf, "H5Fopen", true) || has_symbol(elf, "H5Fcreate", true);
    program->uses_mpi_io = has_symbol(elf, "MPI_File_open", false) ||
                           has_symbol(elf, "mpi_file_open_", false) ||
                           has_symbol(elf, "mpi_file_open_f08_", false);
    program->uses_sessions = has_symbol(elf, "MPI_Session_init", false);
}

int ft_program_read(struct ft_program *program, const char *name, struct ft_error *error)
{
    char start[sizeof program->interpreter] = "";
    struct stat status;
    struct image image;

    *program = (struct ft_program){0};
    if (ft_program_find(program->path, name, error) < 0)
        return -1;
    program->is_privileged =
        stat(program->path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID));
    image = open_image(program->path);
    if (ft_io_read(image.fd, start, sizeof start - 1, 0) > 2 && strncmp(start, "#!", 2) == 0)
        snprintf(program->interpreter, sizeof program->interpreter, "%.*s",
                 (int)strcspn(start + 2, "\r\n"), start + 2);
    read_headers(program, image.elf);
    close_image(&image);
    if (program->is_native && program->is_dynamic)
        list_libraries(program);
    return 0;
}

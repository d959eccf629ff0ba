#include "shim/lookup/symtab.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/io.h"
#include "common/sys.h"

/* COUNT things of SIZE bytes at OFFSET in the file, or NULL if they are not all there. */
static const void *part(const struct ft_symtab *symtab, uint64_t offset, uint64_t count,
                        size_t size)
{
    return offset <= symtab->size && count <= (symtab->size - offset) / size
               ? (const char *)symtab->image + offset
               : NULL;
}

/* Under an explicit loader, /proc/self/exe is not the program. */
static bool is_image_of(const struct ft_symtab *symtab, const struct ft_object *program)
{
    const Elf64_Ehdr *header = part(symtab, 0, 1, sizeof *header);
    const void *segments = header && header->e_phnum == program->segment_count
                               ? part(symtab, header->e_phoff, header->e_phnum, sizeof(Elf64_Phdr))
                               : NULL;

    return segments &&
           memcmp(segments, program->segments, header->e_phnum * sizeof(Elf64_Phdr)) == 0;
}

static void collect(struct ft_symtab *symtab, const Elf64_Shdr *table, const Elf64_Shdr *strings,
                    uintptr_t base, const char *prefix)
{
    size_t count = table->sh_size / sizeof(Elf64_Sym);
    const Elf64_Sym *symbols = part(symtab, table->sh_offset, count, sizeof *symbols);
    const char *names = part(symtab, strings->sh_offset, strings->sh_size, 1);

    if (!symbols || !count || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    symtab->functions = calloc(count, sizeof *symtab->functions); /* most pages stay untouched */
    for (const Elf64_Sym *symbol = symbols; symtab->functions && symbol < symbols + count; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            symbol->st_name < strings->sh_size &&
            strncmp(names + symbol->st_name, prefix, strlen(prefix)) == 0)
            symtab->functions[symtab->count++] = (struct ft_function){
                base + symbol->st_value, base + symbol->st_value + symbol->st_size,
                names + symbol->st_name};
}

static int by_address(const void *left, const void *right)
{
    const struct ft_function *a = left;
    const struct ft_function *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

struct ft_symtab ft_symtab_open(const struct ft_object *program, const char *prefix)
{
    int fd = ft_sys_open("/proc/self/exe", O_RDONLY, 0);
    const Elf64_Shdr *sections = NULL;
    struct ft_symtab symtab = {0};
    const Elf64_Ehdr *header;
    struct stat status;

    if (ft_sys_fstat(fd, &status) == 0 &&
        (symtab.image = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) != MAP_FAILED)
        symtab.size = status.st_size;
    ft_io_close(&fd);
    header = symtab.image;
    if (symtab.size && is_image_of(&symtab, program))
        sections = part(&symtab, header->e_shoff, header->e_shnum, sizeof *sections);
    for (int i = 0; sections && i < header->e_shnum && !symtab.functions; i++)
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            collect(&symtab, &sections[i], &sections[sections[i].sh_link], program->base, prefix);
    if (symtab.count)
        qsort(symtab.functions, symtab.count, sizeof *symtab.functions, by_address);
    return symtab;
}

void *ft_symtab_function(const struct ft_symtab *symtab, const char *name)
{
    for (size_t i = 0; i < symtab->count; i++)
        if (strcmp(symtab->functions[i].name, name) == 0)
            return (void *)symtab->functions[i].start;
    return NULL;
}

void ft_symtab_close(struct ft_symtab *symtab)
{
    if (symtab->size)
        munmap(symtab->image, symtab->size);
    symtab->size = 0;
}

bool ft_symtab_holds(const struct ft_symtab *symtab, uintptr_t address)
{
    size_t low = 0;
    size_t high = symtab->count;

    while (low < high)
        if (symtab->functions[(low + high) / 2].start <= address)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low && address < symtab->functions[low - 1].end;
}

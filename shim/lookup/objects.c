#include "shim/lookup/objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base.h"
#include "common/log.h"
#include "shim/arch/processor.h"

#define HIDDEN_VERSION 0x8000

struct tables {
    const Elf64_Sym *symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const uint32_t *hash;
    const Elf64_Half *versions;
    const char *defined;
    const char *needed;
    const Elf64_Rela *relocations;
    size_t relocation_count;
};

static struct ft_object describe(const struct dl_phdr_info *info)
{
    struct ft_object object = {.path = info->dlpi_name,
                               .base = info->dlpi_addr,
                               .start = UINTPTR_MAX,
                               .segments = info->dlpi_phdr,
                               .segment_count = info->dlpi_phnum};

    for (int i = 0; i < object.segment_count; i++) {
        const Elf64_Phdr *segment = &object.segments[i];

        if (segment->p_type == PT_LOAD) {
            object.start = ft_min(object.start, object.base + segment->p_vaddr);
            object.end = ft_max(object.end, object.base + segment->p_vaddr + segment->p_memsz);
        }
    }
    return object;
}

static const Elf64_Phdr *segment_of_type(const struct ft_object *object, uint32_t type)
{
    for (int i = 0; i < object->segment_count; i++)
        if (object->segments[i].p_type == type)
            return &object->segments[i];
    return NULL;
}

static struct tables read_tables(const struct ft_object *object)
{
    const Elf64_Phdr *dynamic = segment_of_type(object, PT_DYNAMIC);
    struct tables tables = {0};

    if (!dynamic)
        return tables;
    for (const Elf64_Dyn *entry = (const Elf64_Dyn *)(object->base + dynamic->p_vaddr);
         entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates only some of these entries. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *address = (const void *)(value < object->start ? object->base + value : value);

        switch (entry->d_tag) {
        case DT_SYMTAB:
            tables.symbols = address;
            break;
        case DT_STRTAB:
            tables.strings = address;
            break;
        case DT_GNU_HASH:
            tables.gnu_hash = address;
            break;
        case DT_HASH:
            tables.hash = address;
            break;
        case DT_VERSYM:
            tables.versions = address;
            break;
        case DT_VERDEF:
            tables.defined = address;
            break;
        case DT_VERNEED:
            tables.needed = address;
            break;
        case DT_RELA:
            tables.relocations = address;
            break;
        case DT_RELASZ:
            tables.relocation_count = value / sizeof(Elf64_Rela);
            break;
        default:
            break;
        }
    }
    return tables.symbols && tables.strings ? tables : (struct tables){0};
}

static bool is_named(const struct tables *tables, uint32_t index, const char *name, bool defined)
{
    const Elf64_Sym *symbol = &tables->symbols[index];

    return (symbol->st_shndx != SHN_UNDEF) == defined &&
           !(defined && tables->versions && (tables->versions[index] & HIDDEN_VERSION)) &&
           strcmp(tables->strings + symbol->st_name, name) == 0;
}

static uint32_t find_hashed(const struct tables *tables, const char *name, bool defined)
{
    const uint32_t *header = tables->gnu_hash;
    const uint32_t *buckets = header + 4 + 2 * (size_t)header[2];
    const uint32_t *chain = buckets + header[0];
    uint32_t hash = 5381;

    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = buckets[hash % header[0]]; index; index++) {
        if (is_named(tables, index, name, defined))
            return index;
        if (chain[index - header[1]] & 1)
            break;
    }
    return 0;
}

/* Returns the symbol's index, or 0. */
static uint32_t find(const struct tables *tables, const char *name, bool defined)
{
    uint32_t unhashed = tables->hash ? tables->hash[1] : 0;

    if (tables->gnu_hash) {
        uint32_t index = tables->gnu_hash[0] ? find_hashed(tables, name, defined) : 0;

        if (index || defined)
            return index;
        unhashed = tables->gnu_hash[1];
    }
    for (uint32_t index = 1; index < unhashed; index++)
        if (is_named(tables, index, name, defined))
            return index;
    return 0;
}

void *ft_object_symbol(const struct ft_object *object, const char *name)
{
    struct tables tables = read_tables(object);
    uint32_t index = find(&tables, name, true);

    return index ? (void *)(object->base + tables.symbols[index].st_value) : NULL;
}

bool ft_object_uses(const struct ft_object *object, const char *name)
{
    struct tables tables = read_tables(object);

    return find(&tables, name, false);
}

static const char *version_name(const struct tables *tables, unsigned version)
{
    for (const char *at = tables->defined; at;) {
        const Elf64_Verdef *entry = (const Elf64_Verdef *)at;

        if (entry->vd_ndx == version)
            return tables->strings + ((const Elf64_Verdaux *)(at + entry->vd_aux))->vda_name;
        at = entry->vd_next ? at + entry->vd_next : NULL;
    }
    for (const char *at = tables->needed; at;) {
        const Elf64_Verneed *entry = (const Elf64_Verneed *)at;
        const char *item = at + entry->vn_aux;

        for (int i = 0; i < entry->vn_cnt; i++, item += ((const Elf64_Vernaux *)item)->vna_next)
            if (((const Elf64_Vernaux *)item)->vna_other == version)
                return tables->strings + ((const Elf64_Vernaux *)item)->vna_name;
        at = entry->vn_next ? at + entry->vn_next : NULL;
    }
    return NULL;
}

const char *ft_object_version(const struct ft_object *object, const char *name)
{
    struct tables tables = read_tables(object);
    uint32_t index = find(&tables, name, true);

    index = index ? index : find(&tables, name, false);
    if (!index || !tables.versions || (tables.versions[index] & ~HIDDEN_VERSION) < 2)
        return NULL;
    return version_name(&tables, tables.versions[index] & ~HIDDEN_VERSION);
}

struct search {
    uintptr_t address;
    const char *name;
    struct ft_object *found;
    int count;
    int most;
    bool past_shim;
};

static bool is_shim(const struct ft_object *object)
{
    return ft_object_holds(object, (uintptr_t)is_shim);
}

static int visit_for_address(struct dl_phdr_info *info, size_t size, void *data)
{
    struct search *search = data;

    (void)size;
    *search->found = describe(info);
    return ft_object_holds(search->found, search->address);
}

bool ft_object_at(uintptr_t address, struct ft_object *object)
{
    if (dl_iterate_phdr(visit_for_address, &(struct search){.address = address, .found = object}))
        return true;
    *object = (struct ft_object){.path = ""};
    return false;
}

static int visit_for_name(struct dl_phdr_info *info, size_t size, void *data)
{
    struct search *search = data;
    struct ft_object object = describe(info);

    (void)size;
    if (search->past_shim && ft_object_symbol(&object, search->name))
        search->found[search->count++] = object;
    search->past_shim |= is_shim(&object);
    return search->count == search->most;
}

int ft_objects_defining(const char *name, struct ft_object *objects, int most)
{
    struct search search = {.name = name, .found = objects, .most = most};

    dl_iterate_phdr(visit_for_name, &search);
    return search.count;
}

void *ft_objects_next_symbol(const char *name)
{
    struct ft_object object;

    return ft_objects_defining(name, &object, 1) ? ft_object_symbol(&object, name) : NULL;
}

void ft_object_pin(const struct ft_object *object)
{
    if (object->path[0])
        dlopen(object->path, RTLD_LAZY | RTLD_NOLOAD);
}

static void clear_reference(const struct ft_object *object, uintptr_t *reference)
{
    const Elf64_Phdr *frozen = segment_of_type(object, PT_GNU_RELRO);
    const uintptr_t page_size = getpagesize();
    uintptr_t page = (uintptr_t)reference & -page_size;
    uintptr_t start = frozen ? object->base + frozen->p_vaddr : 0;
    bool read_only =
        frozen && page >= (start & -page_size) && page < ((start + frozen->p_memsz) & -page_size);

    if (read_only && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) < 0)
        return;
    *reference = 0;
    if (read_only)
        mprotect((void *)page, page_size, PROT_READ);
}

static int visit_for_withdrawal(struct dl_phdr_info *info, size_t size, void *data)
{
    const struct search *search = data;
    struct ft_object object = describe(info);
    struct tables tables = read_tables(&object);

    (void)size;
    /* Relocations that name a symbol come last. */
    for (size_t i = tables.relocations ? tables.relocation_count : 0; i-- > 0;) {
        const Elf64_Rela *relocation = &tables.relocations[i];
        const Elf64_Sym *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
        const char *name = tables.strings + symbol->st_name;
        uintptr_t *reference = (uintptr_t *)(object.base + relocation->r_offset);

        if (ELF64_R_TYPE(relocation->r_info) == FT_ARCH_RELATIVE)
            break;
        if (ELF64_R_TYPE(relocation->r_info) == FT_ARCH_ADDRESS &&
            ELF64_ST_BIND(symbol->st_info) == STB_WEAK &&
            ft_object_holds(search->found, *reference) &&
            strncmp(name, search->name, strlen(search->name)) == 0 && !ft_objects_next_symbol(name))
            clear_reference(&object, reference);
    }
    return 0;
}

void ft_objects_withdraw_unbacked(const char *prefix)
{
    struct ft_object shim;

    if (ft_object_at((uintptr_t)is_shim, &shim))
        dl_iterate_phdr(visit_for_withdrawal, &(struct search){.name = prefix, .found = &shim});
}

bool ft_object_function_holds(const struct ft_object *object, const char *name, uintptr_t address)
{
    struct tables tables = read_tables(object);
    uint32_t index = find(&tables, name, true);

    return index && address - (object->base + tables.symbols[index].st_value) <
                        tables.symbols[index].st_size;
}

char *ft_object_build_id(const struct ft_object *object, char text[FT_BUILD_ID_SIZE])
{
    *text = '\0';
    for (const Elf64_Phdr *segment = object->segments;
         segment < object->segments + object->segment_count; segment++) {
        const unsigned char *notes = (const unsigned char *)(object->base + segment->p_vaddr);
        size_t step = segment->p_align == 8 ? 8 : 4;

        for (size_t at = 0;
             segment->p_type == PT_NOTE && at + sizeof(Elf64_Nhdr) + 4 <= segment->p_filesz;) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
            size_t value = (at + sizeof *note + note->n_namesz + step - 1) & -step;

            at = (value + note->n_descsz + step - 1) & -step;
            if (note->n_type == NT_GNU_BUILD_ID && memcmp(note + 1, "GNU", 4) == 0 &&
                value + note->n_descsz <= segment->p_filesz)
                for (size_t i = 0; i < ft_min(note->n_descsz, FT_BUILD_ID_SIZE / 2); i++)
                    sprintf(text + 2 * i, "%02x", notes[value + i]);
        }
    }
    return text;
}

bool ft_object_has_text(const struct ft_object *object, const char *text)
{
    for (const Elf64_Phdr *segment = object->segments;
         segment < object->segments + object->segment_count; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const void *)(object->base + segment->p_vaddr), segment->p_filesz, text,
                   strlen(text)))
            return true;
    return false;
}

void *ft_objects_resolve(const char *name)
{
    int saved = errno;
    struct ft_object object;

    if (!ft_objects_defining(name, &object, 1)) {
        ft_log_always("%s: symbol lookup error: undefined symbol: %s", program_invocation_name,
                      name);
        syscall(SYS_exit_group, 127);
    }
    ft_object_pin(&object);
    errno = saved;
    return ft_object_symbol(&object, name);
}

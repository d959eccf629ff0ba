/* The loaded objects and their dynamic symbols.
 *
 * dlsym will not do: it cannot see a library that Python loaded privately, it allocates, and it
 * overwrites the program's dlerror. These only read memory, under dl_iterate_phdr's lock.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct ft_object {
    const char *path; /* empty for the program */
    uintptr_t base;
    uintptr_t start;
    uintptr_t end;
    const Elf64_Phdr *segments;
    int segment_count;
};

static inline bool ft_object_holds(const struct ft_object *object, uintptr_t address)
{
    return address >= object->start && address < object->end;
}

bool ft_object_at(uintptr_t address, struct ft_object *object);

/* What OBJECT itself defines under NAME, or NULL. */
void *ft_object_symbol(const struct ft_object *object, const char *name);

/* Whether OBJECT takes NAME from another. */
bool ft_object_uses(const struct ft_object *object, const char *name);

/* Whether ADDRESS is in the function that OBJECT defines under NAME. */
bool ft_object_function_holds(const struct ft_object *object, const char *name, uintptr_t address);

/* OBJECT's build id in hexadecimal, which is empty if it has none. Returns TEXT. */
enum { FT_BUILD_ID_SIZE = 65 };
char *ft_object_build_id(const struct ft_object *object, char text[FT_BUILD_ID_SIZE]);

/* Whether TEXT is among OBJECT's constants. It reads them all. */
bool ft_object_has_text(const struct ft_object *object, const char *text);

/* The version that OBJECT defines or needs NAME with, or NULL for none. */
const char *ft_object_version(const struct ft_object *object, const char *name);

/* The objects loaded after the shim that define NAME, in order. Returns their number. */
int ft_objects_defining(const char *name, struct ft_object *objects, int most);

/* The first such definition, or NULL. */
void *ft_objects_next_symbol(const char *name);

/* The same, for a wrapper to pass its call on to. Without one, the process ends as the loader would
 * have ended it, had the shim not defined NAME. */
void *ft_objects_resolve(const char *name);

static inline __attribute__((always_inline)) void *ft_objects_next(void **cache, const char *name)
{
    if (__builtin_expect(!*cache, 0))
        *cache = ft_objects_resolve(name);
    return *cache;
}

/* Keeps the object loaded, since the shim now holds pointers into it. Allocates. */
void ft_object_pin(const struct ft_object *object);

/* Programs test weak references to learn what their MPI has. Makes those that only the shim
 * satisfies null again, if they begin with PREFIX. */
void ft_objects_withdraw_unbacked(const char *prefix);

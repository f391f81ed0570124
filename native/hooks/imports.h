// Patches import tables: the only code in the agent that does. A patch is never undone.
#pragma once

#include <link.h>

#include "native/base/util.h"

struct import_site {
    const struct dl_phdr_info *object;
    bool defines_it;
    bool is_default; // it leads to the function that most objects get
};

// A hook takes the function's arguments, at most five, padded to five, and as its sixth what the
// import pointed to before. It must forward to that.
struct import_hook {
    const char *name;
    void *hook;
    // The rest is optional.
    // For the hottest: it takes the place of the trampoline and `hook` where the import leads to
    // `default_target`, and must forward to that.
    void *direct;
    bool is_wide; // `hook` is machine code, and finds what the import pointed to in r11
    // No block may be taken or given back unseen, or through another allocator. So the calls of an
    // object that defines the function are patched too, and pointers to it in initialised data.
    bool is_allocator;
    const char *old_version; // a symbol version that is another function than the default one
    // Whether to patch this import. It runs under the loader lock.
    bool (*suits)(const struct import_site *site);

    // Filled by imports_add.
    void *default_target;
    void *old_target;
    void *program_stub; // what stands for the function in a program that is not relocatable
    struct import_hook *next;
};

// Objects that are patched already need it done again. `hook` must live as long as the process.
void imports_add(struct import_hook *hook);

// The function that an import of this name is bound to by default, or NULL.
void *imports_resolve(const char *name);

// Patches one relocated object, under the loader lock. Patching it again changes nothing.
void imports_patch(const struct dl_phdr_info *info);

// Thunks of another part's, which stay outermost: hooks are patched in beneath them.
struct import_layer {
    // Called as imports_patch ends, for every object but our own.
    void (*patched)(const struct dl_phdr_info *info);
    // If `target` is a thunk of the layer's, the pointer that it forwards through; else NULL.
    void **(*forward_of)(void *target);
};

// `layer` must live as long as the process.
void imports_set_layer(const struct import_layer *layer);

// These two are for use under the loader lock. The first visits each import in a writable segment,
// also those of symbols that the object defines itself.
void imports_each(const struct dl_phdr_info *info,
                  void (*visit)(void *argument, const char *name, const Elf64_Sym *symbol,
                                void **import),
                  void *argument);
void imports_write(const struct dl_phdr_info *info, void **import, void *target);

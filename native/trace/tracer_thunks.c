// Puts thunks where a wanted function has no probe: into import tables and a runtime's bindings.
#include "native/trace/tracer_state.h"

#include <string.h>
#include <sys/auxv.h>

#include "native/hooks/imports.h"
#include "native/hooks/link_scope.h"
#include "native/modules/dynamic.h"

struct import_visit {
    struct tracer *tracer;
    const struct dl_phdr_info *info;
    struct buffer name;
};

// Returns NULL if a thunk may stand before this function, or else why not.
static const char *danger_of(const char *symbol) {
    static const struct {
        const char *names; // without leading underscores; one that ends in `_` is a prefix
        const char *reason;
    } dangers[] = {
        {"setjmp sigsetjmp vfork clone clone3 syscall getcontext swapcontext savectx",
         "it may return twice, or on another stack"},
        {"dlopen dlmopen dlsym dlvsym dl_iterate_phdr backtrace Unwind_ unw_ libc_start_main",
         "it looks at who calls it"},
        {"tls_get_addr mcount fentry_ morestack morestack_", "it has its own calling convention"},
    };
    symbol += strspn(symbol, "_");
    for (size_t i = 0; i < ARRAY_LEN(dangers); i++) {
        for (const char *name = dangers[i].names; *name; name += strspn(name, " ")) {
            size_t length = strcspn(name, " ");
            if (strncmp(symbol, name, length) == 0 && (!symbol[length] || name[length - 1] == '_'))
                return dangers[i].reason;
            name += length;
        }
    }
    return NULL;
}

static void activate(struct tracer *tracer, const struct thunk *wanted, struct thunk **thunk,
                     uint32_t id, bool has_name) {
    if (!*thunk && !(*thunk = thunks_get(wanted))) {
        tracer_note(tracer, LOG_WARN, "no thunk is left for %.300s; a process has %d",
                    tracer->functions[id].name, THUNK_COUNT);
        return;
    }
    struct module module = {0};
    has_name = has_name &&
               module_map_find(tracer->client.modules, NULL, (uintptr_t)wanted->target, &module);
    (*thunk)->offset = (uintptr_t)wanted->target - module.bias;
    (*thunk)->image = has_name ? module.image : 0;
    tracer_declare(tracer, id, "thunks");
    tracer->functions[id].is_reached = true;
    (*thunk)->function = id + 1;
}

// Where there is any doubt, the first call goes to the loader as it would have.
static void resolve(const struct dl_phdr_info *importer, struct thunk *wanted, void **import) {
    void *target = link_scope_sure_target(importer, wanted->name);
    if (target)
        wanted->target = target;
    else
        wanted->unbound_import = import;
}

struct owner_search {
    struct tracer *tracer;
    const void *address;
};

static int take_owner(struct dl_phdr_info *info, size_t size, void *argument) {
    const struct owner_search *search = argument;
    if (!dynamic_segment_at(info, (uintptr_t)search->address))
        return 0;
    if (!dynamic_segment_at(info, (uintptr_t)thunk_code))
        tracer_take_library(search->tracer, info);
    return 1;
}

static bool is_unbound(const struct dl_phdr_info *info, const Elf64_Sym *symbol,
                       const void *target) {
    return dynamic_segment_at(info, (uintptr_t)target) &&
           (symbol->st_shndx == SHN_UNDEF ||
            (uintptr_t)target != info->dlpi_addr + symbol->st_value);
}

static void take_import(void *argument, const char *symbol_name, const Elf64_Sym *symbol,
                        void **import) {
    struct import_visit *visit = argument;
    struct tracer *tracer = visit->tracer;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
        return;
    uint32_t request = 0;
    while (request < tracer->setup.request_count &&
           !trace_pattern_fits_symbol(&tracer->patterns[request], symbol_name, &visit->name))
        request++;
    struct thunk *thunk = thunk_at(*import);
    struct thunk wanted = {.argument_bytes = THUNK_CALLERS_FRAME,
                           .target = thunk ? thunk->forward : *import,
                           .name = (char *)symbol_name};
    struct module module;
    if (request == tracer->setup.request_count ||
        !module_map_find(tracer->client.modules, NULL, (uintptr_t)wanted.target, &module))
        return; // also data, and a weak function that is absent
    if (!thunk && is_unbound(visit->info, symbol, wanted.target))
        resolve(visit->info, &wanted, import);

    // The library that has the function may come after this one.
    if (!tracer_found_at(tracer, wanted.target))
        dl_iterate_phdr(take_owner, &(struct owner_search){tracer, wanted.target});
    const struct found_function *found = tracer_found_at(tracer, wanted.target);
    const char *name = buffer_text(&visit->name);
    tracer_note_match(tracer, request, name);
    uint32_t id = tracer_function(tracer, request, name);
    if (id == NO_FUNCTION || (found ? found->is_probed : tracer->functions[id].is_probed))
        return;
    const char *danger = danger_of(symbol_name);
    if (danger) {
        tracer_note(tracer, LOG_WARN, "%.300s gets no thunk, because %s", name, danger);
        return;
    }
    activate(tracer, &wanted, &thunk, id, found && strcmp(found->name, name) == 0);
    if (thunk && *import != thunk_address(thunk))
        imports_write(visit->info, import, thunk_address(thunk));
}

void tracer_take_imports(struct tracer *tracer, const struct dl_phdr_info *info) {
    struct import_visit visit = {tracer, info};
    if (!info->dlpi_addr || info->dlpi_addr != getauxval(AT_BASE)) // the loader holds its locks
        imports_each(info, take_import, &visit);
    buffer_deinit(&visit.name);
}

// Returns the binding's thunk, or NULL if it needs none.
static struct thunk *take_binding(struct tracer *tracer, const struct thunk *wanted,
                                  struct thunk *thunk) {
    const struct found_function *found = tracer_found_at(tracer, wanted->target);
    if (found && found->is_probed)
        return NULL;
    AUTO_BUFFER struct buffer name = {0};
    uint32_t request = found ? found->pattern : 0;
    while (!found && request < tracer->setup.request_count &&
           !trace_pattern_fits_method(&tracer->patterns[request], wanted->name, &name))
        request++;
    if (request == tracer->setup.request_count)
        return NULL;
    const char *text = found ? found->name : buffer_text(&name);
    tracer_note_match(tracer, request, text);
    uint32_t id = tracer_function(tracer, request, text);
    if (id != NO_FUNCTION)
        activate(tracer, wanted, &thunk, id, true);
    return thunk;
}

void *tracer_take_binding(struct tracer *tracer, const char *method, void *address,
                          int32_t argument_bytes) {
    struct thunk wanted = {
        .argument_bytes = argument_bytes, .target = address, .name = (char *)method};
    const struct thunk *thunk = thunk_at(address) ? NULL : take_binding(tracer, &wanted, NULL);
    return thunk ? thunk_address(thunk) : address;
}

void tracer_retake_bindings(struct tracer *tracer) {
    for (struct thunk *thunk = thunks; thunk < thunks + thunks_count(); thunk++)
        if (thunk->argument_bytes != THUNK_CALLERS_FRAME)
            take_binding(tracer, thunk, thunk);
}

// Looks through each library for the wanted functions, and probes them.
#include "native/trace/tracer_state.h"

#include <string.h>
#include <sys/auxv.h>

#include "native/trace/mapped_file.h"
#include "native/trace/pair.h"

struct probing {
    struct tracer *tracer;
    struct traced_library *library;
    const struct image *image;
    const char *path;
    struct site_file source;
};

static void search(struct tracer *tracer, const struct image *image,
                   struct traced_library *library) {
    static const struct debug_folders none;
    functions_search(&library->functions, image, &none, tracer->patterns,
                     tracer->setup.request_count);
    for (uint32_t request = 0; request < tracer->setup.request_count; request++) {
        const struct trace_pattern *pair = &tracer->patterns[request];
        uint32_t id = pair->ends ? tracer_function(tracer, request, pair->text) : NO_FUNCTION;
        if (id != NO_FUNCTION)
            pair_find_sites(&library->pair_sites, image, &none, pair, id);
    }
}

static bool is_barren(const struct traced_library *library) {
    return library->functions.count == 0 && library->pair_sites.count == 0;
}

// Our signal handler calls into these, and a probe there would raise the signal again for ever.
static bool is_system(const struct image *image, const struct dl_phdr_info *info) {
    static const char *const starts[] = {"libc.so", "libc-2.", "libpthread", "linux-vdso"};
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        if (strncmp(image->name, starts[i], strlen(starts[i])) == 0)
            return true;
    return info->dlpi_addr && info->dlpi_addr == getauxval(AT_BASE);
}

static void note_refusal(const struct probing *probing, const char *name, const char *reason) {
    tracer_note(
        probing->tracer, LOG_WARN,
        "%.300s in %s has no uprobe, because %s; only calls through an import table or a JNI "
        "binding are timed",
        name, probing->image->name, reason);
}

// A thunk also sees the end of a tail call that probes cannot follow.
static bool is_better_bound(const struct probing *probing, const struct found_function *function) {
    const char *address = (const char *)probing->source.bias + function->address;
    bool gets_thunk = function->is_method && probing->tracer->has_started;
    for (size_t i = 0; i < thunks_count(); i++)
        gets_thunk |= function->is_method && thunks[i].target == address &&
                      thunks[i].argument_bytes != THUNK_CALLERS_FRAME;
    site_list trial = {0};
    struct error unused;
    bool leaves = false;
    if (gets_thunk)
        sites_find(&trial, &probing->source, function, 0, &leaves, &unused);
    VEC_DEINIT(&trial);
    return leaves;
}

// Adds the sites of all the library's functions of one name.
static void find_sites(const struct probing *probing, struct found_function *first,
                       site_list *sites) {
    struct tracer *tracer = probing->tracer;
    const found_functions *all = &probing->library->functions;
    uint32_t id = tracer_function(tracer, first->pattern, first->name);
    for (struct found_function *function = first;
         id != NO_FUNCTION && function < all->items + all->count; function++) {
        struct error error;
        bool leaves = false;
        if (strcmp(function->name, first->name) != 0 || is_better_bound(probing, function))
            continue;
        function->is_probed = sites_find(sites, &probing->source, function, id, &leaves, &error);
        if (function->is_probed)
            tracer_declare(tracer, id, "uprobes");
        else
            note_refusal(probing, first->name, error.message);
        if (leaves)
            tracer_note(tracer, LOG_INFO,
                        "%.300s may end in a tail call through a pointer or into another library; "
                        "its time then ends at that jump",
                        first->name);
    }
}

static void settle(const struct probing *probing, uint32_t id, const struct error *failure) {
    struct traced_function *function = &probing->tracer->functions[id];
    if (failure) {
        note_refusal(probing, function->name, failure->message);
        VEC_EACH (found, &probing->library->functions)
            found->is_probed &= strcmp(found->name, function->name) != 0;
        return;
    }
    function->is_probed = function->is_reached = true;
    // These do not know where they lead, and it may be here.
    for (size_t i = 0; i < thunks_count(); i++)
        if (thunks[i].function == id + 1 && !thunks[i].image &&
            thunks[i].argument_bytes == THUNK_CALLERS_FRAME)
            thunks[i].function = 0;
}

// All at once if the kernel will; otherwise function by function.
static void attach(const struct probing *probing, const site_list *sites) {
    struct probes *probes = &probing->tracer->probes;
    probe_handles *handles = &probing->library->probes;
    const struct elf_file *file = probing->source.file;
    struct error error;
    bool has_all = sites->count == 0 || probes_attach(probes, getpid(), probing->path, file,
                                                      sites->items, sites->count, handles, &error);
    for (size_t start = 0, end = 0; start < sites->count; start = end) {
        uint32_t id = sites->items[start].function;
        while (end < sites->count && sites->items[end].function == id)
            end++;
        bool is_done = has_all || probes_attach(probes, getpid(), probing->path, file,
                                                sites->items + start, end - start, handles, &error);
        for (size_t i = start; is_done && i < end; i++)
            probing->tracer->functions[id].probed_roles |= sites->items[i].roles;
        settle(probing, id, is_done ? NULL : &error);
    }
}

static void probe_functions(const struct probing *probing) {
    site_list sites = {0};
    bool is_tried[TRACE_FUNCTION_LIMIT] = {0};
    VEC_EACH (function, &probing->library->functions) {
        uint32_t id = tracer_function(probing->tracer, function->pattern, function->name);
        if (id == NO_FUNCTION || is_tried[id])
            continue;
        is_tried[id] = true;
        find_sites(probing, function, &sites);
    }
    attach(probing, &sites);
    attach(probing, &probing->library->pair_sites);
    VEC_DEINIT(&sites);
}

// A probe stays with its file, and so is in place when that is loaded again.
static bool renew(struct tracer *tracer, const struct traced_library *library) {
    VEC_EACH (known, &tracer->libraries) {
        bool is_same = known->inode == library->inode && known->device == library->device &&
                       (known->inode || known->module.bias == library->module.bias);
        if (!is_same)
            continue;
        bool is_rewritten = known->module.stamp != library->module.stamp ||
                            file_mark_differs(&known->file, &library->file,
                                              known->module.bias == library->module.bias);
        if (!is_rewritten) {
            known->module = library->module;
            known->identity = library->identity;
            return true;
        }
        if (known->inode) { // its probes would count beside the new ones
            tracer_drop_library(tracer, known);
            return false;
        }
    }
    return false;
}

static bool is_known(const struct tracer *tracer, uint64_t identity) {
    VEC_EACH (known, &tracer->libraries)
        if (known->identity == identity)
            return true;
    return false;
}

static void take_image(struct tracer *tracer, const struct dl_phdr_info *info, struct image *image,
                       struct traced_library *library) {
    bool has_searched = !is_known(tracer, library->identity);
    if (has_searched) {
        image_hold_file(image, info);
        search(tracer, image, library);
        if (is_barren(library)) {
            idmap_put(&tracer->barren, library->identity, 1);
            return;
        }
    }
    struct mapped_file mapped;
    bool may_probe = tracer->probes.table && !is_system(image, info);
    if (may_probe && mapped_file_find(&mapped, library->module.start)) {
        library->device = mapped.device;
        library->inode = mapped.inode;
        file_mark_init(&library->file, info->dlpi_name);
    }
    if (renew(tracer, library))
        return;
    if (!has_searched) {
        image_hold_file(image, info);
        search(tracer, image, library);
    }
    if (is_barren(library) || !VEC_PUSH(&tracer->libraries, *library))
        return;
    library->functions = (found_functions){0};
    library->pair_sites = (site_list){0};
    library = &tracer->libraries.items[tracer->libraries.count - 1];
    VEC_EACH (function, &library->functions)
        tracer_note_match(tracer, function->pattern, function->name);

    CLEANUP(elf_file_close) struct elf_file file = {0};
    struct probing probing = {tracer, library, image, mapped.path,
                              (struct site_file){&file, true, NULL, info->dlpi_addr}};
    if (library->inode && mapped_file_open(&mapped, &file))
        probe_functions(&probing);
    else if (may_probe)
        note_refusal(&probing,
                     library->functions.count ? library->functions.items[0].name : "a pair",
                     "its file cannot be opened");
    else if (tracer->probes.table)
        tracer_note(tracer, LOG_INFO,
                    "the functions of %s get no uprobes, because the profiler itself calls them; "
                    "only calls through an import table are timed",
                    image->name);
}

void tracer_take_library(struct tracer *tracer, const struct dl_phdr_info *info) {
    struct traced_library library = {0};
    struct elf_build_id build_id;
    if (!image_inspect(info, &library.module, &build_id))
        return;
    library.identity = image_identity(info, &library.module, &build_id);
    if (idmap_get(&tracer->barren, library.identity))
        return;
    AUTO_FREE struct image *image = image_create(info, &library.module, &build_id);
    if (!image)
        return;
    take_image(tracer, info, image, &library);
    image_release_file(image);
    functions_deinit(&library.functions);
    VEC_DEINIT(&library.pair_sites);
}

const struct found_function *tracer_found_at(const struct tracer *tracer, const void *address) {
    struct module module;
    if (tracer->libraries.count == 0 ||
        !module_map_find(tracer->client.modules, NULL, (uintptr_t)address, &module))
        return NULL;
    // The newest first: an older one at this address has been unloaded.
    for (size_t i = tracer->libraries.count; i-- > 0;) {
        const struct traced_library *library = &tracer->libraries.items[i];
        if (library->module.bias == module.bias && library->module.stamp == module.stamp)
            return functions_at(&library->functions, (uintptr_t)address - module.bias);
    }
    return NULL;
}

void tracer_drop_library(struct tracer *tracer, struct traced_library *library) {
    probes_detach(&tracer->probes, &library->probes, &library->file);
    functions_deinit(&library->functions);
    VEC_DEINIT(&library->pair_sites);
    const struct traced_library *last = &tracer->libraries.items[--tracer->libraries.count];
    memmove(library, library + 1, (size_t)(last - library) * sizeof *library);
}

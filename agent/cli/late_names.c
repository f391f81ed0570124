#include "agent/cli/late_names.h"

#include <fts.h>
#include <string.h>

#include "agent/profile/merge.h"
#include "native/symbols/image_files.h"

struct renamer {
    struct profile *profile;
    size_t frame_count;   // before any was added
    uint32_t *chain_of;   // by frame: where its new frames start in `chains`, or 0
    VEC(uint32_t) chains; // each is a count, and then that many frames
    uint32_t module;      // the one being named
    VEC(uint32_t) frames;
    VEC(uint64_t) offsets;
};

static uint32_t module_of(const struct profile *profile, uint32_t frame) {
    return profile_function(profile, profile_frame(profile, frame)->function)->module;
}

static void take_names(void *argument, size_t index, const struct symbol_result *result) {
    struct renamer *renamer = argument;
    struct profile *profile = renamer->profile;
    uint32_t id = renamer->frames.items[index];
    struct profile_frame old = *profile_frame(profile, id);
    size_t name_size = strlen(result->image->name);
    const char *name = result->frames[0].name;
    // A frame that has its line was named from debug data already.
    if ((strncmp(name, result->image->name, name_size) == 0 && name[name_size] == '+') ||
        (old.line && !result->frames[0].line))
        return;
    if (!VEC_RESERVE(&renamer->chains, renamer->chains.count + 1 + result->count)) {
        profile->out_of_memory = true;
        return;
    }
    renamer->chains.items[renamer->chains.count++] = (uint32_t)result->count;
    renamer->chain_of[id] = (uint32_t)renamer->chains.count;
    for (size_t i = 0; i < result->count; i++) {
        const struct source_frame *source = &result->frames[i];
        struct profile_function function = {profile_add_text(profile, source->name),
                                            .module = renamer->module,
                                            .is_mangled = source->is_mangled};
        struct profile_frame frame = {profile_add_function(profile, function),
                                      i ? FRAME_NATIVE_INLINED : old.kind, source->line,
                                      old.offset};
        frame.file = profile_add_text(profile, source->file);
        renamer->chains.items[renamer->chains.count++] = profile_add_frame(profile, frame);
    }
}

static void take_note(void *profile, const char *text) {
    profile_add_note(profile, text);
}

static void name_module(struct renamer *renamer, uint32_t module, const char *path,
                        const struct naming_options *options) {
    struct profile *profile = renamer->profile;
    renamer->module = module;
    renamer->frames.count = renamer->offsets.count = 0;
    for (uint32_t id = 1; id <= renamer->frame_count; id++) {
        const struct profile_frame *frame = profile_frame(profile, id);
        if (module_of(profile, id) == module && frame->offset >= 0 &&
            frame->kind != FRAME_NATIVE_INLINED)
            profile->out_of_memory |= !VEC_PUSH(&renamer->frames, id) ||
                                      !VEC_PUSH(&renamer->offsets, (uint64_t)frame->offset);
    }
    CLEANUP(image_files_deinit) struct image_files files = {0};
    struct error error;
    uint32_t image = image_files_add(
        &files, path, profile_text(profile, profile_module(profile, module)->build_id), &error);
    if (!image) {
        profile_add_note(profile, error.message);
        return;
    }
    struct symbolizer_options chosen = naming_options_for_symbolizer(options);
    struct symbolizer *symbolizer = symbolizer_create(
        image_files_source(&files), &chosen, &(struct symbolizer_listener){profile, take_note});
    profile->out_of_memory |=
        !symbolizer || !symbolizer_name_all(symbolizer, image, renamer->offsets.items,
                                            renamer->offsets.count, take_names, renamer);
    if (symbolizer)
        symbolizer_destroy(symbolizer);
}

struct candidate {
    char *path;
    int worth;
};

// Keeps the file for each module with its build-id, unless one with more to tell is known.
static void consider(const struct profile *profile, const char *path,
                     struct candidate *candidates) {
    CLEANUP(elf_file_close) struct elf_file file = {0};
    if (!elf_file_open(&file, path))
        return;
    struct elf_build_id id = elf_file_build_id(&file);
    int worth = 2 * debug_file_has_dwarf(&file) + debug_file_has_section(&file, ".symtab");
    for (uint32_t module = 1; id.size > 0 && module <= profile->modules.list.count; module++) {
        if (worth > candidates[module].worth &&
            strcmp(profile_text(profile, profile_module(profile, module)->build_id),
                   elf_build_id_text(&id).text) == 0) {
            free(candidates[module].path);
            candidates[module] = (struct candidate){strdup(path), worth};
        }
    }
}

// A file may have any name, anywhere below the folder.
static void search(const struct profile *profile, const char *folder,
                   struct candidate *candidates) {
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F)
            consider(profile, entry->fts_path, candidates);
    if (tree)
        fts_close(tree);
}

// A stack comes after its parent, so one pass gives each its new frames.
static void restack(struct renamer *renamer) {
    struct profile *profile = renamer->profile;
    size_t count = profile->stacks.list.count;
    AUTO_FREE uint32_t *stacks = calloc(count + 1, sizeof *stacks);
    AUTO_FREE bool *is_renamed = calloc(count + 1, sizeof *is_renamed);
    profile->out_of_memory |= !stacks || !is_renamed;
    for (uint32_t id = 1; stacks && is_renamed && id <= count; id++) {
        struct profile_stack old = *profile_stack(profile, id);
        uint32_t chain = renamer->chain_of[old.frame];
        // The inlined frames that it had give way to the new ones.
        bool is_dropped = is_renamed[old.parent] &&
                          profile_frame(profile, old.frame)->kind == FRAME_NATIVE_INLINED;
        is_renamed[id] = chain || is_dropped;
        stacks[id] = is_renamed[id] ? stacks[old.parent]
                                    : profile_add_stack(profile, stacks[old.parent], old.frame);
        for (size_t i = 0; chain && i < renamer->chains.items[chain - 1]; i++)
            stacks[id] = profile_add_stack(profile, stacks[id], renamer->chains.items[chain + i]);
    }
    if (!profile_is_damaged(profile))
        merge_rewrite(profile, &(struct merge_options){.stacks = stacks});
}

void late_names_apply(struct profile *profile, const struct naming_options *options) {
    AUTO_FREE struct candidate *candidates =
        calloc(profile->modules.list.count + 1, sizeof *candidates);
    AUTO_FREE uint32_t *chain_of = calloc(profile->frames.list.count + 1, sizeof *chain_of);
    struct renamer renamer = {profile, profile->frames.list.count, chain_of};
    profile->out_of_memory |= !candidates || !chain_of;
    if (!candidates || !chain_of)
        return;
    guard_set_policy(GUARD_ALWAYS); // a file may shrink while it is mapped
    bool outer = guard_begin(NULL);
    for (size_t i = 0; i < options->debug_folders.count; i++)
        search(profile, options->debug_folders.items[i], candidates);
    bool is_found = false;
    for (uint32_t module = 1; module <= profile->modules.list.count; module++) {
        if (candidates[module].path)
            name_module(&renamer, module, candidates[module].path, options);
        is_found |= candidates[module].path != NULL;
        free(candidates[module].path);
    }
    guard_end(outer);
    if (renamer.chains.count > 0)
        restack(&renamer);
    else
        profile_add_note(
            profile,
            is_found
                ? "--debug-dir named no frame: JFR and pprof keep the offsets that it needs"
                : "--debug-dir holds no debug file with the build-id of a library of this profile");
    VEC_DEINIT(&renamer.chains);
    VEC_DEINIT(&renamer.frames);
    VEC_DEINIT(&renamer.offsets);
}

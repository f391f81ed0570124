#include "native/dwarf/unit_index.h"

#include <dwarf.h>

// An entry whose children are being visited, with what they inherit.
struct level {
    uint32_t scope;
    uint32_t container;
    bool opens_function;
    bool opens_container;
};

struct pass {
    struct unit_index *index;
    const struct range_table *code;
    VEC(struct level) levels;
    bool is_out_of_memory;
};

// Returns whether the entry has code.
static bool add_scope(struct pass *pass, Dwarf_Die *die, uint32_t caller) {
    struct unit_index *index = pass->index;
    bool is_function = caller == UNIT_INDEX_NONE;
    struct range range = {.value = (uint32_t)index->scopes.count};
    struct unit_scope scope = {.entry = die->addr,
                               .caller = caller,
                               .function =
                                   is_function ? range.value : index->scopes.items[caller].function,
                               .first_range = (uint32_t)index->inlined.count,
                               .end_range = (uint32_t)index->inlined.count};
    bool has_code = false;
    Dwarf_Addr base;
    ptrdiff_t at = 0;
    while ((at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0) {
        if (range.start >= range.end)
            continue;
        if (!range_table_find(pass->code, range.start)) {
            if (is_function && range.start <= 1)
                index->discarded_end = MAX(index->discarded_end, range.end);
            continue;
        }
        has_code = true;
        if (!(is_function ? VEC_PUSH(&index->functions.ranges, range)
                          : VEC_PUSH(&index->inlined, range)))
            pass->is_out_of_memory = true;
    }
    index->is_damaged |= at < 0;
    // GCC leaves some inlined calls without code, though the calls within them have some.
    if (is_function && !has_code)
        return false;
    pass->is_out_of_memory |= !VEC_PUSH(&index->scopes, scope);
    return !pass->is_out_of_memory;
}

// Notes the entry, and returns whether its children may matter.
static bool visit(struct pass *pass, Dwarf_Die *die, struct level *level) {
    uint32_t next_scope = (uint32_t)pass->index->scopes.count;
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        if (dwarf_hasattr(die, DW_AT_declaration) && dwarf_hasattr(die, DW_AT_linkage_name))
            return false;
        level->opens_function =
            (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)) &&
            add_scope(pass, die, UNIT_INDEX_NONE);
        level->scope = level->opens_function ? next_scope : UNIT_INDEX_NONE;
        return level->opens_container = true;
    case DW_TAG_inlined_subroutine:
        if (level->scope != UNIT_INDEX_NONE && add_scope(pass, die, level->scope))
            level->scope = next_scope;
        return true;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_interface_type:
        return level->opens_container = true;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return true;
    default:
        return false;
    }
}

static void enter(struct pass *pass, const Dwarf_Die *die, struct level level) {
    struct unit_index *index = pass->index;
    if (level.opens_container) {
        struct unit_container container = {.entry = die->addr, .parent = level.container};
        level.container = (uint32_t)index->containers.count;
        pass->is_out_of_memory |= !VEC_PUSH(&index->containers, container);
    }
    pass->is_out_of_memory |= !VEC_PUSH(&pass->levels, level);
}

static void leave(struct pass *pass, void *end) {
    struct unit_index *index = pass->index;
    const struct level *level = &pass->levels.items[--pass->levels.count];
    if (level->opens_container)
        index->containers.items[level->container].end = end;
    if (level->opens_function)
        index->scopes.items[level->scope].end_range = (uint32_t)index->inlined.count;
}

static uint8_t *end_of_unit(Dwarf_Die *unit) {
    Dwarf_Off offset = dwarf_dieoffset(unit);
    Dwarf_Off next;
    if (dwarf_next_unit(dwarf_cu_getdwarf(unit->cu), offset - dwarf_cuoffset(unit), &next, NULL,
                        NULL, NULL, NULL, NULL, NULL, NULL) != 0)
        return unit->addr;
    return (uint8_t *)unit->addr + (next - offset);
}

// dwarf_siblingof would read the children again, unless the entry has DW_AT_sibling. So we go on
// from the zero byte that ends them, whose address it leaves when it finds no more.
static void walk(struct pass *pass, Dwarf_Die *unit) {
    struct unit_index *index = pass->index;
    uint8_t *end = end_of_unit(unit);
    Dwarf_Die die;
    int status = dwarf_child(unit, &die);
    index->is_damaged = status < 0;
    if (status == 0)
        enter(pass, unit, (struct level){UNIT_INDEX_NONE, UNIT_INDEX_NONE});
    while (pass->levels.count > 0 && !pass->is_out_of_memory && !index->is_damaged) {
        uint8_t *at = die.addr;
        if (!at || at >= end || *at == 0) {
            leave(pass, at ? at : end);
            die = unit_index_die(index, at && at < end ? at + 1 : end);
            continue;
        }
        const struct level *outer = &pass->levels.items[pass->levels.count - 1];
        struct level level = {outer->scope, outer->container};
        Dwarf_Die next = {0};
        if (visit(pass, &die, &level) && dwarf_child(&die, &next) == 0)
            enter(pass, &die, level);
        else if (dwarf_siblingof(&die, &next) < 0 || (next.addr && (uint8_t *)next.addr <= at))
            index->is_damaged = true;
        die = unit_index_die(index, next.addr);
    }
}

static void clear(struct unit_index *index) {
    VEC_DEINIT(&index->scopes);
    range_table_deinit(&index->functions);
    VEC_DEINIT(&index->inlined);
    VEC_DEINIT(&index->containers);
}

struct unit_index *unit_index_create(Dwarf_Die *unit, const struct range_table *code) {
    struct unit_index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    index->unit = unit->cu;
    struct pass pass = {.index = index, .code = code};
    walk(&pass, unit);
    VEC_DEINIT(&pass.levels);
    if (index->is_damaged)
        clear(index);
    if (!pass.is_out_of_memory && range_table_sort(&index->functions))
        return index;
    unit_index_destroy(index);
    return NULL;
}

void unit_index_destroy(struct unit_index *index) {
    if (index)
        clear(index);
    free(index);
}

uint32_t unit_index_scope_at(const struct unit_index *index, uint64_t address) {
    const struct range *found = range_table_find(&index->functions, address);
    if (!found)
        return UNIT_INDEX_NONE;
    const struct unit_scope *function = &index->scopes.items[found->value];
    for (uint32_t i = function->end_range; i > function->first_range; i--) {
        const struct range *range = &index->inlined.items[i - 1];
        if (range->start <= address && address < range->end &&
            index->scopes.items[range->value].function == found->value)
            return range->value;
    }
    return found->value;
}

uint32_t unit_index_container_of(const struct unit_index *index, const Dwarf_Die *die) {
    size_t low = 0;
    for (size_t high = index->containers.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (index->containers.items[middle].entry < die->addr)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t found = low > 0 ? (uint32_t)low - 1 : UNIT_INDEX_NONE;
    while (found != UNIT_INDEX_NONE && index->containers.items[found].end <= die->addr)
        found = index->containers.items[found].parent;
    return found;
}

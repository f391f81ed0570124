#include "native/dwarf/function_name.h"

#include <dwarf.h>
#include <string.h>

#include "native/symbols/demangle.h"

enum {
    LONGEST_CHAIN = 32 // of references or containers, which in a damaged file may be a loop
};

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name(Dwarf_Die *die) {
    const char *name = text_of(die, DW_AT_linkage_name);
    return name ? name : text_of(die, DW_AT_MIPS_linkage_name);
}

const char *function_name_raw(Dwarf_Die *die) {
    const char *name = linkage_name(die);
    return name ? name : text_of(die, DW_AT_name);
}

// The entry that stands where the source declares it, which may be in another unit or file.
static Dwarf_Die declaration_of(Dwarf_Die die) {
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        Dwarf_Attribute reference;
        Dwarf_Die next;
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &reference) ||
              dwarf_attr(&die, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &next))
            break;
        die = next;
    }
    return die;
}

static bool is_c(Dwarf_Die *die) {
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

// Replaces `die` by the entry around its declaration, if there is one.
static bool step_out(Dwarf_Die *die, struct unit_cache *units) {
    Dwarf_Die declaration = declaration_of(*die);
    const struct unit_index *index =
        is_c(&declaration) ? NULL : unit_cache_get(units, &declaration);
    uint32_t container = index ? unit_index_container_of(index, &declaration) : UNIT_INDEX_NONE;
    if (container != UNIT_INDEX_NONE)
        *die = unit_index_die(index, index->containers.items[container].entry);
    return container != UNIT_INDEX_NONE;
}

static const char *linkage_name_of_function(Dwarf_Die *die) {
    int tag = dwarf_tag(die);
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ? linkage_name(die) : NULL;
}

// As the demangler would write it.
static const char *name_of_unnamed(Dwarf_Die *die, Dwarf_Die *member) {
    if (dwarf_tag(die) == DW_TAG_namespace)
        return "(anonymous namespace)";
    const char *name = text_of(member, DW_AT_name);
    return name && strncmp(name, "operator()", 10) == 0 ? "{lambda}" : "{unnamed type}";
}

bool function_name_add(struct buffer *out, Dwarf_Die *die, struct unit_cache *units) {
    // Outwards, until a linkage name tells the rest.
    Dwarf_Die path[LONGEST_CHAIN] = {*die};
    size_t count = 1;
    const char *linkage;
    for (Dwarf_Die outer = *die; !(linkage = linkage_name_of_function(&outer)) &&
                                 count < LONGEST_CHAIN && step_out(&outer, units);)
        path[count++] = outer;
    if (count == 1 && linkage)
        return demangle_add(out, linkage);
    if (!linkage_name(die) && !text_of(die, DW_AT_name))
        return false;

    for (size_t i = count; i-- > 0;) {
        const char *name = text_of(&path[i], DW_AT_name);
        if (i == count - 1 && linkage)
            demangle_add(out, linkage);
        else
            buffer_add_text(out, name ? name : name_of_unnamed(&path[i], &path[i - (i > 0)]));
        buffer_add_text(out, i > 0 ? "::" : "");
    }
    return count > 1;
}

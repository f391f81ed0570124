#include "agent/hotspot/vm_structs.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define AT(type, entry, offset) (*(type const *)((entry) + (offset)))

static uint64_t exported(void *library, const char *suffix, bool *complete) {
    char name[80];
    snprintf(name, sizeof name, "gHotSpotVM%s", suffix);
    const uint64_t *value = dlsym(library, name);
    *complete &= value != NULL;
    return value ? *value : 0;
}

bool vm_structs_init(struct vm_structs *structs, void *library) {
    bool complete = true;
#define GET(suffix) exported(library, suffix, &complete)
    structs->fields.entries = (const char *)GET("Structs");
    structs->fields.stride = GET("StructEntryArrayStride");
    structs->fields.name_offset = GET("StructEntryTypeNameOffset");
    structs->field_name_offset = GET("StructEntryFieldNameOffset");
    structs->field_is_static_offset = GET("StructEntryIsStaticOffset");
    structs->field_offset_offset = GET("StructEntryOffsetOffset");
    structs->field_address_offset = GET("StructEntryAddressOffset");
    structs->types.entries = (const char *)GET("Types");
    structs->types.stride = GET("TypeEntryArrayStride");
    structs->types.name_offset = GET("TypeEntryTypeNameOffset");
    structs->type_size_offset = GET("TypeEntrySizeOffset");
    structs->constants.entries = (const char *)GET("IntConstants");
    structs->constants.stride = GET("IntConstantEntryArrayStride");
    structs->constants.name_offset = GET("IntConstantEntryNameOffset");
    structs->constant_value_offset = GET("IntConstantEntryValueOffset");
#undef GET
    return complete && structs->fields.entries && structs->types.entries &&
           structs->constants.entries;
}

// The first entry at or after `entry` whose name is the `length` bytes of `name`, or NULL.
static const char *next_named(const struct vm_table *table, const char *entry, const char *name,
                              size_t length) {
    for (const char *found; (found = AT(char *, entry, table->name_offset)); entry += table->stride)
        if (found[0] == name[0] && strncmp(found, name, length) == 0 && !found[length])
            return entry;
    return NULL;
}

static bool find_field(const struct vm_structs *structs, const char *name, intptr_t *value) {
    const char *field = strrchr(name, ':') + 1;
    const struct vm_table *table = &structs->fields;
    for (const char *entry = table->entries;
         (entry = next_named(table, entry, name, (size_t)(field - 2 - name)));
         entry += table->stride) {
        if (strcmp(AT(char *, entry, structs->field_name_offset), field) != 0)
            continue;
        bool is_static = AT(int32_t, entry, structs->field_is_static_offset);
        *value = AT(intptr_t, entry,
                    is_static ? structs->field_address_offset : structs->field_offset_offset);
        return true;
    }
    return false;
}

bool vm_structs_find(const struct vm_structs *structs, const char *name, intptr_t *value) {
    const char *space = strchr(name, ' ');
    if (!space)
        return find_field(structs, name, value);
    bool is_size = name[0] == 's';
    const struct vm_table *table = is_size ? &structs->types : &structs->constants;
    const char *entry = next_named(table, table->entries, space + 1, strlen(space + 1));
    if (entry)
        *value = is_size ? AT(intptr_t, entry, structs->type_size_offset)
                         : AT(int32_t, entry, structs->constant_value_offset);
    return entry;
}

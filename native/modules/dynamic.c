#include "native/modules/dynamic.h"

const Elf64_Phdr *dynamic_find_segment(const struct dl_phdr_info *info, uint32_t type) {
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == type)
            return &info->dlpi_phdr[i];
    return NULL;
}

const Elf64_Phdr *dynamic_segment_at(const struct dl_phdr_info *info, uintptr_t address) {
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD &&
            address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

uintptr_t dynamic_value(const struct dl_phdr_info *info, int64_t tag) {
    const Elf64_Phdr *segment = dynamic_find_segment(info, PT_DYNAMIC);
    const Elf64_Dyn *entry =
        segment ? (const Elf64_Dyn *)(info->dlpi_addr + segment->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// glibc relocates these entries in place, unless the dynamic section is read-only.
const void *dynamic_pointer(const struct dl_phdr_info *info, int64_t tag) {
    uintptr_t value = dynamic_value(info, tag);
    return (const void *)(!value || dynamic_segment_at(info, value) ? value
                                                                    : info->dlpi_addr + value);
}

size_t dynamic_symbol_count(const struct dl_phdr_info *info) {
    const uint32_t *classic = dynamic_pointer(info, DT_HASH);
    const uint32_t *gnu = dynamic_pointer(info, DT_GNU_HASH);
    if (classic || !gnu)
        return classic ? classic[1] : 0;
    // Four words of header, a filter of 64-bit words, the buckets, and then a word for each hashed
    // symbol, whose low bit ends a chain. The table ends with the last bucket's chain.
    uint32_t first_hashed = gnu[1];
    const uint32_t *buckets = gnu + 4 + 2 * (size_t)gnu[2];
    const uint32_t *chains = buckets + gnu[0];
    uint32_t last = 0;
    for (uint32_t i = 0; i < gnu[0]; i++)
        last = MAX(last, buckets[i]);
    if (last < first_hashed)
        return first_hashed;
    while (dynamic_segment_at(info, (uintptr_t)&chains[last - first_hashed]) &&
           !(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

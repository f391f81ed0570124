// Signal context.
#include "native/base/address_set.h"

// Returns -1 if it is in none.
static int plane_of(const struct address_set *set, uint64_t address) {
    size_t bucket = address_set_bucket(address);
    for (unsigned used = address ? set->used[bucket] : 0; used; used &= used - 1)
        if (set->planes[__builtin_ctz(used)][bucket] == address)
            return __builtin_ctz(used);
    return -1;
}

bool address_set_has(const struct address_set *set, uint64_t address) {
    return plane_of(set, address) >= 0;
}

bool address_set_add(struct address_set *set, uint64_t address) {
    size_t bucket = address_set_bucket(address);
    if (address_set_has(set, address))
        return true;
    for (int plane = 0; plane < ADDRESS_SET_DEPTH; plane++)
        if (!(atomic_fetch_or(&set->used[bucket], 1U << plane) & 1U << plane)) {
            set->planes[plane][bucket] = address;
            return true;
        }
    return false;
}

bool address_set_remove(struct address_set *set, uint64_t address) {
    size_t bucket = address_set_bucket(address);
    int plane = plane_of(set, address);
    if (plane < 0 || !atomic_compare_exchange_strong(&set->planes[plane][bucket], &address, 0))
        return false;
    atomic_fetch_and(&set->used[bucket], ~(1U << plane));
    return true;
}

// The libraries of hazards.c.
#include <stdlib.h>

#if defined(PART_importer)
long hazard_provided(long value);

long hazard_import(long value) {
    return hazard_provided(value) + 1;
}
#elif defined(PART_provider)
long hazard_provided(long value) {
    return 2 * value;
}
#elif defined(PART_taker)
void hazard_give_back(void *block);

static void *volatile block;

__attribute__((constructor)) static void take(void) {
    block = malloc(100);
}

// Whether the block went back to the allocator that it came from, which then hands it out again.
long hazard_recycle(long unused) {
    hazard_give_back(block);
    void *volatile again = malloc(100);
    return again == block;
}
#elif defined(PART_giver)
void hazard_give_back(void *block) {
    free(block);
}
#else
// Two builds of one size, with different instructions in one place.
__asm__(".text\n.globl hazard_version\n.type hazard_version, @function\n"
        "hazard_version:\n.cfi_startproc\n"
#if defined(PART_first)
        "mov $1, %eax\n"
#else
        "mov $2, %eax\n"
#endif
        "ret\n.cfi_endproc\n.size hazard_version, . - hazard_version\n");
#endif

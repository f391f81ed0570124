#include "agent/hotspot/heap_sampler.h"

#include <math.h>

#include "agent/hotspot/java_calls.h"

// Past this many intervals, what an object leaves behind is too small to matter.
#define LARGEST_CORRECTED 20

// The calling thread's last sample.
static SIGNAL_SAFE_TLS int64_t last_size;
static SIGNAL_SAFE_TLS int64_t last_end;     // in the bytes that the thread has allocated
static SIGNAL_SAFE_TLS bool last_was_inside; // the thread's buffer, and not its first object

void heap_sampler_init(struct heap_sampler *sampler, struct hotspot *vm, int java_version,
                       int64_t interval) {
    *sampler = (struct heap_sampler){interval};
    intptr_t buffer;
    if (java_version < 13 && vm->is_recognised && java_vm_struct("Thread::_tlab", &buffer) &&
        java_vm_struct("Thread::_allocated_bytes", &sampler->allocated_offset) &&
        java_vm_struct("ThreadLocalAllocBuffer::_start", &sampler->buffer_start_offset) &&
        java_vm_struct("ThreadLocalAllocBuffer::_top", &sampler->buffer_top_offset)) {
        sampler->buffer_start_offset += buffer;
        sampler->buffer_top_offset += buffer;
        sampler->vm = vm;
    }
}

// JDK 11 takes the rest of a sampled object off the next gap, but only where the gap is longer than
// that rest. So it samples too much just after an object of about the interval's size. This is the
// chance, up to a constant factor, that the gap after an object of size `last` is longer than
// `gap`. Both are in intervals.
static double outlasts(double gap, double last) {
    if (last_was_inside) // the JVM then takes the whole object for the rest
        return exp(-last - gap) + (gap < last ? exp(-gap) - exp(-last) : 0);
    // Averaged over where the object was hit.
    return last * exp(-last - gap) + (gap < last ? exp(-gap) - exp(-last) * (1 + last - gap) : 0);
}

static double correct(const struct heap_sampler *sampler, uintptr_t thread, jobject object,
                      int64_t size, double chance) {
    int64_t start = *(int64_t *)(thread + sampler->buffer_start_offset);
    int64_t top = *(int64_t *)(thread + sampler->buffer_top_offset);
    int64_t end = *(int64_t *)(thread + sampler->allocated_offset) + (top - start);
    double interval = (double)sampler->interval;
    double last = (double)last_size / interval;
    double gap = (double)MAX(end - size - last_end, 0) / interval;
    if (gap < last && last < LARGEST_CORRECTED) {
        double missed = outlasts(gap + (double)size / interval, last) / outlasts(gap, last);
        chance = MAX(chance, 1 - missed);
    }
    int64_t address = *(volatile int64_t *)object; // a local reference points to it
    last_was_inside = address > start && address < top;
    last_size = size;
    last_end = end;
    return chance;
}

int64_t heap_sampler_weigh(const struct heap_sampler *sampler, jobject object, int64_t size) {
    if (sampler->interval <= 1 || size <= 0)
        return size;
    double chance = -expm1(-(double)size / (double)sampler->interval); // the gaps are exponential
    uintptr_t thread = sampler->vm ? hotspot_current_java_thread(sampler->vm) : 0;
    return llround((double)size /
                   (thread ? correct(sampler, thread, object, size, chance) : chance));
}

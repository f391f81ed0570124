#include "agent/recorder/take.h"

#include <inttypes.h>
#include <string.h>

#include "agent/recorder/notes.h"

// A sample waits for better names, then for a round, then for a flush: under 2 s in all.
#define FLUSH_NS (700 * NS_PER_MS)
#define STREAMED_PATIENCE_NS NS_PER_S
// The same, under 10 s.
#define CHECKPOINT_NS (4 * NS_PER_S)
#define PATIENCE_NS (5 * NS_PER_S)
#define LAST_PATIENCE_NS (15 * NS_PER_S)
#define ROUND_WAIT_NS (30 * NS_PER_MS)
// A short recording is named after its end, so that it does not show that work. One that starts
// with the JVM lasts until the exit, which that work would hold up.
#define FIRST_NAMING_NS (300 * NS_PER_MS)
// Checkpoints take at most one part in this many of a core.
#define CHECKPOINT_THRIFT 500

static int64_t cpu_used_ns(const struct take *take) {
    return take->cpu_ns +
           (take->pipeline ? clock_ns(CLOCK_PROCESS_CPUTIME_ID) - take->pipeline->start_cpu_ns : 0);
}

static void write_outputs(struct take *take, bool streamed, bool last) {
    for (size_t i = 0; i < take->outputs.count; i++)
        if (output_is_streamed(&take->outputs.items[i]) == streamed)
            output_write(&take->outputs.items[i], &take->profile, take->options, last);
}

static void flush(struct take *take, bool last) {
    struct profile *profile = &take->profile;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    // A thread is often named just after its first samples.
    intake_refresh_names(&take->pipeline->intake, last ? 0 : take->threads_named + 1);
    take->threads_named = (uint32_t)profile->threads.count;
    write_outputs(take, true, last);
    profile->timeline.count = 0;
    take->flush_ns = now_ns + FLUSH_NS;
}

static void write_checkpoint(struct take *take) {
    struct profile *profile = &take->profile;
    int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    size_t lasting = profile->notes.count;
    profile_add_note(profile,
                     "this is a checkpoint: the recording still ran, or its process was killed");
    write_outputs(take, false, false);
    // What was noted during the write stays.
    if (profile->notes.count > lasting)
        memmove(profile->notes.items + lasting, profile->notes.items + lasting + 1,
                (--profile->notes.count - lasting) * sizeof *profile->notes.items);
    int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    take->checkpoint_ns =
        clock_ns(CLOCK_MONOTONIC) + MAX(CHECKPOINT_NS, cost_ns * CHECKPOINT_THRIFT);
}

// A JFR file that is given again goes on where it stopped.
static void adopt_outputs(struct take *take, struct outputs *outputs) {
    take->profile.keeps_timeline = false;
    for (struct output *output = outputs->items; output < outputs->items + outputs->count;
         output++) {
        take->profile.keeps_timeline |= output_is_streamed(output);
        struct output *old = outputs_find(&take->outputs, &output->path);
        if (old && old->format == output->format && !old->has_failed) {
            struct output fresh = *output;
            *output = *old;
            *old = fresh;
        }
    }
    outputs_deinit(&take->outputs);
    take->outputs = *outputs;
    outputs->count = 0;
}

static void forget_passing_notes(struct take *take) {
    take->profile.notes.count = MIN(take->profile.notes.count, take->lasting_notes);
    take->lasting_notes = SIZE_MAX;
    for (size_t i = 0; i < take->outputs.count; i++) {
        size_t *written = &take->outputs.items[i].jfr.notes_written;
        *written = MIN(*written, take->profile.notes.count);
    }
}

static void add_passing_notes(struct take *take, enum log_level level) {
    take->lasting_notes = take->profile.notes.count;
    notes_on_shortage(&take->profile, level, cpu_used_ns(take));
}

static void update_duration(struct take *take) {
    take->profile.duration_ns = clock_ns(CLOCK_MONOTONIC) - take->start_ns;
}

bool take_start(struct take *take, const struct options *options, struct outputs *outputs,
                struct pipeline_host host, struct wakeup *wakeup, struct error *error) {
    struct profile *profile = &take->profile;
    bool is_first = !take->start_ns;
    forget_passing_notes(take);
    profile->timeline_is_cut = true;
    profile->moment_limit = MAX(MIN(options_profile_memory(options), (size_t)1 << 30) / 8 /
                                    sizeof(struct profile_moment),
                                1024U);
    notes_at_start(profile, options, host.jvm);
    if (!(take->pipeline = pipeline_start(options, host, profile, take->start_ns, wakeup, error)))
        return false;
    if (is_first) {
        take->pipeline->intake.start_ns = take->start_ns = take->pipeline->live_ns;
        profile->start_epoch_ns =
            clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - take->start_ns);
    }
    take->options = options;
    adopt_outputs(take, outputs);
    intake_declare_events(&take->pipeline->intake);
    take->naming_ns = clock_ns(CLOCK_MONOTONIC) + (jvm_is_starting() ? 0 : FIRST_NAMING_NS);
    update_duration(take);
    flush(take, false);
    write_checkpoint(take);
    return true;
}

void take_tend(struct take *take) {
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    bool is_flush = now_ns >= take->flush_ns;
    forget_passing_notes(take);
    pipeline_tend(take->pipeline, is_flush);
    const struct sample_ring *ring = &take->pipeline->intake.store->ring;
    if (now_ns < take->naming_ns && ring->pushed - ring->popped <= SAMPLE_RING_CAPACITY / 8)
        return;
    pipeline_drain(take->pipeline, ROUND_WAIT_NS,
                   take->profile.keeps_timeline ? STREAMED_PATIENCE_NS : PATIENCE_NS);
    update_duration(take);
    if (is_flush)
        flush(take, false);
    if (now_ns >= take->checkpoint_ns)
        write_checkpoint(take);
}

void take_catch_up(struct take *take) {
    if (!take->pipeline)
        return;
    forget_passing_notes(take);
    pipeline_tend(take->pipeline, true);
    sources_catch_up(&take->pipeline->sources);
    pipeline_drain(take->pipeline, PATIENCE_NS, 0);
    update_duration(take);
    flush(take, true);
    add_passing_notes(take, LOG_DEBUG);
}

int64_t take_sample_count(struct take *take) {
    int64_t count = 0;
    if (take->pipeline) {
        const struct sample_ring *ring = &take->pipeline->intake.store->ring;
        count = (int64_t)(ring->pushed - ring->popped);
        VEC_EACH (sample, &take->pipeline->intake.waiting)
            count += sample->raw.count;
    }
    VEC_EACH (total, &take->profile.totals.list)
        count += total->count;
    return count;
}

static void note_limits(struct take *take) {
    const struct intake *intake = &take->pipeline->intake;
    const struct record_table *stacks = store_stacks(intake->store);
    if (intake->is_full || stacks->used > stacks->size)
        notes_add(&take->profile, LOG_WARN,
                  "the memory limit of %" PRId64
                  " kB was reached, so later stacks are counted under "
                  "[lost: ...]; raise memlimit=, or start new files with loop=",
                  take->options->memory_limit >> 10);
    if (intake->impatient_count > 0)
        notes_add(
            &take->profile, LOG_INFO,
            "%" PRIu64
            " samples may lack inlined native frames, because debug info was still being read",
            intake->impatient_count);
}

void take_finish(struct take *take) {
    struct pipeline *pipeline = take->pipeline;
    forget_passing_notes(take);
    update_duration(take);
    take->cpu_ns = cpu_used_ns(take);
    pipeline_drain(pipeline, LAST_PATIENCE_NS, 0);
    note_limits(take);
    pipeline->start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    add_passing_notes(take, LOG_WARN);
    flush(take, true);
    write_outputs(take, false, true);
    for (struct output *output = take->outputs.items;
         output < take->outputs.items + take->outputs.count; output++) {
        if (output_is_streamed(output) && pipeline->foreign_jfr.size > 0)
            output_append_jfr(output, &take->profile, buffer_text(&pipeline->foreign_jfr));
        if (!output->has_failed)
            notes_log_result(&take->profile, buffer_text(&output->path));
    }
    pipeline_destroy(pipeline);
    take->pipeline = NULL;
}

void take_destroy(struct take *take) {
    if (!take)
        return;
    outputs_deinit(&take->outputs);
    profile_deinit(&take->profile);
    free(take);
}

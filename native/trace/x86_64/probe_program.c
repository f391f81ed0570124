// The instruction set is in the kernel's Documentation/bpf/standardization/instruction-set.rst.
#include "native/trace/x86_64/probe_program.h"

#include <sys/user.h>

#include "native/trace/call_copy.h"
#include "native/trace/probe_table.h"

// R0 to R5 do not survive a call.
enum {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
    CONTEXT = 6,
    COOKIE,
    DURATION = COOKIE, // once the cookie has done its work
    TABLE,
    RECORD = TABLE, // likewise
    TALLY,
    FRAME
};

// Below FRAME.
enum {
    KEY = -(int)sizeof(struct open_call_key),
    CALL = KEY - (int)sizeof(struct open_call),
    END_NS = CALL - (int)sizeof(uint64_t)
};

enum label {
    NO_PAIR,
    NOT_JUMPED,
    BEGIN,
    DEPART,
    FINISH,
    CLAIMED,
    NUMBERED,
    COPIED,
    OUT,
    LABEL_COUNT
};

// Older headers lack these.
enum {
    HELPER_SEND_SIGNAL_THREAD = 117,
    HELPER_GET_NS_PID_TGID = 120,
    HELPER_RING_RESERVE = 131,
    HELPER_RING_SUBMIT = 132,
    HELPER_COPY_FROM_USER = 148,
    RING_NO_WAKEUP = 1,
    HELPER_GET_ATTACH_COOKIE = 174,
    ATOMIC_COMPARE_EXCHANGE = 0xf1,
};

#define SAVED(name) ((int)offsetof(struct user_regs_struct, name))
#define AT(type, member) ((int)offsetof(struct type, member))

struct writer {
    struct probe_program *program;
    const struct probe_program_setup *setup;
    size_t labels[LABEL_COUNT];
};

static void emit(struct writer *w, int code, int to, int from, int offset, int32_t value) {
    if (w->program->count < ARRAY_LEN(w->program->code))
        w->program->code[w->program->count++] =
            (struct bpf_insn){(uint8_t)code, to & 15, from & 15, (int16_t)offset, value};
}

static void with_value(struct writer *w, int operation, int to, int32_t value) {
    emit(w, BPF_ALU64 | operation, to, 0, 0, value);
}

static void with_register(struct writer *w, int operation, int to, int from) {
    emit(w, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

static void load_wide(struct writer *w, int to, int kind, uint64_t value) {
    emit(w, BPF_DW, to, kind, 0, (int32_t)value);
    emit(w, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void load(struct writer *w, int to, int base, int offset) {
    emit(w, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

static void store(struct writer *w, int base, int offset, int from) {
    emit(w, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

static void store_value(struct writer *w, int base, int offset, int32_t value) {
    emit(w, BPF_ST | BPF_MEM | BPF_DW, base, 0, offset, value);
}

static void copy(struct writer *w, int to, int to_offset, int from, int from_offset) {
    load(w, R1, from, from_offset);
    store(w, to, to_offset, R1);
}

static void add_atomically(struct writer *w, int base, int offset, int from) {
    emit(w, BPF_STX | BPF_XADD | BPF_DW, base, from, offset, BPF_ADD);
}

static void count(struct writer *w, int base, int offset) {
    with_value(w, BPF_MOV, R1, 1);
    add_atomically(w, base, offset, R1);
}

static void point(struct writer *w, int to, int base, int32_t offset) {
    with_register(w, BPF_MOV, to, base);
    with_value(w, BPF_ADD, to, offset);
}

static void call(struct writer *w, int helper) {
    emit(w, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

static void call_on_key(struct writer *w, int helper) {
    load_wide(w, R1, BPF_PSEUDO_MAP_FD, (uint32_t)w->setup->open_calls_fd);
    point(w, R2, FRAME, KEY);
    call(w, helper);
}

static void place(struct writer *w, enum label label) {
    w->labels[label] = w->program->count;
}

static int distance_to(const struct writer *w, enum label label) {
    return (int)w->labels[label] - (int)w->program->count - 1;
}

static void jump_if(struct writer *w, int left, int test, int32_t value, enum label label) {
    emit(w, BPF_JMP | test, left, 0, distance_to(w, label), value);
}

static void jump_if_below(struct writer *w, int left, int right, enum label label) {
    emit(w, BPF_JMP | BPF_JLT | BPF_X, left, right, distance_to(w, label), 0);
}

static void jump(struct writer *w, enum label label) {
    jump_if(w, 0, BPF_JA, 0, label);
}

static void jump_unless_role(struct writer *w, int roles, enum label label) {
    with_register(w, BPF_MOV, R1, COOKIE);
    with_value(w, BPF_AND, R1, roles);
    jump_if(w, R1, BPF_JEQ, 0, label);
}

// Leaves the key in the frame, and TALLY set.
static void write_start(struct writer *w) {
    point(w, R3, TABLE, AT(probe_table, is_on));
    load(w, R1, R3, 0);
    jump_if(w, R1, BPF_JEQ, 0, OUT);
    copy(w, FRAME, KEY + AT(open_call_key, sp), CONTEXT, SAVED(rsp));
    load(w, R2, R3, AT(probe_table, own_stacks) - AT(probe_table, is_on));
    with_register(w, BPF_SUB, R1, R2);
    load(w, R2, R3, AT(probe_table, own_stacks_size) - AT(probe_table, is_on));
    jump_if_below(w, R1, R2, OUT);
    with_register(w, BPF_MOV, R1, COOKIE);
    with_value(w, BPF_RSH, R1, 8);
    with_value(w, BPF_AND, R1, TRACE_FUNCTION_LIMIT - 1);
    store(w, FRAME, KEY + AT(open_call_key, function), R1);
    with_value(w, BPF_MUL, R1, sizeof(struct tally));
    point(w, TALLY, TABLE, AT(probe_table, tallies));
    with_register(w, BPF_ADD, TALLY, R1);
    if (w->setup->copies_fd >= 0) {
        call(w, BPF_FUNC_get_current_pid_tgid);
        with_value(w, BPF_RSH, R0, 32);
    } else {
        with_value(w, BPF_MOV, R0, 0);
    }
    store(w, FRAME, KEY + AT(open_call_key, owner), R0);
}

// The time of a pair ends at an entry, and its stack is the one there.
static void write_pair(struct writer *w) {
    jump_unless_role(w, SITE_OPEN | SITE_CLOSE, NO_PAIR);
    copy(w, FRAME, KEY + AT(open_call_key, sp), CONTEXT, SAVED(rdi));
    call(w, BPF_FUNC_get_current_pid_tgid);
    store(w, FRAME, KEY + AT(open_call_key, owner), R0);
    jump_if(w, COOKIE, BPF_JSET, SITE_OPEN, BEGIN);
    call_on_key(w, BPF_FUNC_map_lookup_elem);
    jump_if(w, R0, BPF_JEQ, 0, OUT);
    copy(w, R0, AT(open_call, entry_pc), CONTEXT, SAVED(rip));
    jump(w, FINISH);
    place(w, NO_PAIR);
}

// What an exception or longjmp has left at this stack pointer is replaced or removed here.
static void write_arrival(struct writer *w) {
    jump_unless_role(w, SITE_ENTRY | SITE_ARRIVAL, DEPART);
    jump_unless_role(w, SITE_ARRIVAL, BEGIN);
    call_on_key(w, BPF_FUNC_map_lookup_elem);
    jump_if(w, R0, BPF_JEQ, 0, NOT_JUMPED);
    load(w, R1, R0, AT(open_call, is_jumping));
    jump_if(w, R1, BPF_JEQ, 0, NOT_JUMPED);
    store_value(w, R0, AT(open_call, is_jumping), 0);
    jump(w, DEPART);

    place(w, NOT_JUMPED);
    jump_if(w, COOKIE, BPF_JSET, SITE_ENTRY, BEGIN);
    call_on_key(w, BPF_FUNC_map_delete_elem);
    jump(w, OUT);

    place(w, BEGIN);
    count(w, TALLY, AT(tally, entries));
    call(w, BPF_FUNC_ktime_get_ns);
    store(w, FRAME, CALL + AT(open_call, start_ns), R0);
    copy(w, FRAME, CALL + AT(open_call, entry_pc), CONTEXT, SAVED(rip));
    store_value(w, FRAME, CALL + AT(open_call, is_jumping), 0);
    point(w, R3, FRAME, CALL);
    with_value(w, BPF_MOV, R4, BPF_ANY);
    call_on_key(w, BPF_FUNC_map_update_elem);
}

// Goes on, with DURATION set, if a call ends here.
static void write_departure(struct writer *w) {
    static const int flag_bits[] = {SITE_FLAG_BITS};
    place(w, DEPART);
    jump_unless_role(w, SITE_JUMP | SITE_RETURN, OUT);
    with_value(w, BPF_MOV, R2, 32);
    for (int i = 0; i < (int)ARRAY_LEN(flag_bits); i++) {
        load(w, R1, CONTEXT, SAVED(eflags));
        with_value(w, BPF_RSH, R1, flag_bits[i] - i);
        with_value(w, BPF_AND, R1, 1 << i);
        with_register(w, BPF_OR, R2, R1);
    }
    with_register(w, BPF_MOV, R1, COOKIE);
    with_register(w, BPF_RSH, R1, R2);
    jump_if(w, R1, BPF_JSET, 1, OUT);
    call_on_key(w, BPF_FUNC_map_lookup_elem);
    jump_if(w, R0, BPF_JEQ, 0, OUT);
    jump_if(w, COOKIE, BPF_JSET, SITE_RETURN, FINISH);
    store_value(w, R0, AT(open_call, is_jumping), 1);
    jump(w, OUT);

    place(w, FINISH);
    copy(w, FRAME, CALL + AT(open_call, start_ns), R0, AT(open_call, start_ns));
    copy(w, FRAME, CALL + AT(open_call, entry_pc), R0, AT(open_call, entry_pc));
    call(w, BPF_FUNC_ktime_get_ns);
    store(w, FRAME, END_NS, R0);
    load(w, R1, FRAME, CALL + AT(open_call, start_ns));
    with_register(w, BPF_MOV, DURATION, R0);
    with_register(w, BPF_SUB, DURATION, R1);
    // The clock may be read on two processors.
    emit(w, BPF_JMP | BPF_JSGE, DURATION, 0, 1, 0);
    with_value(w, BPF_MOV, DURATION, 0);
    call_on_key(w, BPF_FUNC_map_delete_elem);
}

// As tally_add. It has no branch, which spares the verifier a path for each bucket.
static void write_tally(struct writer *w) {
    count(w, TALLY, AT(tally, calls));
    add_atomically(w, TALLY, AT(tally, total_ns), DURATION);
    with_register(w, BPF_MOV, R1, DURATION);
    with_value(w, BPF_MOV, R2, 0);
    for (int step = 5; step >= 0; step--) {
        with_register(w, BPF_MOV, R3, R1);
        with_value(w, BPF_RSH, R3, 1 << step);
        with_value(w, BPF_NEG, R3, 0);
        with_value(w, BPF_RSH, R3, 63); // 1 if any bit was left
        with_value(w, BPF_LSH, R3, step);
        with_register(w, BPF_RSH, R1, R3);
        with_register(w, BPF_ADD, R2, R3);
    }
    with_register(w, BPF_ADD, R2, R1);
    emit(w, BPF_JMP | BPF_JLT, R2, 0, 1, TALLY_BUCKETS);
    with_value(w, BPF_MOV, R2, TALLY_BUCKETS - 1);
    with_value(w, BPF_LSH, R2, 3);
    with_register(w, BPF_ADD, R2, TALLY);
    count(w, R2, AT(tally, buckets));
}

static void write_miss(struct writer *w) {
    add_atomically(w, TALLY, AT(tally, missed_ns), DURATION);
    count(w, TALLY, AT(tally, missed_calls));
    jump(w, OUT);
}

// The stack is copied a page at a time, since a copy that meets its end gives nothing.
static void write_call_copy(struct writer *w) {
    load_wide(w, R1, BPF_PSEUDO_MAP_FD, (uint32_t)w->setup->copies_fd);
    with_value(w, BPF_MOV, R2, sizeof(struct call_copy));
    with_value(w, BPF_MOV, R3, 0);
    call(w, HELPER_RING_RESERVE);
    jump_if(w, R0, BPF_JNE, 0, CLAIMED);
    write_miss(w);

    place(w, CLAIMED);
    with_register(w, BPF_MOV, RECORD, R0);
    store(w, RECORD, AT(call_copy, duration_ns), DURATION);
    copy(w, RECORD, AT(call_copy, end_ns), FRAME, END_NS);
    copy(w, RECORD, AT(call_copy, function), FRAME, KEY + AT(open_call_key, function));
    copy(w, RECORD, AT(call_copy, argument), FRAME, KEY + AT(open_call_key, sp));
    copy(w, RECORD, AT(call_copy, pc), FRAME, CALL + AT(open_call, entry_pc));
    copy(w, RECORD, AT(call_copy, sp), CONTEXT, SAVED(rsp));
    for (int at = 0; at < PROBE_SAVED_REGISTERS * 8; at += 8)
        copy(w, RECORD, AT(call_copy, saved) + at, CONTEXT, at);
    load_wide(w, R1, 0, w->setup->namespace_device);
    load_wide(w, R2, 0, w->setup->namespace_inode);
    point(w, R3, RECORD, AT(call_copy, tid));
    with_value(w, BPF_MOV, R4, 8);
    call(w, HELPER_GET_NS_PID_TGID);
    jump_if(w, R0, BPF_JEQ, 0, NUMBERED);
    call(w, BPF_FUNC_get_current_pid_tgid); // it is in a container, and we are not
    store(w, RECORD, AT(call_copy, tid), R0);

    place(w, NUMBERED);
    store_value(w, RECORD, AT(call_copy, size), 0);
    for (int at = 0; at < CALL_COPY_SIZE; at += CALL_COPY_PAGE) {
        point(w, R1, RECORD, AT(call_copy, bytes) + at);
        with_value(w, BPF_MOV, R2, CALL_COPY_PAGE);
        load(w, R3, CONTEXT, SAVED(rsp));
        with_value(w, BPF_AND, R3, -CALL_COPY_PAGE);
        with_value(w, BPF_ADD, R3, at);
        call(w, HELPER_COPY_FROM_USER);
        jump_if(w, R0, BPF_JNE, 0, COPIED);
        store_value(w, RECORD, AT(call_copy, size), at + CALL_COPY_PAGE);
    }
    place(w, COPIED);
    with_register(w, BPF_MOV, R1, RECORD);
    with_value(w, BPF_MOV, R2, RING_NO_WAKEUP);
    call(w, HELPER_RING_SUBMIT);
}

// Leaves the key of the call's row in R1, and the hash of its registers in R5.
static void write_due_keys(struct writer *w) {
    with_value(w, BPF_MOV, R5, 0);
    for (int i = 0; i < PROBE_HASHED_REGISTERS; i++) {
        if (i == PROBE_SAVED_REGISTERS)
            with_register(w, BPF_MOV, R4, R5);
        with_value(w, BPF_MUL, R5, DUE_HASH_FACTOR);
        load(w, R1, CONTEXT, i * (int)sizeof(uint64_t));
        with_register(w, BPF_ADD, R5, R1);
    }
    load(w, R1, CONTEXT, SAVED(rsp));
    load(w, R2, FRAME, KEY + AT(open_call_key, owner));
    emit(w, BPF_JMP | BPF_JEQ, R2, 0, 2, 0); // unless it is a pair
    with_register(w, BPF_MOV, R1, R4);
    with_register(w, BPF_MOV, R5, R4);
}

static void write_due_call(struct writer *w) {
    write_due_keys(w);
    load(w, R3, CONTEXT, SAVED(rsp));
    with_value(w, BPF_MUL, R1, DUE_HASH_FACTOR);
    with_value(w, BPF_RSH, R1, 32);
    with_value(w, BPF_AND, R1, (1 << DUE_ROW_BITS) - 1);
    with_value(w, BPF_MUL, R1, DUE_ROW_LENGTH * sizeof(struct due_call));
    point(w, R2, TABLE, AT(probe_table, due));
    with_register(w, BPF_ADD, R2, R1);
    for (int i = 0; i < DUE_ROW_LENGTH; i++) {
        with_value(w, BPF_MOV, R0, 0);
        emit(w, BPF_STX | BPF_XADD | BPF_DW, R2, R3, AT(due_call, sp), ATOMIC_COMPARE_EXCHANGE);
        jump_if(w, R0, BPF_JEQ, 0, CLAIMED);
        with_value(w, BPF_ADD, R2, sizeof(struct due_call));
    }
    write_miss(w);

    place(w, CLAIMED);
    store(w, R2, AT(due_call, registers), R5);
    copy(w, R2, AT(due_call, is_pair), FRAME, KEY + AT(open_call_key, owner));
    copy(w, R2, AT(due_call, argument), FRAME, KEY + AT(open_call_key, sp));
    store(w, R2, AT(due_call, duration_ns), DURATION);
    copy(w, R2, AT(due_call, entry_pc), FRAME, CALL + AT(open_call, entry_pc));
    copy(w, R2, AT(due_call, function), FRAME, KEY + AT(open_call_key, function));
    copy(w, R2, AT(due_call, end_ns), FRAME, END_NS);
    point(w, R2, TABLE, AT(probe_table, raised));
    count(w, R2, 0);
    with_value(w, BPF_MOV, R1, w->setup->signo);
    call(w, HELPER_SEND_SIGNAL_THREAD);
}

void probe_program_write(struct probe_program *program, const struct probe_program_setup *setup,
                         const struct site *site) {
    struct writer *w = &(struct writer){program, setup};
    for (int pass = 0; pass < 2; pass++) { // the first finds the labels
        program->count = 0;
        with_register(w, BPF_MOV, CONTEXT, R1);
        if (site)
            load_wide(w, R0, 0, probe_cookie(site));
        else
            call(w, HELPER_GET_ATTACH_COOKIE);
        with_register(w, BPF_MOV, COOKIE, R0);
        load_wide(w, TABLE, BPF_PSEUDO_MAP_VALUE, (uint32_t)setup->table_fd);
        write_start(w);
        write_pair(w);
        write_arrival(w);
        write_departure(w);
        write_tally(w);
        load(w, R1, TALLY, AT(tally, threshold_ns));
        jump_if_below(w, DURATION, R1, OUT);
        if (setup->copies_fd >= 0)
            write_call_copy(w);
        else
            write_due_call(w);
        place(w, OUT);
        with_value(w, BPF_MOV, R0, 0); // so that perf records nothing
        emit(w, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    }
}

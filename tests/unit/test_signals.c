// The guarded read, and sharing signals with a host.
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <x86intrin.h>

#include "native/base/guard.h"
#include "native/base/key_peek.h"
#include "native/base/signal_chain.h"

START_TEST(unreadable_memory_gives_a_failed_read) {
    guard_set_policy(_i ? GUARD_ALWAYS : GUARD_KERNEL_READS);
    guard_begin(NULL);
    ck_assert_int_eq(guard_is_direct, _i);
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 4096, 4096, PROT_NONE);
    uintptr_t end = (uintptr_t)page + 4096;
    uintptr_t word;
    char bytes[16];
    page[4095] = 42;
    ck_assert_uint_eq(guard_small(end - 1, 1), 42);
    ck_assert(guard_copy(bytes, end - sizeof bytes, sizeof bytes));
    ck_assert(!guard_copy(bytes, end - 8, sizeof bytes));
    ck_assert(!guard_read_word(end - 4, &word));
    ck_assert(!guard_read_word(0, &word));
    ck_assert(!guard_read_word(UINT64_C(0xdead) << 48, &word)); // not even canonical

    // A mapping past the end of its file raises SIGBUS.
    void *beyond = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    ck_assert(!guard_read_word((uintptr_t)beyond, &word));
}
END_TEST

__attribute__((no_sanitize("address", "undefined"))) static void read_through(void *address) {
    (void)*(volatile char *)address;
}

START_TEST(faulting_call_is_abandoned_with_the_mask_unchanged) {
    guard_set_policy(GUARD_ALWAYS);
    guard_begin(NULL);
    ck_assert(guard_call(read_through, ""));
    for (int i = 0; i < 2; i++)
        ck_assert(!guard_call(read_through, (void *)16));
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    ck_assert(!sigismember(&mask, SIGSEGV));
}
END_TEST

START_TEST(hosts_own_fault_still_ends_it) {
    signal(SIGSEGV, SIG_DFL);
    guard_set_policy(GUARD_ALWAYS);
    guard_begin(NULL);
    read_through((void *)16);
}
END_TEST

START_TEST(no_handler_goes_in_before_the_jvms) {
    signal(SIGSEGV, SIG_DFL);
    guard_set_policy(GUARD_OVER_HANDLER);
    guard_begin(NULL);
    ck_assert(!guard_is_direct);
    ck_assert(signal(SIGSEGV, SIG_DFL) == SIG_DFL);
}
END_TEST

static char calls[16];
static struct sigaction below_second;

static void note(char who) {
    calls[strlen(calls)] = who;
}

static bool claim_queued(siginfo_t *info, void *context) {
    if (info->si_code == SI_QUEUE)
        note('S');
    return info->si_code == SI_QUEUE;
}

static void first_handler(int signo) {
    note('1');
}

static void second_handler(int signo, siginfo_t *info, void *context) {
    note('2');
    below_second.sa_sigaction(signo, info, context);
}

START_TEST(each_handler_runs_once_in_any_order_of_installation) {
    static struct signal_chain chain = {.signo = SIGUSR1, .claim = claim_queued, .exclusive = true};
    signal(SIGUSR1, first_handler);
    ck_assert_int_eq(signal_chain_raise(&chain, false), SIGNAL_CHAIN_RAISED);
    ck_assert_int_eq(signal_chain_raise(&chain, false), SIGNAL_CHAIN_ON_TOP);
    // From the second round on, the host saves a handler of ours that leads back to its own.
    for (int round = 0; round < 20; round++) {
        sigaction(SIGUSR1,
                  &(struct sigaction){.sa_sigaction = second_handler, .sa_flags = SA_SIGINFO},
                  &below_second);
        ck_assert_int_eq(signal_chain_raise(&chain, false), SIGNAL_CHAIN_RAISED);
        memset(calls, 0, sizeof calls);
        raise(SIGUSR1);
        pthread_sigqueue(pthread_self(), SIGUSR1, (union sigval){0});
        ck_assert_str_eq(calls, "21S");
    }
}
END_TEST

static bool claim_if_uncancellable(siginfo_t *info, void *context) {
    enum {
        GLIBC_CANCEL_SIGNAL = 32
    };
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    note(mask.__val[0] >> (GLIBC_CANCEL_SIGNAL - 1) & 1 ? 'y' : 'n');
    return true;
}

START_TEST(cancellation_cannot_interrupt_our_handler) {
    static struct signal_chain chain = {
        .signo = SIGURG, .claim = claim_if_uncancellable, .exclusive = true};
    signal_chain_raise(&chain, false);
    raise(SIGURG);
    ck_assert_str_eq(calls, "y");
}
END_TEST

static pthread_key_t stepped_key;
static volatile int steps;

static void peek_at_step(int signo) {
    steps++;
    key_peek(stepped_key); // NOLINT(bugprone-signal-handler): it is made for handlers
}

// With 40 keys, the last is past the first block.
START_TEST(peeking_at_each_instruction_of_setspecific_loses_no_value) {
    enum {
        TRAP_FLAG = 0x100
    };
    ck_assert(key_peek_init());
    for (int i = 0; i < (_i ? 40 : 1); i++)
        ck_assert_int_eq(pthread_key_create(&stepped_key, NULL), 0);
    ck_assert_uint_eq(key_peek(stepped_key).value, 0);
    signal(SIGTRAP, peek_at_step);
    __writeeflags(__readeflags() | TRAP_FLAG);
    pthread_setspecific(stepped_key, calls);
    __writeeflags(__readeflags() & ~(uint64_t)TRAP_FLAG);
    ck_assert_int_gt(steps, 10);
    ck_assert_ptr_eq(pthread_getspecific(stepped_key), calls);
    struct key_slot before = key_peek(stepped_key);
    ck_assert_uint_eq(before.value, (uintptr_t)calls);

    pthread_key_t again;
    pthread_key_delete(stepped_key);
    pthread_key_create(&again, NULL);
    pthread_setspecific(again, calls);
    ck_assert_uint_eq(again, stepped_key);
    ck_assert_uint_ne(key_peek(again).generation, before.generation);
}
END_TEST

SUITE("signals") {
    tcase_add_loop_test(tests, peeking_at_each_instruction_of_setspecific_loses_no_value, 0, 2);
    tcase_add_loop_test(tests, unreadable_memory_gives_a_failed_read, 0, 2);
    tcase_add_test(tests, faulting_call_is_abandoned_with_the_mask_unchanged);
    tcase_add_test_raise_signal(tests, hosts_own_fault_still_ends_it, SIGSEGV);
    tcase_add_test(tests, no_handler_goes_in_before_the_jvms);
    tcase_add_test(tests, each_handler_runs_once_in_any_order_of_installation);
    tcase_add_test(tests, cancellation_cannot_interrupt_our_handler);
}

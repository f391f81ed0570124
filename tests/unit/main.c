#include "tests/unit/unit.h"

static struct {
    const char *name;
    void (*add_tests)(TCase *);
} suites[32];
static size_t suite_count;

void unit_register(const char *name, void (*add_tests)(TCase *)) {
    suites[suite_count].name = name;
    suites[suite_count++].add_tests = add_tests;
}

int main(void) {
    SRunner *runner = srunner_create(NULL);
    for (size_t i = 0; i < suite_count; i++) {
        Suite *suite = suite_create(suites[i].name);
        TCase *tests = tcase_create(suites[i].name);
        tcase_set_timeout(tests, 120);
        suites[i].add_tests(tests);
        suite_add_tcase(suite, tests);
        srunner_add_suite(runner, suite);
    }
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed > 0;
}

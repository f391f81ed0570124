#include "tests/unit/unit.h"

#include "native/base/cursor.h"
#include "native/base/string_pool.h"

START_TEST(cursor_reads_leb128) {
    struct cursor cursor = cursor_of("\xe5\x8e\x26\xc0\xbb\x78\xfe\xff", 8);
    ck_assert_uint_eq(cursor_uleb(&cursor), 624485);
    ck_assert_int_eq(cursor_sleb(&cursor), -123456);
    ck_assert_int_eq(cursor_signed(&cursor, 2), -2);
    ck_assert(!cursor.failed);
    ck_assert_uint_eq(cursor_byte(&cursor), 0);
    ck_assert(cursor.failed);
}
END_TEST

START_TEST(cursor_refuses_an_endless_number) {
    uint8_t bytes[32];
    memset(bytes, 0xff, sizeof bytes);
    struct cursor cursor = cursor_of(bytes, sizeof bytes);
    cursor_uleb(&cursor);
    ck_assert(cursor.failed);
}
END_TEST

START_TEST(idmap_keeps_all_through_growth) {
    struct idmap map = {0};
    for (uint32_t i = 0; i < 10000; i++)
        idmap_put(&map, idmap_pair(i, 0), i + 1);
    idmap_put(&map, 0, 7);
    ck_assert_uint_eq(map.count, 10000);
    for (uint32_t i = 0; i <= 10000; i++)
        ck_assert_uint_eq(idmap_get(&map, idmap_pair(i, 0)), i == 0 ? 7 : i == 10000 ? 0 : i + 1);
    idmap_deinit(&map);
}
END_TEST

START_TEST(idmap_finds_the_rest_after_removals) {
    struct idmap map = {0};
    for (uint32_t i = 1; i <= 3000; i++)
        idmap_put(&map, i, i);
    for (uint32_t i = 0; i <= 3000; i += 3)
        idmap_remove(&map, i);
    ck_assert_uint_eq(map.count, 2000);
    for (uint32_t i = 1; i <= 3000; i++)
        ck_assert_uint_eq(idmap_get(&map, i), i % 3 ? i : 0);
    idmap_deinit(&map);
}
END_TEST

static const char *const texts[][2] = {
    {"pl\xc3\xa4in \xf0\x9f\x98\x80", "pl\xc3\xa4in \xf0\x9f\x98\x80"},
    {"\xed\xa0\xbd\xed\xb8\x80", "\xf0\x9f\x98\x80"}, // the JVM's surrogate pair
    {"\xed\xa0\xbd!", "\xef\xbf\xbd!"},               // half of one
    {"\xc0\x80", "\xef\xbf\xbd"},                     // the JVM's NUL
    {"\xff\x80z", "\xef\xbf\xbd\xef\xbf\xbdz"},
    {"cut\xe2\x82", "cut\xef\xbf\xbd\xef\xbf\xbd"},
};

START_TEST(pooled_strings_are_valid_and_distinct) {
    struct string_pool pool = {0};
    uint32_t id = string_pool_add(&pool, texts[_i][0], strlen(texts[_i][0]));
    ck_assert_str_eq(string_pool_get(&pool, id), texts[_i][1]);
    ck_assert_uint_ne(string_pool_add(&pool, "other", 5), id);
    ck_assert_uint_eq(string_pool_add(&pool, texts[_i][1], strlen(texts[_i][1])), id);
    string_pool_deinit(&pool);
}
END_TEST

SUITE("base") {
    tcase_add_test(tests, cursor_reads_leb128);
    tcase_add_test(tests, cursor_refuses_an_endless_number);
    tcase_add_test(tests, idmap_finds_the_rest_after_removals);
    tcase_add_test(tests, idmap_keeps_all_through_growth);
    tcase_add_loop_test(tests, pooled_strings_are_valid_and_distinct, 0, ARRAY_LEN(texts));
}

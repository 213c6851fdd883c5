#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"

static void expands_the_process_id(void **state)
{
    char path[PATH_MAX];
    char expected[64];
    struct error error;

    (void)state;
    snprintf(expected, sizeof(expected), "/a/%d.%%p%%x%%", getpid());
    assert_true(log_expand_path("/a/%p.%%p%x%", path, &error));
    assert_string_equal(path, expected);
}

static void rejects_a_path_that_outgrows_the_limit(void **state)
{
    char pattern[PATH_MAX + 1] = "";
    char path[PATH_MAX];
    struct error error;

    (void)state;
    memset(pattern, 'x', PATH_MAX - 1);
    assert_true(log_expand_path(pattern, path, &error));
    pattern[PATH_MAX - 1] = 'x';
    assert_false(log_expand_path(pattern, path, &error));
}

static void keeps_text_and_replaces_the_rest(void **state)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80", "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80"},
        {"\x1b[2J\r\n\x7f", "?[2J???"},
        {"\xc2\x9b", "??"},                /* a control, encoded properly */
        {"\xc0\xaf\xe0\x80\xaf", "?????"}, /* overlong */
        {"\xed\xa0\x80", "???"},           /* a surrogate */
        {"\xf4\x90\x80\x80\xff", "?????"}, /* past the last code point */
        {"a\u061c\u200f\u2028z", "a????????z"},
        {"\xe2\x80\xae"
         "ab\xe2\x80\xac",
         "???ab???"}, /* right to left */
        {"\xe2\x81\xa7"
         "ab\xe2\x81\xa9",
         "???ab???"},
        {"a\xe2\x82", "a??"}, /* cut short */
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char text[32];

        snprintf(text, sizeof(text), "%s", cases[i][0]);
        log_make_printable(text);
        assert_string_equal(text, cases[i][1]);
    }
}

static void reports_a_full_disk(void **state)
{
    struct error error;

    (void)state;
    assert_false(log_append("/dev/full", "test", NULL, 0, &error));
    assert_int_equal(error.reason, REASON_IO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_the_process_id),
        cmocka_unit_test(rejects_a_path_that_outgrows_the_limit),
        cmocka_unit_test(keeps_text_and_replaces_the_rest),
        cmocka_unit_test(reports_a_full_disk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

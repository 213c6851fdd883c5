#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "shim/sharing/placement.h"

enum {
    MODULE_EXPORTS = EXPORTS_BANK_BYTES / sizeof(uint64_t),
};

/* Functions of uneven sizes lie close together, and each address has two tags. */
static struct export_entry nth_entry(uint32_t owner, uint32_t index)
{
    uint32_t place = index / 2;

    return (struct export_entry){owner * 0x400000 + place * 0x180 + place * place % 23 * 16,
                                 0x7f00 + owner % 2, index % 2 ? 0x12345 : 0x7654321, owner};
}

static bool is_found(const struct export_table *table, const uint32_t *seeds,
                     struct export_entry entry)
{
    uint32_t slot = export_slot(&entry, seeds[export_bucket(&entry)]);

    return memcmp(&table->slots[slot], &entry, sizeof(entry)) == 0;
}

static void add_module(struct export_table *table, uint32_t owner)
{
    struct error error;

    for (uint32_t i = 0; i < MODULE_EXPORTS; i++)
        assert_true(placement_add(table, nth_entry(owner, i), &error));
}

static void entries_stay_in_reach_while_others_come_and_go(void **state)
{
    static struct export_table before;
    struct error error;
    struct export_table *table = placement_start(&error);

    (void)state;
    add_module(table, 1);
    before = *table;
    add_module(table, 2);
    assert_true(memcmp(before.seeds, table->seeds, sizeof(before.seeds)) != 0);
    for (uint32_t i = 0; i < MODULE_EXPORTS; i++) {
        assert_true(is_found(table, before.seeds, nth_entry(1, i)));
        assert_true(is_found(table, table->seeds, nth_entry(1, i)));
    }
    assert_true(placement_remove(table, 1));
    assert_false(placement_remove(table, 1));
    for (uint32_t i = 0; i < MODULE_EXPORTS; i++) {
        assert_false(is_found(table, before.seeds, nth_entry(1, i)));
        assert_false(is_found(table, table->seeds, nth_entry(1, i)));
        assert_true(is_found(table, table->seeds, nth_entry(2, i)));
    }
    free(table);
}

static void a_full_table_says_so_and_loses_nothing(void **state)
{
    struct error error;
    struct export_table *table = placement_start(&error);

    (void)state;
    assert_true(placement_add(table, nth_entry(1, 0), &error));
    for (size_t i = 0; i < 1 << EXPORTS_SLOT_BITS; i++)
        if (!table->slots[i].tag)
            table->slots[i] = nth_entry(3, (uint32_t)i);
    assert_true(placement_add(table, nth_entry(1, 0), &error));
    assert_false(placement_add(table, nth_entry(1, 1), &error));
    assert_int_equal(error.reason, REASON_LIMIT);
    assert_true(is_found(table, table->seeds, nth_entry(1, 0)));
    free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_stay_in_reach_while_others_come_and_go),
        cmocka_unit_test(a_full_table_says_so_and_loses_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

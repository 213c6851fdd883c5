/* Programs that store a cache entry which no patcher made. plant.c has their main(). */
#ifndef WARPGUARD_TESTS_SHIM_PLANT_H
#define WARPGUARD_TESTS_SHIM_PLANT_H

#include "cache/record.h"

/* From the command line, whose first word after the program's is the digest. */
MUST_CHECK bool make_entry(int count, char **words, struct cache_entry *entry, struct error *error);

#endif

/* The syntax of a config file, as people save it. What its keys mean is in config.c. */
#ifndef WARPGUARD_CONFIG_CONFIG_FILE_H
#define WARPGUARD_CONFIG_CONFIG_FILE_H

#include "common/bytes.h"

/* `key` is in lower case with underscores. `value` has lost its quotes and its comment. */
typedef bool config_file_visitor(void *context, const char *key, const char *value, unsigned line,
                                 struct error *error);

/* Stops at the first mistake, and puts "<name>:<line>" before its message. */
MUST_CHECK bool config_file_parse(struct bytes text, const char *name, config_file_visitor *visit,
                                  void *context, struct error *error);

#endif

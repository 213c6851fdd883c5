/* One table of options serves both parsing and --help. */
#ifndef WARPGUARD_TOOLS_OPTIONS_H
#define WARPGUARD_TOOLS_OPTIONS_H

#include "tools/command.h"

/* `arguments[0]` is the command's name. Call options_free after a failure too. */
MUST_CHECK bool options_parse(const struct command *command, int count, char **arguments,
                              struct invocation *call, struct error *error);
void options_free(struct invocation *call);
void options_print_help(const struct command *command);

#endif

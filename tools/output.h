/*
 * Everything the command prints. Names come from untrusted modules and logs, so each line and each
 * JSON string has its control characters replaced.
 *
 * Running out of memory here, or in any jansson call, ends the process with STATUS_RESOURCES. That
 * is safe because every write is atomic, and it means that a JSON document is never short of a
 * part.
 */
#ifndef WARPGUARD_TOOLS_OUTPUT_H
#define WARPGUARD_TOOLS_OUTPUT_H

#include <jansson.h>

#include "config/suggest.h"
#include "tools/command.h"

/* The "version" of each JSON document that a command prints. */
enum {
    OUTPUT_JSON_VERSION = 1,
};

/* The two arguments of "%lld %s", such as 2 and "modules". */
#define COUNTED(count, noun) (long long)(count), ((count) == 1 ? noun : noun "s")

void output_init(void);
/* From now on, a command that a message suggests in backquotes gets these flags. */
void output_suggest_with(struct suggest_flags flags);

/* One line, on standard output and on standard error. Both are safe on several threads. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

enum status status_for(enum reason reason);
/* Complains, with the reason code and any next step, and returns the exit status. */
int fail(const struct error *error);
/* The same, after the name of the file at fault, however long that is. */
int fail_in(const char *path, const struct error *error);

/* Shows "<what> <done>/<total>" in place, if standard error is a terminal. A total of 0 is unknown.
 */
void progress_show(const char *what, size_t done, size_t total);
void progress_clear(void);

/* Prints and releases a command's result: as JSON with --json, and else through `print_text`. */
void output_result(const struct invocation *call, json_t *result, void (*print_text)(json_t *));
/* If a command failed before it had a result, prints the failure as its JSON document. */
void output_finish_json(void);

/* For --output. Replaces a file at once, but writes through a link and to a device or pipe. */
MUST_CHECK bool output_write_file(const char *path, struct bytes content, struct error *error);
/* The same, with what `write` makes of `result`. */
MUST_CHECK bool output_write_with(const char *path, void (*write)(FILE *, json_t *), json_t *result,
                                  struct error *error);

/* JSON null for NULL. */
json_t *json_text(const char *text);
json_t *json_demangled(const char *symbol);
json_t *json_digest(const struct digest *digest);
json_t *json_count(uint64_t count);
/* {"reason": ..., "message": ...}, with "remedy" where there is one. */
json_t *json_fault(const struct error *error);

/* These give "" and 0 for a member that is missing or of another type. */
const char *text_at(const json_t *object, const char *key);
long long count_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);
void count_add(json_t *object, const char *key, uint64_t amount);
/* A copy of an object of counts, or of NULL, with the largest first. */
json_t *json_ranked(json_t *counts);
/* An array of the members of an object, or of NULL. */
json_t *json_values(json_t *object);
/* A line for each member of an object of counts. */
void say_counts(json_t *counts);
/* The member, which is first made an empty object if it is missing. */
json_t *object_at(json_t *object, const char *key);

#endif

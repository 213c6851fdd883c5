/* The input is a log, which goes through both of its readers and on to the HTML page. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tools/report/events.h"
#include "tools/report/page.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *operands[] = {(char *)fuzz_file((struct bytes){data, size}), NULL};
    const struct invocation call = {.operands = operands, .operand_count = 1};
    struct inputs inputs = {0};
    json_t *report = json_pack("{so}", "log", events_summarize(&call, &inputs));
    char *text = NULL;
    size_t text_size = 0;
    FILE *page = open_memstream(&text, &text_size);

    require(report && page);
    page_write(page, report);
    require(fclose(page) == 0 && !strstr(text, "<script") && !strchr(text, '\033'));
    events_add_missed(operands[0], &inputs);
    free(text);
    json_decref(report);
    inputs_free(&inputs);
    return 0;
}

/* The input is a baseline. */
#include "tests/fuzz/fuzz.h"
#include "tools/report/findings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct finding_rule rule = {"gap", "summary", "help"};
    static const struct finding finding = {&rule, "error", "message", "/lib.so", .identity = "x"};
    const char *path = fuzz_file((struct bytes){data, size});
    const struct invocation call = {.options[OPTION_BASELINE] = {&path, 1}};
    struct findings findings;
    struct error error;

    if (findings_begin(&findings, &call, "inspect", &error))
        require(findings_add(&findings, &finding) ==
                !json_object_get(findings.baseline, "gap|lib.so|x||1"));
    findings_free(&findings);
    return 0;
}

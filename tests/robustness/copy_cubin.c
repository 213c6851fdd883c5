/* Usage: copy_cubin CUBIN. Writes it to standard output through a draft that edits nothing. */
#include <stdio.h>

#include "common/file.h"
#include "image/cubin_write.h"
#include "image/size.h"

int main(int count, char **arguments)
{
    struct buffer file = {0};
    struct buffer copy = {0};
    struct cubin cubin = {0};
    struct cubin_draft draft = {0};
    struct error error = {.message = "usage: copy_cubin CUBIN"};
    bool copied = count == 2 && file_read(arguments[1], IMAGE_MAX_CODE_BYTES, &file, &error) &&
                  cubin_open(buffer_bytes(&file), &cubin, &error) &&
                  cubin_draft_start(&draft, &cubin, &error) &&
                  cubin_draft_write(&draft, &copy, &error);

    if (copied)
        copied = fwrite(copy.data, 1, copy.size, stdout) == copy.size;
    else
        fprintf(stderr, "%s\n", error.message);
    cubin_draft_free(&draft);
    cubin_close(&cubin);
    buffer_free(&copy);
    buffer_free(&file);
    return !copied;
}

/* The HTML form of what `report --json` prints. */
#ifndef WARPGUARD_TOOLS_REPORT_PAGE_H
#define WARPGUARD_TOOLS_REPORT_PAGE_H

#include <jansson.h>
#include <stdio.h>

void page_write(FILE *page, json_t *report);

#endif

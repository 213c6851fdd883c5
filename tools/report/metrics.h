/* What `stats --json` prints, in Prometheus's text format. */
#ifndef WARPGUARD_TOOLS_REPORT_METRICS_H
#define WARPGUARD_TOOLS_REPORT_METRICS_H

#include <jansson.h>
#include <stdio.h>

void metrics_write_cache(FILE *out, json_t *cache);
void metrics_write_log(FILE *out, json_t *log);

#endif

/* From an access record to a report. See docs/shim.md. */
#ifndef WARPGUARD_SHIM_BOUNDS_FINDING_H
#define WARPGUARD_SHIM_BOUNDS_FINDING_H

#include "shim/report.h"

/* Says nothing of an instruction that it has reported before. Needs the guard's lock. */
void finding_report(struct access_record record, struct gpu_name gpu);

#endif

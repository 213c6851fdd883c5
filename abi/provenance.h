/* Where a site's targets come from. Manifests name these, so a released one never changes. */
#ifndef WARPGUARD_ABI_PROVENANCE_H
#define WARPGUARD_ABI_PROVENANCE_H

enum provenance {
    PROVENANCE_NONE,
    PROVENANCE_CALL_SITES,
    PROVENANCE_BRANCH_RECORD,
    PROVENANCE_CALL_TABLE,
    PROVENANCE_ADDRESS_TAKEN,
    PROVENANCE_PROTOTYPE,
    PROVENANCE_DATA_FLOW,
    PROVENANCE_REVIEWED,
    PROVENANCE_COUNT,
};

#endif

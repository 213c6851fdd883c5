/* Turns a manifest as a person saved it into strict JSON, with every line where it was. */
#ifndef WARPGUARD_MANIFESTS_TIDY_H
#define WARPGUARD_MANIFESTS_TIDY_H

#include "common/bytes.h"

/*
 * Accepts a byte-order mark, UTF-16, comments, and the comma that deleting a list's last item
 * leaves behind. `json` starts empty.
 */
MUST_CHECK bool manifest_tidy(struct bytes text, struct buffer *json, struct error *error);

#endif

/* Textures and surfaces. */
#include "sass/table/patterns.h"

const struct sass_form sass_texture_forms[] = {
    LAST_ROW,
};

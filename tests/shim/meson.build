executable('plant_entry', 'plant_entry.c',
  dependencies: [cache_dep, dependency('sqlite3'), dependency('libcrypto')])

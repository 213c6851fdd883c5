sass_lib = static_library('sass',
  'arch.c',
  'effects.c',
  'moves.c',
  'op.c',
  'operations.c',
  'transfer.c',
  dependencies: common_dep)
sass_dep = declare_dependency(link_with: sass_lib, dependencies: common_dep)

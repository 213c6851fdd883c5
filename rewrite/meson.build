rewrite_lib = static_library('rewrite',
  'assembler.c',
  'debug.c',
  'edit.c',
  'layout.c',
  'metadata.c',
  'placing.c',
  'rewrite.c',
  'route.c',
  dependencies: flow_dep)
rewrite_dep = declare_dependency(link_with: rewrite_lib, dependencies: flow_dep)

flow_lib = static_library('flow',
  'digest.c',
  'effects.c',
  'evidence.c',
  'indirect.c',
  'liveness.c',
  'program.c',
  'reach.c',
  'returns.c',
  'scan.c',
  'tables.c',
  'trace.c',
  dependencies: [cubin_dep, sass_dep])
flow_dep = declare_dependency(link_with: flow_lib, dependencies: [cubin_dep, sass_dep])

slots_lib = static_library('slots', '../flow/slots.c', dependencies: flow_dep)
slots_dep = declare_dependency(link_with: slots_lib, dependencies: flow_dep)

rewrite_lib = static_library('rewrite',
  'assembler.c',
  'debug.c',
  'edit.c',
  'layout.c',
  'metadata.c',
  'rewrite.c',
  dependencies: slots_dep)
rewrite_dep = declare_dependency(link_with: rewrite_lib, dependencies: slots_dep)

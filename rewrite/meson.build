rewrite_lib = static_library('rewrite',
  'assembler.c',
  'metadata.c',
  dependencies: [flow_dep, manifests_dep])
rewrite_dep = declare_dependency(link_with: rewrite_lib, dependencies: flow_dep)

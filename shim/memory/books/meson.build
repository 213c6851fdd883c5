# Whoever links this adds libiberty and libcrypto.
guard_lib = static_library('guard',
  'callers.c',
  'canary.c',
  'judge.c',
  'layout.c',
  'signature.c',
  'space.c',
  'table.c',
  dependencies: common_dep,
  pic: true)
guard_dep = declare_dependency(link_with: guard_lib, dependencies: common_dep)

common_lib = static_library('common',
  'bytes.c',
  'digest.c',
  'error.c',
  'policy.c',
  include_directories: root_include,
  dependencies: crypto_headers,
  pic: true)
common_dep = declare_dependency(link_with: common_lib, include_directories: root_include)

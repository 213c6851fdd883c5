common_lib = static_library('common',
  'bytes.c',
  'crypto.c',
  'crypto_start.c',
  'demangle.c',
  'digest.c',
  'error.c',
  'file.c',
  'parcel.c',
  'printable.c',
  include_directories: root_include,
  dependencies: crypto_headers,
  pic: true)
common_dep = declare_dependency(link_with: common_lib, include_directories: root_include)

# Whoever links this adds jansson.
log_lib = static_library('log',
  'log.c',
  'origin.c',
  dependencies: [common_dep, dependency('jansson').partial_dependency(compile_args: true)],
  pic: true)
log_dep = declare_dependency(link_with: log_lib, dependencies: common_dep)

json_read_lib = static_library('json_read', 'json_read.c',
  dependencies: [common_dep, dependency('jansson')])
json_read_dep = declare_dependency(link_with: json_read_lib, dependencies: common_dep)

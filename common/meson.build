common_lib = static_library('common',
  'bytes.c',
  'crypto.c',
  'crypto_start.c',
  'digest.c',
  'error.c',
  'handoff.c',
  'policy.c',
  'real_driver.c',
  'roster.c',
  include_directories: root_include,
  dependencies: crypto_headers,
  pic: true)
common_dep = declare_dependency(link_with: common_lib, include_directories: root_include)

# Linked statically everywhere, so that neither the shim nor the command needs it at run time.
inih_dep = dependency('inih', static: true)
config_lib = static_library('config',
  'config.c',
  'config_file.c',
  'file.c',
  c_args: cc.has_header_symbol('ini.h', 'ini_max_line') ? ['-DHAVE_INI_MAX_LINE'] : [],
  dependencies: [common_dep, inih_dep],
  pic: true)
config_dep = declare_dependency(link_with: config_lib, dependencies: [common_dep, inih_dep])

# Whoever links this adds jansson.
log_lib = static_library('log',
  'log.c',
  dependencies: [common_dep, dependency('jansson').partial_dependency(compile_args: true)],
  pic: true)
log_dep = declare_dependency(link_with: log_lib, dependencies: common_dep)

json_read_lib = static_library('json_read', 'json_read.c',
  dependencies: [common_dep, dependency('jansson')])
json_read_dep = declare_dependency(link_with: json_read_lib, dependencies: common_dep)

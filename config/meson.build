# Linked statically everywhere, so that neither the shim nor the command needs it at run time.
inih_dep = dependency('inih', static: true)
config_lib = static_library('config',
  'config.c',
  'config_file.c',
  'rules.c',
  'settings.c',
  'suggest.c',
  c_args: cc.has_header_symbol('ini.h', 'ini_max_line') ? ['-DHAVE_INI_MAX_LINE'] : [],
  dependencies: [abi_dep, inih_dep],
  pic: true)
config_dep = declare_dependency(link_with: config_lib, dependencies: [abi_dep, inih_dep])

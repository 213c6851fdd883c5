executable('describe_code', 'describe_code.c',
  dependencies: [cubin_dep, sass_dep, config_dep, dependency('libcrypto')])

executable('verify_files', 'verify_files.c',
  dependencies: [verify_dep, config_dep, dependency('libcrypto')])

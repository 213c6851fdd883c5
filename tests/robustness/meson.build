executable('copy_cubin', 'copy_cubin.c',
  dependencies: [cubin_dep, config_dep, dependency('libcrypto')])

# It replaces malloc, as the sanitizers do.
if get_option('b_sanitize') == 'none'
  executable('fail_allocations', 'fail_allocations.c',
    dependencies: [patch_dep, verify_dep, config_dep, dependency('libcrypto')])
endif

sass_tool_deps = [scan_dep, cubin_dep, sass_dep, config_dep,
  dependency('libcrypto'), dependency('libzstd'), dependency('liblz4')]
executable('collect_forms', 'collect_forms.c', 'fields.c', 'waits.c',
  dependencies: sass_tool_deps)
executable('describe_forms', 'describe_forms.c', 'fields.c', dependencies: sass_dep)

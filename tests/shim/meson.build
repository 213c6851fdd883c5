plant_dep = declare_dependency(sources: files('plant.c'),
  dependencies: [cache_dep, dependency('sqlite3'), dependency('libcrypto'), dependency('libzstd')])

executable('plant_entry', 'plant_entry.c', dependencies: plant_dep)

executable('stress', 'stress.c', dependencies: [config_dep, cuda_headers, dependency('threads')])

shared_library('fail_calls', 'fail_calls.c',
  c_args: '-U_FORTIFY_SOURCE',
  override_options: ['b_sanitize=none'])

executable('find_driver', 'find_driver.c')
# DT_RPATH, unlike DT_RUNPATH, comes before LD_LIBRARY_PATH.
executable('linked_with_rpath', 'find_driver.c',
  c_args: '-DLINKED',
  link_with: standin,
  link_args: '-Wl,--disable-new-dtags')
executable('linked', 'find_driver.c',
  c_args: '-DLINKED',
  link_with: standin,
  link_args: '-Wl,--enable-new-dtags')

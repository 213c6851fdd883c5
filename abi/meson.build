abi_lib = static_library('abi',
  'driver_path.c',
  'handoff.c',
  'policy.c',
  'real_driver.c',
  'roster.c',
  'roster_bounds.c',
  'tally.c',
  dependencies: common_dep,
  pic: true)
abi_dep = declare_dependency(link_with: abi_lib, dependencies: common_dep)

install_headers('warpguard_pool.h')

trial_dep = declare_dependency(
  link_with: static_library('trial', 'plan_moves.c', dependencies: patch_dep),
  dependencies: patch_dep)

executable('warpguard', 'trial.c',
  objects: warpguard.extract_all_objects(recursive: false),
  dependencies: [tool_dep, trial_dep],
  link_args: '-Wl,--wrap=patch_plan')

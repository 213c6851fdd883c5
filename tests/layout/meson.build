executable('warpguard', 'trial.c',
  objects: warpguard.extract_all_objects(recursive: false),
  dependencies: tool_dep,
  link_args: '-Wl,--wrap=patch_plan')

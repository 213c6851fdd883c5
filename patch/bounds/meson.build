patch_bounds_sources = files(
  'budget.c',
  'capture.c',
  'choose.c',
  'edits.c',
  'groups.c',
  'judge.c',
  'limits.c',
  'lookup.c',
  'plan.c',
  'record.c',
  'scratch.c',
  'stub.c',
  'test.c')

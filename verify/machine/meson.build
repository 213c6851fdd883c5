verify_machine_sources = files(
  'execute.c',
  'facts.c',
  'lane.c',
  'machine.c',
  'schedule.c',
  'terms.c',
  'timing.c')

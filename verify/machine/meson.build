verify_machine_sources = files(
  'execute.c',
  'facts.c',
  'machine.c',
  'terms.c',
  'timing.c')

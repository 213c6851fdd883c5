subdir('books')

memory_sources = files(
  'allocate.c',
  'canary.c',
  'context.c',
  'copy.c',
  'free.c',
  'heap.c',
  'ipc.c',
  'launch.c',
  'query.c',
  'report.c',
  'share.c',
  'state.c')

patch_cfi_sources = files(
  'check.c',
  'path_code.c',
  'paths.c',
  'report.c',
  'scratch.c',
  'search.c',
  'token.c')

patch_cfi_sources = files(
  'check.c',
  'identities.c',
  'path_code.c',
  'paths.c',
  'report.c',
  'scratch.c',
  'search.c',
  'targets.c',
  'token.c')

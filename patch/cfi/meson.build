patch_cfi_sources = files(
  'check.c',
  'export_list.c',
  'exports.c',
  'identities.c',
  'path_code.c',
  'paths.c',
  'probe.c',
  'report.c',
  'scratch.c',
  'search.c',
  'targets.c',
  'token.c')

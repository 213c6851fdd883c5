verify_cfi_sources = files(
  'branch.c',
  'contract.c',
  'expected.c',
  'paths.c',
  'sites.c')

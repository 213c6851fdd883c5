verify_cfi_sources = files(
  'allowed.c',
  'branch.c',
  'contract.c',
  'expected.c',
  'identities.c',
  'paths.c',
  'sites.c')

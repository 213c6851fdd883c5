verify_cfi_sources = files(
  'allowed.c',
  'branch.c',
  'contract.c',
  'expected.c',
  'exports.c',
  'identities.c',
  'paths.c',
  'probe.c',
  'sites.c')

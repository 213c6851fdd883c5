# Headers only, as for OpenSSL: the command links these dynamically and the shim statically.
sqlite_headers = dependency('sqlite3', version: '>=3.31').partial_dependency(
  compile_args: true, includes: true)
zstd_headers = dependency('libzstd', version: '>=1.4').partial_dependency(
  compile_args: true, includes: true)

cache_lib = static_library('cache',
  'admission.c',
  'cache.c',
  'database.c',
  'keyring.c',
  'pack.c',
  'parts.c',
  'record.c',
  'row.c',
  'snapshot.c',
  'sources.c',
  'store.c',
  'unpack.c',
  'write/draft.c',
  'write/lock.c',
  'write/migrate.c',
  'write/put.c',
  'write/remove.c',
  'write/rights.c',
  'write/rotate.c',
  'write/sweep.c',
  dependencies: [config_dep, sqlite_headers, zstd_headers, dependency('threads')],
  pic: true)
cache_dep = declare_dependency(link_with: cache_lib,
  dependencies: [config_dep, sqlite_headers, dependency('threads')])

# Apart, since the shim has no use for it.
bundle_lib = static_library('bundle', 'bundle.c', 'signer.c',
  dependencies: [cache_dep, crypto_headers])
bundle_dep = declare_dependency(link_with: bundle_lib, dependencies: cache_dep)

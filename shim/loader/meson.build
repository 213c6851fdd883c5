# The audit library is built without sanitizers, and so has its own copy of what it shares.
audit_sources = files(
  '../../abi/driver_path.c',
  '../../common/bytes.c',
  '../../common/error.c',
  'audit.c',
  'tls_room.c')

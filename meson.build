project('warpguard', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWARPGUARD_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion', '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes',
    '-Wvla', '-Wundef', '-Wimplicit-fallthrough', '-Wwrite-strings',
    '-fstack-protector-strong', '-fvisibility=hidden'),
  language: 'c')

root_include = include_directories('.')

# Headers only: the command links these libraries dynamically and the shim statically.
crypto_headers = dependency('libcrypto', version: '>=3.0').partial_dependency(
  compile_args: true, includes: true)

subdir('common')
subdir('image')
subdir('sass')
subdir('manifests')
subdir('patch')
subdir('verify')
subdir('cache')
subdir('shim')
subdir('tools')
if get_option('tests')
  subdir('tests')
endif

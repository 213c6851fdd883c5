project('warpguard', 'c',
  version: '0.2.0',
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

# cuda.h, from the toolkit that nvcc belongs to. The macro makes it declare every version of a call
# under its own name.
nvcc = find_program('.toolchain/cuda13/nvidia/cu13/bin/nvcc', 'nvcc', '/usr/local/cuda/bin/nvcc')
nvcc_path = run_command('realpath', nvcc.full_path(), check: true).stdout().strip()
cuda_headers = declare_dependency(compile_args: [
  '-isystem', import('fs').parent(nvcc_path) / '../include', '-D__CUDA_API_VERSION_INTERNAL'])
if not cc.has_header_symbol('cuda.h', 'cuGraphAddNode_v2', dependencies: cuda_headers)
  error('cuda.h of CUDA 12.4 or later was not found beside ' + nvcc_path)
endif

subdir('common')
subdir('abi')
subdir('config')
subdir('image')
subdir('sass')
subdir('manifests')
subdir('flow')
subdir('rewrite')
subdir('patch')
subdir('verify')
subdir('cache')
subdir('shim')
subdir('tools')
if get_option('tests')
  subdir('tests')
endif

doc_folder = get_option('datadir') / 'doc/warpguard'
install_data('README.md', 'SECURITY.md', install_dir: doc_folder)
install_subdir('docs', install_dir: doc_folder)
install_subdir('examples/cluster', install_dir: doc_folder / 'examples')
install_data('examples/strict.conf', 'examples/diagnostic.conf',
  install_dir: doc_folder / 'examples')

executable('load_modules', 'load_modules.c',
  dependencies: [common_dep, cuda_headers, cc.find_library('dl')])

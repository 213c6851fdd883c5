subdir('unit')
subdir('driver')
subdir('shim')

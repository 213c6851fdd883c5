subdir('unit')
subdir('driver')
subdir('shim')
subdir('fuzz')

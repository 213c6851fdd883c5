cmocka_dep = dependency('cmocka')

# Each name is a file in this folder, with what it links to. test_unit.py runs them.
unit_tests = {
}

foreach name, dependencies : unit_tests
  executable(name, name + '.c',
    dependencies: [dependencies, common_dep, cmocka_dep, dependency('libcrypto')])
endforeach

shared_library('fail_malloc', 'fail_malloc.c', override_options: ['b_sanitize=none'])

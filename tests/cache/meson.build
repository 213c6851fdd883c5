shared_library('fail_malloc', 'fail_malloc.c', override_options: ['b_sanitize=none'])
shared_library('no_sleep', 'no_sleep.c', override_options: ['b_sanitize=none'])

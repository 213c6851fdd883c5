executable('describe_flow', 'describe_flow.c',
  dependencies: [flow_dep, dependency('libcrypto')])

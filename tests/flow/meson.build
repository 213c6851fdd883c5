executable('describe_flow', 'describe_flow.c',
  dependencies: [flow_dep, dependency('libcrypto')])
executable('describe_origins', 'describe_origins.c',
  dependencies: [flow_dep, dependency('libcrypto')])
